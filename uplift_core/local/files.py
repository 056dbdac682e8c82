"""Private files, locks and ports: what both embedded servers keep on disk."""

import fcntl
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from uplift_core.errors import UpliftError

LOOPBACK = "127.0.0.1"


class ServiceError(RuntimeError):
    """An embedded server or a DAG run failed, through no fault of the input."""


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.chmod(0o700)
    except OSError as error:
        raise UpliftError(f"Cannot use {path}: {error.strerror}. Set UPLIFT_HOME to a folder of your own.") from None
    return path


def write_private(path: Path, text: str) -> None:
    """Replace the file in one step; only its owner can read it."""
    with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(text)
    Path(draft.name).replace(path)


def kept_secret(path: Path, length: int = 32) -> str:
    """Generated on first use. Callers hold the folder's lock."""
    if not path.exists():
        write_private(path, secrets.token_hex(length // 2))
    return path.read_text()


def choose_port(path: Path) -> int:
    """The port noted in `path` while it is free, so that addresses last; otherwise a new one, noted there."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with suppress(OSError, ValueError):
            probe.bind((LOOPBACK, int(path.read_text())))
        if not probe.getsockname()[1]:
            probe.bind((LOOPBACK, 0))
        port: int = probe.getsockname()[1]
    write_private(path, str(port))
    return port


def folder_tag(folder: Path) -> str:
    """Marks the processes that serve a folder. Unlike a process id, it cannot pass to a stranger."""
    identity = folder.stat()
    return f"uplift-{identity.st_dev:x}-{identity.st_ino:x}"


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """The kernel frees the lock when its holder ends, however that happens."""
    private_folder(path.parent)
    with path.open("a") as file:
        fcntl.flock(file, mode)
        yield


def is_locked(path: Path) -> bool:
    try:
        with locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True


def last_lines(log: Path, count: int = 15) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-count:])
