"""Where the peers run: a Python environment made on first use, and R if it has grf."""

import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, Literal

from benchmarks.peers.problem import Problem

log = logging.getLogger(__name__)

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_BENCHMARKS = Path(__file__).parents[1]
_ENVIRONMENT = _BENCHMARKS / ".peers-env"


def run_worker(problem: Problem, threads: int, task: Literal["choose", "time"], jobs: list[dict[str, Any]]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        problem.save(path := Path(folder, "problem.npz"))
        subprocess.run(
            [peers_python(), "-m", "benchmarks.peers.worker", path, str(threads), task, json.dumps(jobs)],
            cwd=_BENCHMARKS.parent,
            env=os.environ | {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": str(threads)},
            stdout=sys.stderr,
            check=True,
        )


def peers_python() -> Path:
    python, installed = _ENVIRONMENT / "bin" / "python", _ENVIRONMENT / "installed.txt"
    if not (python.exists() and installed.exists() and installed.read_text() == REQUIREMENTS.read_text()):
        log.info("Installing the peers in %s", _ENVIRONMENT)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, _ENVIRONMENT], check=True)
        subprocess.run([*uv, "pip", "sync", "--compile-bytecode", "--python", python, REQUIREMENTS], check=True)
        shutil.copyfile(REQUIREMENTS, installed)
    return python


@cache
def find_rscript() -> str | None:
    """The Rscript that UPLIFT_RSCRIPT names, or else the one on PATH, provided that it has grf."""
    rscript = shutil.which(os.environ.get("UPLIFT_RSCRIPT", "Rscript"))
    probe = ["-e", "quit(status = !nzchar(system.file(package = 'grf')))"]
    return rscript if rscript and subprocess.run([rscript, *probe], check=False).returncode == 0 else None
