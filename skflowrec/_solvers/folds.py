"""Which rows are held out together."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support.cache import fingerprint


@dataclass(frozen=True)
class Folds:
    """Sets of held-out rows among `n`.

    `trains` is None where each fold trains on all the other rows, so that leave-one-out
    takes O(n) memory. Held-out results come in the order of `rows`.
    """

    n: int
    tests: Any
    trains: Sequence[NDArray] | None = None

    @classmethod
    def single_rows(cls, n: int) -> "Folds":
        """Hold out each row alone."""
        return cls(n, np.arange(n)[:, None])

    @classmethod
    def blocks(cls, n: int, count: int = 5) -> "Folds":
        """Hold out contiguous blocks, as `KFold` does."""
        return cls(n, np.array_split(np.arange(n), min(count, n)))

    @cached_property
    def rows(self) -> NDArray:
        """Give the held-out rows, fold after fold."""
        return self.tests.ravel() if isinstance(self.tests, np.ndarray) else np.hstack(self.tests)

    @cached_property
    def index(self) -> NDArray:
        """Give the fold of each of `rows`."""
        return np.repeat(np.arange(len(self.tests)), [len(test) for test in self.tests])

    @property
    def is_loo(self) -> bool:
        """Tell whether each fold is one row against all the others."""
        return self.trains is None and len(self.rows) == len(self.tests)

    @cached_property
    def fingerprint(self) -> Hashable:
        """Give a key for the cache."""
        return fingerprint([self.n, self.rows, self.index, self.trains])

    def train(self, number: int) -> NDArray:
        """Give the training rows of a fold."""
        return (
            self.trains[number] if self.trains else np.delete(np.arange(self.n), self.tests[number])
        )

    def __iter__(self) -> Iterator[tuple[NDArray, NDArray]]:
        return ((self.train(number), test) for number, test in enumerate(self.tests))

    def labels(self) -> NDArray:
        """Give each of the `n` rows a fold that holds it out, or -1."""
        labels = np.full(self.n, -1)
        labels[self.rows] = self.index
        return labels

    def average(self, errors: NDArray, counts: NDArray | None = None) -> float:
        """Average one error a held-out row within each fold, then over the folds.

        Only the rows in the mask `counts` enter, if any of them is held out.
        """
        keep = counts[self.rows] if counts is not None and counts[self.rows].any() else slice(None)
        sizes = np.bincount(self.index[keep])
        return float(
            np.mean(np.bincount(self.index[keep], errors[keep])[sizes > 0] / sizes[sizes > 0])
        )

    def restrict(self, keep: NDArray) -> "Folds":
        """Give the folds among the sorted rows `keep`, renumbered, without the emptied ones."""
        if len(keep) == self.n:
            return self
        if self.is_loo and len(self.rows) == self.n:
            return Folds.single_rows(len(keep))
        number = np.full(self.n, -1)
        number[keep] = np.arange(len(keep))
        tests = [number[test][number[test] >= 0] for test in self.tests]
        trains = [number[train][number[train] >= 0] for train in self.trains or []]
        live = [
            i
            for i, test in enumerate(tests)
            if len(test) and (len(trains[i]) if trains else len(test) < len(keep))
        ]
        if not live:
            return Folds.blocks(len(keep))
        return Folds(
            len(keep), [tests[i] for i in live], [trains[i] for i in live if trains] or None
        )

    def spread(self, rows: NDArray, n: int) -> "Folds":
        """Give these folds as those of the `rows` among `n`, for `restrict` to undo."""
        return Folds(n, [rows[test] for test in self.tests])

    def thin(self, limit: int) -> "Folds":
        """Hold out at most `limit` evenly spaced rows, with the same training rows as before."""
        if len(self.rows) <= limit:
            return self
        chosen = evenly(len(self.rows), limit)
        if self.is_loo:
            return Folds(self.n, self.rows[chosen, None])
        index = self.index[chosen]
        tests = [self.rows[chosen][index == i] for i in np.unique(index)]
        return Folds(self.n, tests, [self.train(i) for i in np.unique(index)])


def evenly(n: int, limit: int) -> NDArray:
    """Pick at most `limit` of `n` rows, spread over the record.

    The gaps between them are irregular, so that they cannot lock on to a periodic flow.
    """
    if n <= limit:
        return np.arange(n)
    edges = np.arange(limit + 1) * n // limit
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
