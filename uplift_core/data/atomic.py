"""Writes a file so that a reader sees the old one or the whole new one."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from uplift_core.errors import UpliftError


@contextmanager
def write_atomically(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a path beside `path`, with the same suffixes, that replaces it if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise UpliftError(f"Cannot write {path}: it exists and is not a regular file.")
    aside = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        aside.touch(mode=target.stat().st_mode if target.exists() else 0o666, exist_ok=False)
        yield aside
        aside.replace(target)
    except OSError as error:
        raise UpliftError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            aside.unlink()
