"""Discount targeting from randomized campaigns."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uplift_core.campaign import Campaign
    from uplift_core.errors import UpliftError
    from uplift_core.models import fit, load

__all__ = ["Campaign", "UpliftError", "fit", "load"]

# Loaded on first use, so that DAG parsing and `uplift --help` never import numba.
_HOMES = {"Campaign": "campaign", "UpliftError": "errors", "fit": "models", "load": "models"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
