"""What a campaign file may say. docs/campaign-file.md is the reference."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from uplift_core.campaign.document import explain, read_document
from uplift_core.errors import DataError

MAX_ARMS = 32
NO_OFFER = "none"  # what the newsletter view shows for control

ModelName = Literal[
    "auto", "cts", "mtruf", "varts", "causal_forest", "separate", "x_learner", "r_learner", "dr_learner"
]
Objective = Literal["profit", "revenue", "conversion"]

_WORDS = {"true": True, "false": False, "null": None, "none": None, "~": None}
_PERCENTAGE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*%\s*")


def _percent_as_share(value: object) -> object:
    typed = _PERCENTAGE.fullmatch(value) if isinstance(value, str) else None
    return float(Decimal(typed[1]) / 100) if typed else value


def _as_spelled(value: object) -> object:
    """An option has no declared type, and 1 is a count where 1.0 is a share."""
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"[+-]?[0-9]{1,30}", value):
        return int(value)
    if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", value):
        return float(value)
    return _WORDS.get(value.lower(), value)


Share = Annotated[float, BeforeValidator(_percent_as_share)]
Money = Annotated[float, Field(ge=0)]
Name = Annotated[str, Field(min_length=1)]
Option = Annotated[int | float | bool | str | None, BeforeValidator(_as_spelled)]


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _treat_blank_as_absent(cls, given: Any) -> Any:
        blanks = (None, "", "~", "null")
        if isinstance(given, Mapping):
            return {key: value for key, value in given.items() if value not in blanks or key not in cls.model_fields}
        return {} if given in blanks else given


class Arm(_Section):
    """One treatment: a percent coupon, a fixed coupon, or a contact without a discount."""

    percent: float = Field(default=0.0, ge=0, le=100)
    amount: Money = 0.0
    min_basket: Money = 0.0
    contact_cost: Money = 0.0
    probability: Annotated[Share, Field(gt=0, lt=1)] | None = None
    cap: Annotated[int, Field(ge=0)] | None = None  # customers a day

    @field_validator("percent", mode="before")
    @classmethod
    def _drop_percent_sign(cls, value: object) -> object:
        return value.rstrip("% ") if isinstance(value, str) else value

    @field_validator("percent")
    @classmethod
    def _refuse_a_share(cls, percent: float) -> float:
        if 0 < percent < 1:
            raise ValueError(f"{percent:g} would be less than 1 % off; for {percent:.0%} off write {percent * 100:g}.")
        return percent

    @model_validator(mode="after")
    def _one_kind_of_coupon(self) -> Self:
        if self.percent and self.amount:
            raise ValueError("give either `percent` or `amount`, not both.")
        return self

    @property
    def has_discount(self) -> bool:
        return self.percent > 0 or self.amount > 0


class Columns(_Section):
    """The columns that play a role in the experiment, and so are never features."""

    id: Name = "customer_id"
    arm: Name = "arm"
    revenue: Name = "revenue"
    propensity: Name | None = None
    stratum: Name | None = None
    cluster: Name | None = None
    redeemed: Name | None = None
    date: Name | None = None

    @model_validator(mode="after")
    def _separate_roles(self) -> Self:
        if len({self.id, self.arm, self.revenue}) < 3:
            raise ValueError("`id`, `arm` and `revenue` must name three different columns.")
        return self

    @property
    def named(self) -> dict[str, str]:
        """Column name by role, for the roles in use."""
        return self.model_dump(exclude_none=True)

    @property
    def labels(self) -> list[str]:
        """The columns to read as text, even where they look like numbers."""
        return [name for name in (self.id, self.arm, self.stratum, self.cluster) if name]


class Source(_Section):
    """Tables, views or SELECTs in the user's database."""

    history: Name | None = None
    audience: Name | None = None
    orders: Name | None = None
    orders_complete_until: Name | None = None


class Budget(_Section):
    """Limits on expected discount and contact cost."""

    daily: Money | None = None
    total: Money | None = None
    ends: date | None = None

    @model_validator(mode="after")
    def _total_needs_an_end(self) -> Self:
        if self.total is not None and self.ends is None:
            raise ValueError("`total` needs `ends`, the last day over which it is spread.")
        return self


class Schedule(_Section):
    """Cron expressions, in the campaign's time zone."""

    train: Name = "0 4 * * *"
    assign: Name = "0 6 * * *"


