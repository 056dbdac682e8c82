"""Commands that run a campaign on Postgres."""

import typer

app = typer.Typer()
