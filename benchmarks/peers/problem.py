"""What every peer is given. Both environments import this, so it needs only numpy and pandas."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Matrix = NDArray[np.float32]


class Problem(NamedTuple):
    features: Matrix
    arm: NDArray[np.int32]  # 0 is control
    profit: NDArray[np.float64]
    shares: NDArray[np.float64]
    customers: Matrix  # the features of those to decide for

    def save(self, path: Path) -> None:
        np.savez(path, **self._asdict())

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in self:
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def encode(table: pd.DataFrame, training: pd.DataFrame) -> Matrix:
    """Numbers that every peer can read: a flag per category, and a gap as the median with a flag beside it."""
    columns = [encoded for name in training for encoded in _encode_column(table[name], training[name])]
    return np.stack(columns, axis=1, dtype=np.float32)


def _encode_column(column: pd.Series, training: pd.Series) -> Iterator[NDArray[np.generic]]:
    has_gaps = training.hasnans
    if pd.api.types.is_numeric_dtype(training):
        yield (column.fillna(training.median()) if column.hasnans else column).to_numpy(dtype=np.float32)
    else:
        yield from (column.isin([category]).to_numpy() for category in sorted(training.dropna().unique()))
    if has_gaps:
        yield column.isna().to_numpy()
