"""Commands for the embedded Postgres and Airflow, and the demo."""

import typer

app = typer.Typer()
