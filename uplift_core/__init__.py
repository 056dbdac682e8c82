"""Discount targeting from randomized campaigns."""

from typing import TYPE_CHECKING

from uplift_core.lazy import lazy_exports

if TYPE_CHECKING:
    from uplift_core.campaign import Campaign
    from uplift_core.errors import UpliftError
    from uplift_core.evaluation import evaluate
    from uplift_core.models import fit, load

__all__ = ["Campaign", "UpliftError", "evaluate", "fit", "load"]

__getattr__ = lazy_exports(
    __name__,
    {"Campaign": "campaign", "UpliftError": "errors", "fit": "models", "load": "models", "evaluate": "evaluation"},
)
