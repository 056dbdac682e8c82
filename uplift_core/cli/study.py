"""The command that repeats the paper's comparison of models."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from uplift_core.study import Study
    from uplift_core.study.run import Progress

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command(epilog="Example: uplift study test.csv --campaign autumn.yaml --out autumn-study --model x_learner")
def study(
    data: Annotated[Path, typer.Argument(help="A randomized test, one row per customer: CSV, Parquet or xlsx.")],
    campaign: Annotated[Path, typer.Option(metavar="FILE", help="The campaign file.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the report and the CSV tables.")],
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A further model; may be repeated.")] = None,
    splits: Annotated[int, typer.Option(metavar="N", help="Every three splits test each customer once.")] = 6,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="One seed gives one study.")] = 0,
    coupon: Annotated[
        str | None, typer.Option(metavar="ARM", help="The single treatment, instead of all offers pooled.")
    ] = None,
    trees: Annotated[int, typer.Option(metavar="N", min=1, max=100_000, help="In each of the paper's forests.")] = 500,
) -> None:
    """Compare models of money and of buying, with several offers and with one, as the paper does."""
    from uplift_core.campaign import Campaign

    settings = Campaign.from_file(campaign)

    from uplift_core.data.files import naming_file, read_experiment
    from uplift_core.report.study import study_report
    from uplift_core.study import run_study
    from uplift_core.study.folder import REPORT, check_folder, write_folder

    check_folder(out)
    frame = read_experiment(data, settings)
    log.info("Read %s rows from %s.", f"{len(frame):,}", data)
    with naming_file(data), _progress() as progress:
        result = run_study(
            frame, settings, models=model or (), splits=splits, seed=seed, coupon=coupon, trees=trees, progress=progress
        )
    _print_study(result)
    write_folder(result, study_report(result), out)
    print(f"\nWrote {out / REPORT} and the tables beside it.")


@contextmanager
def _progress() -> "Iterator[Progress]":
    """A bar on a terminal, and lines in a log."""
    from rich import progress
    from rich.console import Console

    from uplift_core.study.run import log_progress

    if not sys.stderr.isatty():
        yield log_progress
        return
    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), "{task.description}")
    # The models' own lines would tear the bar.
    logging.disable(logging.INFO)
    try:
        with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Preparing", total=None)
            yield lambda done, total, step: bar.update(task, completed=done, total=total, description=step)
    finally:
        logging.disable(logging.NOTSET)


def _print_study(result: "Study") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from uplift_core.study.wording import figures_of, verdict

    print("\n".join(verdict(result)), end="\n\n")
    figures, table = figures_of(result), Table("", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in (f"{result.campaign.objective} per customer", "over one offer for all"):
        table.add_column(title, justify="right", overflow="fold")
    for name in result.policies:
        gain = figures.full(result.gain_over_one_offer(name).to_dict(), signed=True) if name in result.models else ""
        table.add_row(name, figures.full(result.value(name).to_dict()), gain)
    Console(markup=False, emoji=False, highlight=False).print(table)
