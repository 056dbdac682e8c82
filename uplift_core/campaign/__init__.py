"""The campaign file and the coupon's arithmetic."""

from uplift_core.campaign.spec import Arm, Budget, Campaign, Columns, Source

__all__ = ["Arm", "Budget", "Campaign", "Columns", "Source"]
