"""Chunks that a run keeps outside memory, in an fsspec location that is emptied afterwards."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
from fsspec import AbstractFileSystem, url_to_fs
from fsspec.implementations.local import LocalFileSystem

from uplift_core.errors import UpliftError


class Spill:
    """Arrow chunks, read back in the order in which they were added."""

    def __init__(self, files: AbstractFileSystem, folder: str) -> None:
        self._files, self._folder = files, folder
        self._paths: list[str] = []

    def add(self, chunk: pa.RecordBatch) -> None:
        path = f"{self._folder}/{len(self._paths)}.arrow"
        with _usable(), self._files.open(path, "wb") as file, pa.ipc.new_stream(file, chunk.schema) as writer:
            writer.write_batch(chunk)
        self._paths.append(path)

    def __iter__(self) -> Iterator[tuple[slice, pa.RecordBatch]]:
        """Each chunk, with its rows' place among all rows."""
        start = 0
        for path in self._paths:
            with _usable():
                chunk = pa.ipc.open_stream(self._files.cat_file(path)).read_next_batch()
            yield slice(start, start + len(chunk)), chunk
            start += len(chunk)


@contextmanager
def open_spill(owner: str) -> Iterator[Spill]:
    """The caller holds a lock on `owner`, so whatever else bears that name was left by a killed run."""
    with _usable():
        files, root = url_to_fs(os.environ.get("UPLIFT_SCRATCH") or tempfile.gettempdir())
        prefix = f"{root.rstrip('/')}/uplift-{owner}-"
        _remove(files, prefix)
        folder = prefix + uuid4().hex
        if isinstance(files, LocalFileSystem):
            Path(folder).mkdir(mode=0o700, parents=True)
    try:
        yield Spill(files, folder)
    finally:
        _remove(files, folder)


def _remove(files: AbstractFileSystem, prefix: str) -> None:
    root = prefix.rpartition("/")[0]
    # Another user's leftovers in a shared folder are theirs to remove.
    with suppress(FileNotFoundError, PermissionError):
        for path in files.ls(root, detail=False):
            if path.startswith(prefix):
                files.rm(path, recursive=True)


@contextmanager
def _usable() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError) as error:
        raise UpliftError(f"Cannot use the scratch location: {error}. Set UPLIFT_SCRATCH to one with room.") from None
