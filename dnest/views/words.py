"""Numbers, parameter values and lists, as they are written for people."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

DIGITS = 4


def number(value: float, digits: int = DIGITS) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"


def is_interval(low: float, high: float) -> bool:
    return math.isfinite(high - low) and high > low


def digits_for(low: float, high: float) -> int:
    """Enough to show the width of a narrow interval."""
    if not is_interval(low, high):
        return DIGITS
    narrowness = max(abs(low), abs(high)) / (high - low)
    return max(DIGITS, min(math.ceil(math.log10(narrowness)) + 1, 12))


def span(low: float, high: float) -> str:
    digits = digits_for(low, high)
    return f"{number(low, digits)} to {number(high, digits)}"


def p_value(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"


def shown(value: Any, digits: int = DIGITS) -> str:
    """A parameter's value, which reads the same before saving and after."""
    value = value.item() if hasattr(value, "item") and not getattr(value, "ndim", 1) else value
    if type(value) is str:  # repr would double its backslashes
        return f"'{value}'"
    return f"{value:.{digits}g}" if isinstance(value, float) else " ".join(repr(value).split())


def settings(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={shown(value)}" for name, value in params.items()) or "(as given)"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(items: Iterable[str], most: int = 8) -> str:
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def shortened(text: str, most: int, keep_end: bool = True) -> str:
    """By default the middle is cut out, because long names often differ only at their ends."""
    if len(text) <= most:
        return text
    end = most // 3 if keep_end else 0
    return f"{text[: most - 1 - end]}…{text[len(text) - end :]}"


def first_line(text: str) -> str:
    return shortened(text.strip().partition("\n")[0], 300)