class Campaign(_Section):
    """One campaign: its arms and their economics, where its data is, and how it runs."""

    name: str
    channel: Literal["newsletter", "ecoupon"] = "newsletter"
    objective: Objective = "profit"
    margin: Annotated[Share, Field(gt=0, le=1)] | None = None
    control: Name
    arms: dict[Name, Arm] = Field(min_length=2, max_length=MAX_ARMS)
    columns: Columns = Columns()
    revenue_is: Literal["gross", "net"] = "gross"
    blank_revenue: Literal["refuse", "no_purchase"] = "refuse"
    estimate_propensity: bool = False
    features: list[Name] = Field(min_length=1)
    model: ModelName = "auto"
    model_options: dict[str, Option] = {}
    source: Source = Source()
    schedule: Schedule = Schedule()
    timezone: str = "UTC"
    outcome_days: int = Field(default=12, ge=1, le=366)
    settle_days: int = Field(default=0, ge=0, le=366)
    holdout: Annotated[Share, Field(ge=0, lt=1)] = 0.05
    explore: Annotated[Share, Field(ge=0, le=1)] = 0.10
    budget: Budget = Budget()

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        return cls.from_dict(read_document(Path(path)), origin=str(path))

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any], origin: str = "campaign") -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            sections = (cls, Arm, Columns, Source, Budget, Schedule)
            raise explain(error, origin, (key for section in sections for key in section.model_fields)) from None

    @property
    def arm_names(self) -> list[str]:
        """The order of every table and array that has one column per arm."""
        return list(self.arms)

    @property
    def control_index(self) -> int:
        return self.arm_names.index(self.control)

    @property
    def design(self) -> list[float] | None:
        """The declared probability of each arm in the past test, scaled so that 0.33 thrice sums to one."""
        declared = [arm.probability for arm in self.arms.values() if arm.probability]
        return [share / sum(declared) for share in declared] or None

    def select_features(self, columns: Iterable[object]) -> list[str]:
        """The allowed columns, in an order that does not depend on the table's."""
        candidates = sorted({str(column) for column in columns} - set(self.columns.named.values()))
        selected: list[str] = []
        for pattern in self.features:
            matches = [pattern] if pattern in candidates else [c for c in candidates if fnmatchcase(c, pattern)]
            if not matches:
                raise DataError(f"No column matches the feature {pattern!r}. Add it, or take it out of `features`.")
            selected += matches
        return list(dict.fromkeys(selected))

    @field_validator("name")
    @classmethod
    def _usable_in_a_dag_id(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
            raise ValueError(f"{name!r} names the DAGs, so use up to 60 letters, digits, `_` and `-`.")
        return name

    @field_validator("model_options")
    @classmethod
    def _drop_blank_options(cls, options: dict[str, Option]) -> dict[str, Option]:
        return {name: value for name, value in options.items() if value != ""}

    @field_validator("timezone")
    @classmethod
    def _known_timezone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/Berlin.") from None
        return name

    @model_validator(mode="after")
    def _consistent_arms(self) -> Self:
        if self.control not in self.arms:
            raise ValueError(f"control: {self.control!r} is not one of the arms ({', '.join(self.arms)}).")
        if self.arms[self.control].has_discount:
            raise ValueError(f"arms.{self.control}: the control is sent no offer, so it cannot have a discount.")
        if self.arms[self.control].cap is not None:
            raise ValueError(f"arms.{self.control}: the control takes everyone without an offer, so it has no `cap`.")
        if NO_OFFER in self.arms and self.control != NO_OFFER:
            raise ValueError(f"arms.{NO_OFFER}: this name means no offer, so only the control may have it.")
        declared = [arm.probability for arm in self.arms.values() if arm.probability]
        if declared and len(declared) < len(self.arms):
            raise ValueError("arms: give `probability` for every arm or for none.")
        if declared and abs(sum(declared) - 1) > 0.021:
            raise ValueError(f"arms: the values of `probability` sum to {sum(declared):g}, not 1.")
        return self

    @model_validator(mode="after")
    def _consistent_economics(self) -> Self:
        if self.objective == "profit" and self.margin is None:
            raise ValueError("margin: required when the objective is profit, as a share such as 0.45.")
        if self.revenue_is == "net" and any(arm.percent == 100 for arm in self.arms.values()):
            raise ValueError("revenue_is: net revenue hides the basket of a 100 % coupon; give gross revenue.")
        return self

    @model_validator(mode="after")
    def _estimate_only_what_is_unknown(self) -> Self:
        if self.estimate_propensity and (self.design or self.columns.propensity or self.columns.stratum):
            raise ValueError("estimate_propensity: the campaign already says how arms were drawn; keep one of the two.")
        return self

    @model_validator(mode="after")
    def _roles_are_not_features(self) -> Self:
        for role, column in self.columns.named.items():
            if column in self.features:
                raise ValueError(f"features: {column!r} is the `{role}` column, so it cannot be a feature.")
        return self
