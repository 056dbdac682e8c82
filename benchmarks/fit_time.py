"""Wall time to fit one of our models, beside a 500-tree EconML causal forest on the same data and threads."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.cases import DEFAULT_MODEL, Case, load_worlds, run_command, select_worlds, world_parser
from benchmarks.peers.environment import run_worker
from benchmarks.peers.settings import FORESTS
from uplift_core import fit

FULL_TREES = 500
_TIMED_TREES_PER_THREAD = (4, 12)
_WARM_UP_ROWS = 20_000


def main(argv: Sequence[str] | None = None) -> None:
    parser = world_parser(__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    options = parser.parse_args(argv)
    worlds = load_worlds(options.worlds)
    names = select_worlds(worlds, options.only)
    counts = [trees * options.threads for trees in _TIMED_TREES_PER_THREAD]
    print(
        f"Single runs on {options.threads} thread(s). EconML's {FULL_TREES} trees are extrapolated from fits of "
        f"{counts[0]} and {counts[1]}. Ours is timed after a small fit that loads its compiled code."
    )
    for name in names:
        case = Case.draw(worlds, name, options.seed)
        ours = time_ours(case, options.model, options.threads)
        timed = time_econml(case, counts, options.threads)
        theirs = extrapolate(counts, timed, FULL_TREES)
        print(
            f"{name} ({case.size[0]:,} by {case.size[1]}): {options.model} {ours:.2f} s, "
            f"EconML {theirs:.1f} s (from {timed[0]:.2f} and {timed[1]:.2f} s), ratio {ours / theirs:.3f}",
            flush=True,
        )


def time_ours(case: Case, model: str, threads: int) -> float:
    fit(case.training.head(_WARM_UP_ROWS), case.campaign, model=model, n_jobs=threads)
    start = time.perf_counter()
    fit(case.training, case.campaign, model=model, n_jobs=threads)
    return time.perf_counter() - start


def time_econml(case: Case, counts: Sequence[int], threads: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        # The first fit is a warm-up here too, or its one-off costs would flatten the slope.
        paths = [(trees, Path(folder, str(index))) for index, trees in enumerate([threads, *counts])]
        jobs = [{"settings": FORESTS["econml_forest"] | {"trees": trees}, "out": str(path)} for trees, path in paths]
        run_worker(case.for_peers(), threads, "time", jobs)
        return [float(path.read_text()) for _, path in paths[1:]]


def extrapolate(counts: Sequence[int], seconds: Sequence[float], trees: int) -> float:
    """A fixed cost plus a cost per tree."""
    per_tree = (seconds[1] - seconds[0]) / (counts[1] - counts[0])
    return seconds[1] + per_tree * (trees - counts[1])


if __name__ == "__main__":
    run_command(main)
