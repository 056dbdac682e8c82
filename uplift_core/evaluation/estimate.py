"""A figure with its 95 % interval, or the reason why the data cannot give it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Estimate:
    """Either all four numbers are there, or none is and `reason` says why."""

    value: float | None
    low: float | None
    high: float | None
    se: float | None = None
    reason: str | None = None

    @classmethod
    def unknown(cls, reason: str) -> Self:
        return cls(None, None, None, None, reason)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        return cls(fields["value"], fields["low"], fields["high"], fields.get("se"), fields.get("reason"))

    @property
    def known(self) -> bool:
        return self.value is not None

    @property
    def above_zero(self) -> bool:
        return self.low is not None and self.low > 0

    @property
    def below_zero(self) -> bool:
        return self.high is not None and self.high < 0

    def to_dict(self) -> dict[str, Any]:
        return {name: field for name, field in asdict(self).items() if name != "reason" or field}
