"""Vision models, with seeded weights."""

from __future__ import annotations

from typing import Any

from mxbench.suite import Params, Steps


class _Vision(Steps):
    verifies_full = False
    settable = ["dtype"]


class ResNet152(_Vision):
    """224×224 images to the 2,048 values of the global pooling."""

    name, version, trains = "resnet152", 1, False
    params = [8, 32]
    param_names = ["batch"]
    small = [1]

    def build(self, **sizes: Any) -> Any:
        from bench_models.vision import resnet152

        return resnet152.build(self.device, **sizes)

    def least_values(self, params: Params) -> float:
        """The images, and the first convolution's output."""
        return params["batch"] * (3 * 224**2 + 64 * 112**2)


class StyleGenerator(_Vision):
    """A texture network, from 16 pixels up."""

    name, version = "style_generator", 1
    params = ([4, 16], [5, 6])
    param_names = ["batch", "scales"]
    small = [(1, 5)]
    limits = {"scales": 12}

    def build(self, **sizes: Any) -> Any:
        from bench_models.vision import style_generator

        return style_generator.build(self.device, **sizes)

    def least_values(self, params: Params) -> float:
        """Six layers at the largest scale, each of 8 channels a scale."""
        return params["batch"] * 6 * 8 * params["scales"] * (8 * 2 ** params["scales"]) ** 2


class Yolo(_Vision):
    """A training step of YOLO v1 on 448×448 images."""

    name, version = "yolo", 1
    params = [8, 16]
    param_names = ["batch"]
    small = [1]

    def build(self, **sizes: Any) -> Any:
        from bench_models.vision import yolo

        return yolo.build(self.device, **sizes)

    def least_values(self, params: Params) -> float:
        """The images, and what the first convolution and its BatchNorm keep for the backward pass."""
        return params["batch"] * (3 * 448**2 + 2 * 64 * 224**2)
