"""The clock, the model registry, batches and the offer views."""

from pathlib import Path

from alembic import op

revision = Path(__file__).stem
down_revision = None


def upgrade() -> None:
    script = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8")
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
