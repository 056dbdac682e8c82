"""Commands that work on files, without a database."""

import typer

app = typer.Typer()
