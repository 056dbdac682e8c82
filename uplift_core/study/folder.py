"""Writes a study's files into a folder, replacing only what an earlier study left there."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path
from tempfile import TemporaryDirectory

from uplift_core.data.offers_file import write_offers
from uplift_core.errors import UpliftError
from uplift_core.study.result import TABLES, Study

REPORT = "report.html"
_FILES = (REPORT, *(f"{table}.csv" for table in TABLES))
# The checksum of every file that a study wrote here.
_RECORD = ".uplift-study"


def check_folder(folder: Path) -> None:
    """Fail now rather than after the long work, and leave nothing behind."""
    with _explaining(folder):
        if folder.exists() and not folder.is_dir():
            raise UpliftError(f"{folder} is a file. Name a folder for the study.")
        TemporaryDirectory(dir=next(path for path in (folder, *folder.parents) if path.exists())).cleanup()
        ours = (folder / _RECORD).read_bytes().split() if (folder / _RECORD).exists() else []
        for path in (folder / name for name in _FILES):
            if path.is_symlink() or (path.exists() and not (path.is_file() and _checksum(path) in ours)):
                raise UpliftError(
                    f"{path} would be overwritten, and is not as a study left it. Move it, or name another folder."
                )


def write_folder(study: Study, report: str, folder: Path) -> None:
    check_folder(folder)
    with _explaining(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".") as aside:
            Path(aside, REPORT).write_text(report, encoding="utf-8")
            for name, table in study.tables().items():
                write_offers(table, Path(aside, f"{name}.csv"))
            with (folder / _RECORD).open("ab") as record:
                record.writelines(_checksum(Path(aside, name)) + b"\n" for name in _FILES)
            for name in _FILES:
                Path(aside, name).replace(folder / name)


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest().encode()


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UpliftError(f"Cannot write in the folder {folder}: {error.strerror}.") from None
