"""The schema of a study: every setting of a run, whether from flags or from a study file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictBool,
    ValidationError,
    field_validator,
    model_validator,
)

from dnest.api.nulls import MOST_PERMUTATIONS
from dnest.cli.study.sources import Sources, located
from dnest.data.files import ReadOptions
from dnest.errors import InputError, suggest

TaskName = Literal["regression", "classification", "counts", "tweedie", "gamma"]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _split_at_commas(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.strip() for word in words for part in word.split(",") if part.strip())


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a whole number")
    return value


def _not_a_number(value: str) -> str:
    if value.replace(".", "", 1).isdecimal():
        raise ValueError("names the metric to tune it for, such as f1")
    return value


def _folds(value: Any) -> Any:
    """A mapping is a splitter, which is checked when it is built."""
    if isinstance(value, str) and value.isdecimal():
        value = int(value)
    if value == "aligned" or isinstance(value, dict) or (isinstance(value, int) and value >= 1):
        return value
    raise ValueError("must be a number of folds, a splitter, or for the inner loop 'aligned'")


def _hyphenated(value: Any) -> Any:
    return value.lower().replace("_", "-") if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Words = Annotated[Names, AfterValidator(_split_at_commas)]
Whole = Annotated[int, BeforeValidator(_not_a_truth_value)]
Prevalence = Annotated[float, Field(gt=0, lt=1)] | None
Folds = Annotated[Any, AfterValidator(_folds)]
Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Files = Annotated[tuple[Annotated[Path, AfterValidator(located)], ...], BeforeValidator(_listed)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Read(_Section):
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header_line: Annotated[Whole, Field(ge=0)] | None = None
    sheet: str | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    missing: Names | None = None
    text: Names | None = None
    codes: Names | None = None
    phenotypes: Files = ()

    @field_validator("phenotypes", mode="before")
    @classmethod
    def _none_is_empty(cls, value: Any) -> Any:
        return () if value is None else value

    def options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump())


class _OfAKind(_Section):
    """A section with open keys, which may be written as its kind alone."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _from_kind(cls, value: Any) -> Any:
        return {"kind": value} if isinstance(value, str) else value


class Cluster(_OfAKind):
    """Its other keys are the options of `dnest.cluster`."""

    kind: str


class SearchSection(_OfAKind):
    """Its other keys are the options of the library's class for this kind."""

    kind: Literal["grid", "random", "halving", "bayes"]


class StudySpec(_Section):
    data: Annotated[Sources, PlainValidator(Sources.of), PlainSerializer(Sources.as_entry)]
    read: Read = Read()

    target: str
    task: TaskName | None = None
    positive: StrictBool | int | str | None = None
    groups: str | None = None
    relatives: Files = ()
    kinship: Annotated[float, Field(gt=0, le=0.5)] | None = None
    weights: str | None = None
    exposure: str | None = None
    time: Names = ()
    subjects: str | None = None
    stratify: str | None = None
    fold_ids: str | None = None
    id: Names = ()
    drop: Names = ()
    keep: Names = ()
    features: Names = ()
    independent_rows: bool = False
    not_missing: Annotated[tuple[float, ...], BeforeValidator(_listed)] = ()
    covariates: Names = ()

    model: Words = ()
    pipeline: Annotated[dict[str, Any], Field(min_length=1)] | None = None
    grid: Annotated[tuple[dict[str, Any], ...], BeforeValidator(_listed)] = ()
    search: SearchSection | None = None
    n_iter: Annotated[Whole, Field(ge=1)] | None = None
    python_path: Location | None = None

    metric: Words = ()
    prevalence: Prevalence = None
    outer: Folds = None
    inner: Folds = None
    repeats: Annotated[Whole, Field(ge=1)] = 1
    rule: Annotated[Literal["best", "one-se"], BeforeValidator(_hyphenated)] = "best"
    simplest: dict[str, Literal["high", "low"]] | None = None
    threshold: Annotated[str, AfterValidator(_not_a_number)] | None = None
    costs: dict[Any, dict[Any, float]] | None = None
    calibration: Literal["logistic", "sigmoid", "isotonic", "temperature", "none"] | None = None
    early_stopping: StrictBool | float | None = None
    importance: StrictBool | int = False
    permutations: Annotated[Whole, Field(ge=0, le=MOST_PERMUTATIONS)] = 0
    seed: Whole = 0
    defaults: Annotated[Literal["0.1", "0.2"], BeforeValidator(str)] = "0.2"
    pooling: Literal["rows", "folds"] = "rows"
    final: bool = True
    weigh_fits: bool = True
    frozen_is_independent: bool = False
    max_fits: Annotated[Whole, Field(ge=1)] | None = None

    jobs: Whole | None = None
    cluster: Cluster | None = None
    scheduler: str | None = None
    out: Location | None = None

    @model_validator(mode="after")
    def _consistent(self) -> "StudySpec":
        for one, other in EXCLUSIVE:
            if getattr(self, one) and getattr(self, other):
                raise ValueError(f"Give {one} or {other}, not both")
        if self.kinship and not self.relatives:
            raise ValueError("kinship is the cut-off for a table of relatives; give that too")
        if self.outer == "aligned":
            raise ValueError("Only the inner folds can be 'aligned'")
        return self


class Scoring(_Section):
    """The flags by which a saved run is scored anew."""

    metric: Words = ()
    prevalence: Prevalence = None


EXCLUSIVE = (("model", "pipeline"), ("cluster", "scheduler"), ("weights", "exposure"))
Key = tuple[str | int, ...]
Kind = TypeVar("Kind", bound=_Section)


def validated(kind: type[Kind], entries: Mapping[str, Any], name_of: Callable[[Key], str]) -> Kind:
    """`name_of` says where the user wrote a key: in a flag, or in the file."""
    try:
        return kind.model_validate(entries)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and is the better thing to hear of.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(_explained(fault, name_of(fault["loc"]))) from None


def _explained(fault: Any, name: str) -> str:
    kind, key, given = fault["type"], fault["loc"], fault["input"]
    if kind == "extra_forbidden":
        if key[-1] in Read.model_fields:
            return f"{name} belongs under 'read'."
        known = (Read if key[0] == "read" else StudySpec).model_fields
        return f"{name} is not a known key. {suggest(key[-1], known)}"
    if kind == "missing":
        return f"{name} is required."
    if kind == "literal_error":
        choices = fault["ctx"]["expected"].split("'")[1::2]
        return f"{name} cannot be {given!r:.60}. {suggest(given, choices)}"
    rule = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if not key:
        return f"{rule}."
    if kind in ("dict_type", "model_type"):
        rule = "must hold keys with values"
    elif kind == "string_type":
        rule = "must be one name, in quotes if it could be taken for something else"
    elif kind.startswith("int_"):
        rule = "must be a whole number"
    elif kind == "too_short":
        rule = "must not be empty"
    return f"{name} {rule}; received {given!r:.60}."


def flag_for(key: Key) -> str:
    names = [part for part in key if isinstance(part, str)] or ["study"]
    return "--" + names[-1].replace("_", "-")
