"""Numbers as people write them: with either decimal mark, grouped digits or a unit."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.files.table import flags
from dnest.data.files.values.spellings import Spellings

LONG_INTEGER = r"^[-+]?\d{16,}$"
TWO_WAYS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
CURRENCY = "[$€£¥]"
UNIT = rf"(?P<unit>{CURRENCY}|(?:%|°?\pL[\pL/²³]{{0,7}})$)"
QUANTITY = r"^[^\pL\d]{0,3}[\d,]+(\.\d+)?(\D{0,9}|( [-\d.,]+)+)$"


def _notation(decimal: str, grouping: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping} ']\d{{3}})+)"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    return rf"^[-+]?({digits}|(?i:inf|infinity))$"


NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}
_ANY_NUMBER = re.compile("|".join(NOTATIONS.values()), re.ASCII)
_FRACTION = re.compile(r"[-+]?[\d.,]*([.,])\d+", re.ASCII)


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.match(cell))


def settle_decimals(
    sample: Iterable[str] | None, delimiter: str, option: str | None
) -> dict[str, str]:
    """The decimal mark of values like 1.234 and 1,234, by their sign, where the file shows it.

    Without a `sample`, one column says nothing of another.
    """
    if option:
        return dict.fromkeys(".,", option)
    if sample is None:
        return {}
    shown = {
        fraction[1]
        for cell in sample
        if (fraction := _FRACTION.fullmatch(cell))
        and cell.count(fraction[1]) == 1
        and not re.match(TWO_WAYS, cell)
    }
    if shown == {"."} or (shown == {","} and delimiter != ","):
        return dict.fromkeys(".,", min(shown))
    return {} if shown or delimiter == ";" else {".": "."}


def read_numbers(column: Spellings, decimals: dict[str, str]) -> pa.Array | None:
    """The number for each spelling, or None if the column is not one of numbers."""
    values = pc.replace_substring(column.values, "\u2212", "-")
    values, unit = _without_unit(values)
    fits = {mark: pc.match_substring_regex(values, form) for mark, form in NOTATIONS.items()}
    if not column.mostly(pc.or_(*fits.values())):
        if column.mostly(pc.match_substring_regex(values, QUANTITY)):
            column.note("Read as labels, though they look like numbers with something added")
        elif pc.any(pc.or_(*fits.values())).as_py():
            column.note("Read as labels, though some of the values are numbers")
        return None

    decimal = max(fits, key=lambda mark: column.count(fits[mark]))
    column.require(fits[decimal], "numbers")
    if all(pc.all(fit).as_py() for fit in fits.values()):
        decimal = _settle(column, values, decimals)
    if unit:
        column.note(f"Read as numbers without the {unit!r}")
    if decimals.get(".") != decimal == "," and pc.any(pc.match_substring(values, ",")).as_py():
        column.note("Read with a decimal comma")
    grouping = r"[, ']" if decimal == "." else r"[. ']"
    if pc.any(pc.match_substring_regex(values, grouping)).as_py():
        column.note("Read as numbers with their thousands set apart")
    plain = pc.replace_substring_regex(values, rf"^\+|{grouping}", "")
    return _cast(column, pc.replace_substring(plain, ",", "."))


def _without_unit(values: pa.Array) -> tuple[pa.Array, str]:
    """Takes off a unit that every value has, or a currency or percent sign that some have."""
    found = pc.struct_field(pc.extract_regex(values, UNIT), "unit")
    units = pc.unique(found.drop_null()).to_pylist()
    if len(units) != 1 or re.fullmatch("[A-Z]", units[0]):  # 10A is more often a room than amperes
        return values, ""
    is_sign = re.fullmatch(f"{CURRENCY}|%", units[0])
    if not is_sign and (found.null_count or len(values) < 2):
        return values, ""
    return pc.utf8_trim_whitespace(pc.replace_substring(values, units[0], "")), units[0]


def _settle(column: Spellings, values: pa.Array, decimals: dict[str, str]) -> str:
    """The decimal mark of a column that can be read with either."""
    doubtful = pc.match_substring_regex(values, "[.,]")
    signs = [sign for sign in ".," if pc.any(pc.match_substring(values, sign)).as_py()]
    if not signs:
        return "."
    if signs[0] not in decimals:
        raise column.refusal(
            doubtful,
            f"where the {signs[0]!r} may be a decimal mark or may set thousands apart. Give the "
            "decimal mark: ",
            flags("{decimal} . or {decimal} ,"),
        )
    return decimals[signs[0]]


def _cast(column: Spellings, plain: pa.Array) -> pa.Array | None:
    is_long = pc.any(pc.match_substring_regex(plain, LONG_INTEGER)).as_py()
    try:
        if not (is_long and column.has_gaps):  # gaps would make floats of them
            return plain.cast(pa.int64())
    except pa.ArrowInvalid:
        pass
    if is_long and pc.all(pc.utf8_is_digit(plain)).as_py():
        column.note("Read as labels, since as numbers they would lose their last digits")
        return None
    return plain.cast(pa.float64())
