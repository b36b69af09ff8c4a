"""The two streams: the answer goes to standard output, and all else to standard error."""

import io
import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

# How the library names a thing, and how a user of the command does.
_FLAGS = {
    r'pooling="(\w+)"': r"`pooling: \1` in a study file",
    r"pass (weigh_fits)=False to NestedCV": r"set `\1: false` in a study file",
    r"pass (frozen_is_independent)=True to NestedCV": r"set `\1: true` in a study file",
    r"raise max_fits": "raise `max_fits` in a study file",
    r'inner="aligned"': "--inner aligned",
    r", a Client, a cluster or": " or",
    r"Use the task '(\w+)'": r"Use --task \1",
    r"Pass groups=": "Give --groups",
    r"the rule dnest\.Best\(\)": "--rule best",
    r"\bOneSE\b": "--rule one-se",
    r"^scoring\b": "--metric",
    r"^sample_weight\b": "--weights",
    r"(?<![\w'])fold_ids\b": "--fold-ids",
    r"^(threshold|calibration|importance)\b": r"--\1",
    r"^(early)_(stopping)\b": r"--\1-\2",
    r"^permutation_test\b": "--permutations",
    r"^param_distributions\b": "grid",
    r"give dnest\.Costs": "cost, with `costs` in a study file",
    r"pass same_features=False": "give --other-features",
    r"as metric=": "as --metric",
    r"^n_jobs\b": "--jobs",
    r"^param_grid\b": "grid",
    r"^(outer|inner|repeats|groups|time|stratify|seed|scheduler)\b(?! fold)": r"--\1",
    r"^y\b": "The target",
    r"^X has\b": "The table has",
    r"\b(as|but|needs) y\b": r"\1 the target",
    r"\bresult\.(failures|warnings|folds)\b": r"\1.parquet in the --out folder",
    r"\sWhere a sweep declines[^.]*result\.declined says so\.": "",
    r"([Uu]se a new folder)( as the store)?": r"\1 for --out",
    r"What differs: X\b": "What differs: the features",
    r"(?<=[:;] )y(?=[;.])": "the target",
    r"(?<=[:;] )param_grid(?=[;.])": "the grid",
    r"(?<=[:;] )scoring(?=[;.])": "the metrics",
    r"(?<=[:;] )sample_weight(?=[;.])": "the weights",
}


def in_flags(message: str) -> str:
    message, option, names = message.partition("accept_changes=")
    for pattern, replacement in _FLAGS.items():
        message = re.sub(pattern, replacement, message)
    flags = (f"--accept-change {shlex.quote(name)}" for name in re.findall(r'"(.*?)"', names))
    return message + " ".join(flags) if option else message


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def answer(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII terminal must not cost the result
        sys.stdout.reconfigure(errors="backslashreplace")
    if text:
        print(text, flush=True)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


@contextmanager
def everything_to_stderr() -> Iterator[None]:
    """Verbose estimators print from Python, from C and from worker processes."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    say(f"Warning: {in_flags(str(message))}")
