"""The classifier and its three optimisers in NumPy float64."""

from __future__ import annotations

import numpy as np

from .rows import Rows

LEARNING_RATE = 0.01
POSITIVE_WEIGHT = 2.0  # a positive row counts twice, and a negative one once


class Reference:
    """The bias is kept as a last row of the weight, which every batch touches."""

    def __init__(self, weight: np.ndarray, optimizer: str = "sgd") -> None:
        self.table = np.vstack([weight, np.zeros((1, 2))])
        self._optimizer, self._steps = optimizer, 0
        self._mean, self._square = np.zeros_like(self.table), np.zeros_like(self.table)

    def probabilities(self, rows: Rows) -> np.ndarray:
        scores = np.tile(self.table[-1], (len(rows), 1))
        np.add.at(scores, _row_numbers(rows), rows.values[:, None] * self.table[rows.indices])
        return np.exp(scores - np.logaddexp(scores[:, :1], scores[:, 1:]))

    def nll(self, rows: Rows) -> float:
        return -np.log(self.probabilities(rows)[np.arange(len(rows)), rows.labels.astype(int)]).mean()

    def gradient(self, rows: Rows) -> np.ndarray:
        """Of the weighted cross-entropy, summed over the rows."""
        weights = np.where(rows.labels == 1, POSITIVE_WEIGHT, 1)[:, None]
        dscores = (self.probabilities(rows) - np.eye(2)[rows.labels.astype(int)]) * weights
        gradient = np.zeros_like(self.table)
        np.add.at(gradient, rows.indices, rows.values[:, None] * dscores[_row_numbers(rows)])
        gradient[-1] = dscores.sum(axis=0)
        return gradient

    def step(self, rows: Rows, batch: int) -> None:
        """Rows of the weight that the batch does not touch keep their values, and their optimiser's state."""
        touched = np.append(np.unique(rows.indices), len(self.table) - 1)
        g = self.gradient(rows)[touched] / batch
        self._steps += 1
        if self._optimizer == "adagrad":
            self._square[touched] += g**2
            g = g / np.sqrt(self._square[touched] + 1e-7)
        elif self._optimizer == "adam":
            self._mean[touched] = 0.9 * self._mean[touched] + 0.1 * g
            self._square[touched] = 0.999 * self._square[touched] + 0.001 * g**2
            correction = np.sqrt(1 - 0.999**self._steps) / (1 - 0.9**self._steps)
            g = correction * self._mean[touched] / (np.sqrt(self._square[touched]) + 1e-8)
        self.table[touched] -= LEARNING_RATE * g


def _row_numbers(rows: Rows) -> np.ndarray:
    return np.repeat(np.arange(len(rows)), np.diff(rows.indptr))
