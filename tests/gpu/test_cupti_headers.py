"""The numbers that mxbench/worker/cupti.py and the simulator know, against NVIDIA's own headers."""

import re
import subprocess

import pytest
from uv import find_uv_bin

from mxbench.worker import cupti

WHEELS = {
    11: ["nvidia-cuda-cupti-cu11==11.8.87", "nvidia-cuda-runtime-cu11==11.8.89", "nvidia-cuda-nvcc-cu11==11.8.89"],
    12: ["nvidia-cuda-cupti-cu12==12.8.90", "nvidia-cuda-runtime-cu12==12.8.90", "nvidia-cuda-nvcc-cu12==12.8.93"],
    13: ["nvidia-cuda-cupti==13.0.85", "nvidia-cuda-runtime==13.0.96", "nvidia-cuda-crt==13.0.88"],
}
CONSTANTS = {
    "CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL": cupti.KERNEL,
    "CUPTI_ACTIVITY_KIND_MEMCPY": cupti.COPY,
    "CUPTI_ACTIVITY_KIND_MEMSET": cupti.FILL,
    "CUPTI_ACTIVITY_KIND_MEMCPY2": cupti.PEER_COPY,
    "CUPTI_ACTIVITY_FLAG_FLUSH_FORCED": cupti.FLUSH_FORCED,
    "CUPTI_ERROR_MAX_LIMIT_REACHED": cupti.NO_MORE_RECORDS,
}
OFFSETS = {"kind": cupti.KIND_OFFSET, "start": cupti.START_OFFSET, "end": cupti.END_OFFSET}


@pytest.mark.parametrize("cuda", WHEELS)
def test_our_offsets_are_those_of_the_newest_record_of_each_kind(tmp_path, cuda):
    subprocess.run(
        [find_uv_bin(), "pip", "install", "-q", "--no-deps", "--target", tmp_path, *WHEELS[cuda]], check=True
    )
    (header,) = tmp_path.glob("nvidia/*/include/cupti_activity.h")
    expected = dict(CONSTANTS)
    for kind in ("Kernel", "Memcpy", "Memset", "MemcpyPtoP"):
        record = (
            f"CUpti_Activity{kind}{max(map(int, re.findall(rf'}} CUpti_Activity{kind}([0-9]+);', header.read_text())))}"
        )
        fields = OFFSETS | ({"name": cupti.NAME_OFFSET} if kind == "Kernel" else {})
        expected |= {f"offsetof({record}, {field})": offset for field, offset in fields.items()}
        expected |= {f"sizeof((({record} *)0)->{field})": 4 if field == "kind" else 8 for field in fields}
    prints = "".join(f'printf("%d\\n", (int){expression});' for expression in expected)
    (tmp_path / "show.c").write_text(
        f"#include <stddef.h>\n#include <stdio.h>\n#include <cupti_activity.h>\nint main() {{ {prints} }}"
    )
    includes = [f"-I{folder}" for folder in tmp_path.glob("nvidia/*/include")]
    subprocess.run(["cc", *includes, "show.c", "-o", "show"], cwd=tmp_path, check=True)
    shown = subprocess.run([tmp_path / "show"], capture_output=True, check=True).stdout.split()
    assert dict(zip(expected, map(int, shown), strict=True)) == expected
