"""The embedded Postgres and Airflow, for one machine."""

from uplift_core.local.home import default_campaign_folder, embedded_database

__all__ = ["default_campaign_folder", "embedded_database"]
