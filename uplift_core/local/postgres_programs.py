"""Finds PostgreSQL's programs. The Makefile runs this file to learn whether it must install them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

# Where Debian, the PostgreSQL project's RPMs and Homebrew put them, off PATH.
_PACKAGE_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def program_folders() -> list[Path]:
    """Folders that hold a server, the preferred one first."""
    folders = [Path(folder, "initdb").resolve().parent for folder in os.get_exec_path()]
    if pg_config := shutil.which("pg_config"):
        folders.append(Path(subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.strip()))
    for pattern in _PACKAGE_FOLDERS:
        folders += sorted(Path("/").glob(pattern), reverse=True)
    needed = ("initdb", "pg_ctl", "postgres", "createdb")
    return [folder for folder in dict.fromkeys(folders) if all(os.access(folder / name, os.X_OK) for name in needed)]


if __name__ == "__main__":
    sys.exit(0 if program_folders() else 1)
