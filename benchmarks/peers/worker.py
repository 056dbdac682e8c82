"""The entry point inside the peers' environment: `worker PROBLEM THREADS TASK JOBS`, with the jobs as JSON."""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.peers.learners import LEARNERS, prepare_econml_forest
from benchmarks.peers.problem import Problem
from benchmarks.peers.settings import Settings


def choose_arms(problem: Problem, threads: int, peer: str, settings: Settings, out: str) -> None:
    start = time.perf_counter()
    scores = LEARNERS[peer](problem, settings, threads)
    # A forest has no estimate where its leaves lack an arm; argmax alone would choose just that arm.
    chosen = np.nanargmax(scores, axis=1)
    aside = Path(out).with_suffix(".part.npy")
    np.save(aside, chosen.astype(np.uint8))
    aside.replace(out)
    print(f"  {peer}: {time.perf_counter() - start:.1f} s", file=sys.stderr)


def time_forest(problem: Problem, threads: int, settings: Settings, out: str) -> None:
    fit = prepare_econml_forest(problem, settings, threads)
    start = time.perf_counter()
    fit()
    Path(out).write_text(str(time.perf_counter() - start))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    path, threads, task, jobs = sys.argv[1:]
    problem = Problem.load(Path(path))
    for job in json.loads(jobs):
        (time_forest if task == "time" else choose_arms)(problem, int(threads), **job)
