"""When two spellings are one name, and how a table's columns get a name each."""

import unicodedata
from collections.abc import Iterable

from dnest.errors import some

ROW_NAME = "row_name"


def tidy(text: str) -> str:
    """Single spaces between words and none around them, and accents joined to their letters."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def name_key(text: str) -> str:
    """The key under which names and labels that differ in case or spacing are the same."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold().replace("\u2019", "'")


def unique_names(written: Iterable[str], notes: list[str]) -> tuple[list[str], dict[str, str]]:
    """A blank name becomes `column_3`, and a second `age` becomes `age_2`.

    Returns the names, and for each such copy the name that it repeats.
    """
    names = [tidy(name) or f"column_{place}" for place, name in enumerate(written, 1)]
    taken = set(names)
    if len(taken) == len(names):
        return names, {}
    copies: dict[str, int] = {}
    renamed = {}
    for place, name in enumerate(names):
        if name not in copies:
            copies[name] = 1
            continue
        while names[place] in taken:
            copies[name] += 1
            names[place] = f"{name}_{copies[name]}"
        taken.add(names[place])
        renamed[names[place]] = name
    notes.append(f"Columns that repeat an earlier name are called {some(renamed)}.")
    return names, renamed
