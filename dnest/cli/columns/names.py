"""From the names that the user types to the table's columns, and what a name suggests."""

import fnmatch
import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property

from dnest.data.files import name_key
from dnest.errors import InputError, some, suggest


class ColumnFinder:
    """Finds columns whatever the letter case and spaces. An exact name always wins.

    `copies` are those of `Table`. A flag may name columns that share a name only all together.
    """

    def __init__(
        self, columns: Iterable[str], file: str, copies: Mapping[str, str] | None = None
    ) -> None:
        self._columns, self._file, self._copies = dict.fromkeys(columns), file, copies or {}

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for column in self._columns:
            found.setdefault(name_key(column), []).append(column)
        return found

    def find(self, name: str) -> str | None:
        if name in self._columns:
            return name
        matches = self._by_key.get(name_key(name), [])
        if len(matches) > 1:
            raise InputError(
                f"{name!r} could be any of the columns {some(matches)} in {self._file}. Spell it "
                "exactly."
            )
        return matches[0] if matches else None

    def one(self, name: str, flag: str) -> str:
        column = self._existing(name, flag)
        self._check_unshared([self._copies.get(column, column)], flag)
        return column

    def _check_unshared(self, named: list[str], flag: str) -> None:
        chosen = set(named)
        for copy, name in self._copies.items():
            if name in chosen and copy not in chosen:
                raise InputError(
                    f"{flag} is ambiguous: several columns are named {name!r}, of which a later "
                    f"one is read as {copy!r}. Rename or remove all but one, in {self._file} or "
                    "the tables joined to it."
                )

    def _existing(self, name: str, flag: str) -> str:
        if (column := self.find(name)) is None:
            raise InputError(
                f"{flag} names {name!r}, which is not a column of {self._file}. "
                + suggest(name, self._columns)
            )
        return column

    def several(self, entries: Iterable[str], flag: str) -> list[str]:
        """An entry is a name, or else names between commas, or a pattern."""
        named = list(dict.fromkeys(c for entry in entries for c in self._matching(entry, flag)))
        self._check_unshared(named, flag)
        return named

    def _matching(self, entry: str, flag: str) -> list[str]:
        if (column := self.find(entry)) is not None:
            return [column]
        if "," in entry:
            parts = filter(str.strip, entry.split(","))
            return [column for part in parts for column in self._matching(part, flag)]
        pattern = re.compile(fnmatch.translate(entry.strip()), re.IGNORECASE)
        return list(filter(pattern.match, self._columns)) or [self._existing(entry, flag)]


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_]+")
_ID = {"id", "uuid", "guid", "iid", "fid", "eid", "mrn", "identifier", "barcode", "accession"}
_NUMBERING = {*_ID, "num", "number", "no", "nr", "code", "name"}
_SUBJECTS = {"subject", "subj", "patient", "participant", "person", "individual", "respondent"}
_SUBJECTS |= {"donor", "animal", "mouse", "rat", "usubjid", "subjid", "patientid", "subjectid"}
# These also name ordinary categories and sizes, so they count only with many values.
_UNITS = {"family", "household", "cage", "policy", "customer", "client", "user", "student"}
_UNITS |= {"sample", "specimen", "record", "case", "row", "index", "cluster", "account"}
_UNITS |= {"line", "strain", "variety", "cultivar", "genotype", *_SUBJECTS}
# Each of these stands for one person, animal or contract, where `family` or `shop_id` has several.
_INDIVIDUALS = {"policy", "policyholder", "customer", "client", "user", "student", "member"}
_INDIVIDUALS |= {"sample", "specimen", "record", "case", "account", "pt", "pat", *_SUBJECTS}
_CLUSTERS = {"family", "fid", "household", "cage", "litter", "herd", "cluster", "line", "strain"}
_CLUSTERS |= {"site", "centre", "center", "hospital", "clinic", "school", "doctor", "variety"}
_BATCHES = {"batch", "plate", "flowcell", "chip", "slide"}
_WORD_THAT_ENDS_IN_ID = re.compile(
    "(acid|lipid|fluid|liquid|solid|valid|aid|oid|grid|hybrid|covid)$"
)
_MEASUREMENTS = """
    age year yr month mnth week day date doy hour hr minute time period quarter season wave visit
    duration dose dosage concentration level temp temperature weight height length size count n
    score grade amount sum insured coverage limit deductible premium price cost income salary value
    population area region district county postcode postal zip zipcode plz post
    zone territory tract acid lipid"""
_SPLITS = {"fold", "folds", "kfold", "cv fold", "fold id", "split", "train", "is train", "is test"}


@cache
def words(name: str) -> tuple[str, ...]:
    return tuple(map(str.lower, _WORD.findall(name)))


def names_a_subject(name: str) -> bool:
    return _is_one_of(words(name), _SUBJECTS)


def names_an_id(name: str) -> bool:
    parts = words(name)
    return bool(_ID & {*parts[:1], *parts[-1:]}) or _is_one_of(parts, _UNITS)


def names_an_individual(name: str) -> bool:
    """Of a name that `names_an_id`: `id` and `policy_no` do, but `fid` and `shop_id` do not."""
    nouns = set(words(name)) - _NUMBERING
    return bool(nouns & _INDIVIDUALS or not nouns) and not names_a_cluster(name)


def names_a_cluster(name: str) -> bool:
    return not _CLUSTERS.isdisjoint(words(name))


def may_name_an_id(name: str) -> bool:
    """`RANDID` may, and the column's values must decide."""
    name = name.lower()
    return name.endswith("id") and not _WORD_THAT_ENDS_IN_ID.search(name)


def names_a_batch(name: str) -> bool:
    """`batch` and `pcr_plate_no` do, but `batch_size` does not."""
    nouns = [word for word in words(name) if word not in _NUMBERING]
    return bool(nouns) and nouns[-1].removesuffix("id") in _BATCHES


def names_a_measurement(name: str) -> bool:
    """Or a time or a place. Their values repeat in patterns that a subject's number has too."""
    return any(word.removesuffix("s") in _MEASUREMENTS.split() for word in words(name))


def names_a_split(name: str) -> bool:
    return " ".join(words(name)) in _SPLITS


def _is_one_of(parts: tuple[str, ...], nouns: set[str]) -> bool:
    """`patient` and `patient_no` are, but `patient_age` is not."""
    return bool(parts) and parts[0] in nouns and set(parts[1:]) <= _NUMBERING
