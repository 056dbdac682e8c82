"""Which day a step runs for."""

from datetime import date

from uplift_core.campaign import Campaign
from uplift_core.errors import UpliftError
from uplift_core.store import Database


def resolve_day(database: Database, campaign: Campaign, business_date: date | None) -> tuple[date, bool]:
    """The business date, and whether it is today by the database's clock in the campaign's time zone."""
    today = database.today(campaign.timezone)
    day = business_date or today
    if day > today:
        raise UpliftError(f"{day} is in the future: it is {today} in {campaign.timezone}. Give today or a past date.")
    return day, day == today
