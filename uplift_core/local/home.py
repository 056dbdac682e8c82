"""What lies under UPLIFT_HOME, and whether a command means the demo's campaigns or the user's own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from uplift_core.local.postgres import Postgres


@dataclass(frozen=True)
class Site:
    """Campaigns with their database and their Airflow. The demo has its own, so it can start afresh each time."""

    name: str  # also that of its database on the embedded server
    folder: Path
    campaigns: Path
    external_url: str | None = None

    @property
    def is_demo(self) -> bool:
        return self.name == "demo"


def home() -> Path:
    data_home = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return Path(os.environ.get("UPLIFT_HOME") or Path(data_home, "uplift-targeting")).expanduser().resolve()


def embedded_postgres() -> Postgres:
    return Postgres(home() / "postgres")


def demo_site() -> Site:
    return Site("demo", home() / "demo", home() / "demo" / "campaigns")


def own_site() -> Site:
    campaigns = Path(os.environ.get("UPLIFT_CAMPAIGNS") or home() / "campaigns").expanduser().resolve()
    return Site("uplift", home(), campaigns, os.environ.get("UPLIFT_DB_URL") or None)


def current_site() -> Site:
    """The demo's, until the user names a database or has campaigns of their own."""
    own, demo = own_site(), demo_site()
    has_campaigns = bool(os.environ.get("UPLIFT_CAMPAIGNS")) or any(own.campaigns.glob("*.y*ml"))
    return own if own.external_url or (has_campaigns and own.campaigns != demo.campaigns) else demo


def default_campaign_folder() -> Path:
    return current_site().campaigns


@contextmanager
def embedded_database() -> Iterator[str]:
    """The URL of the current campaigns' embedded database. The server runs no longer than it is needed."""
    postgres, name = embedded_postgres(), current_site().name
    with postgres.in_use():
        postgres.create_database(name)
        yield postgres.url(name)
