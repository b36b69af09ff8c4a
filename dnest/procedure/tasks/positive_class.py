"""Which of two classes is the positive one: the user says so, or the labels show it."""

import re
from collections.abc import Sequence
from typing import Any

from dnest.errors import Arg, InputError, some

# Negative, then positive. 1 and 2 are control and case, as PLINK and many registries code them.
_PAIRS = {("0", "1"), ("-1", "1"), ("1", "2"), ("n", "y"), ("f", "t"), ("-", "+")}
_NEGATIVE = re.compile(
    r"no|false|controls?|neg(ative)?|absent|healthy|well|normal|benign|alive"
    r"|living|surviv(ed|or)"
)
_POSITIVE = re.compile(
    r"yes|true|cases?|pos(itive)?|present|sick|ill|diseased?|abnormal|tumou?r|cancer|malignant"
    r"|dead|died|death|deceased"
)
_NEGATION = r"(not?|non|un)[ _-]?"


def evident_positive(classes: Sequence[Any]) -> int | None:
    """Its position, or None if the labels leave it open. Their order shows nothing."""
    if len(classes) != 2:
        return None
    words = [_spelling(label).casefold() for label in classes]
    for position in (1, 0):
        negative, positive = words[1 - position], words[position]
        if (
            (negative, positive) in _PAIRS
            or (_NEGATIVE.fullmatch(negative) and _POSITIVE.fullmatch(positive))
            or re.fullmatch(_NEGATION + re.escape(positive), negative)
        ):
            return position
    return None


def position_of(label: Any, classes: Sequence[Any]) -> int | None:
    """`label` may be a class or its text. Letter case counts only if it tells classes apart."""
    if label in classes:
        return classes.index(label)
    for spell in (_spelling, lambda one: _spelling(one).casefold()):
        found = [at for at, one in enumerate(classes) if spell(one) == spell(label)]
        if len(found) == 1:
            return found[0]
    return None


def given_positive(label: Any, classes: Sequence[Any] | None) -> int:
    if classes is None:
        raise InputError(Arg("positive"), " is for one column of class labels. Leave it out.")
    if len(classes) > 2:
        raise InputError(
            Arg("positive"),
            " is for two classes, but ",
            Arg("y"),
            f" has {len(classes)}. A metric can name one of them, as in 'recall:{classes[-1]}'.",
        )
    if hasattr(label, "__array__") and label.ndim:
        label = label.tolist()
    if (position := position_of(label, classes)) is None:
        raise InputError(
            Arg("positive"), f" is {label!r:.60}, but the classes are {some(classes)}."
        )
    return position


def _spelling(label: Any) -> str:
    """A column of 0 and 1 is often read as floats, and its class 1.0 is still called 1."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(label))
