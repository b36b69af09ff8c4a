"""How a study differs from the one in a store, and which differences the user has accepted."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from dnest.errors import Arg, InputError, Message, StoreError, joined
from dnest.runtime.store.identity import Identity


def check_names(given: Any) -> frozenset[str]:
    names = [given] if isinstance(given, str) else () if given is None else given
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise InputError(
            'accept_changes must list names from a store\'s refusal, such as ["pandas"]; '
            f"received {given!r:.60}."
        )
    return frozenset(names)


def accepted_changes(
    folder: Path, stored: Identity, given: Identity, accepted: Collection[str]
) -> dict[str, str]:
    """The differences, described by name. Raises unless every one of them is accepted."""
    entries, shared = stored | given, stored.keys() & given.keys()
    found = {
        name: _described(name, stored, given)
        for name, entry in entries.items()
        if entry.kind == "unknown"
        or name not in shared
        or stored[name].digest != given[name].digest
    }
    fixed = [name for name in found if entries[name].kind == "fixed"]
    # Accepting an entry accepts what cannot be compared inside it, which is named "entry:type".
    covered = {
        name
        for name in found
        if name in accepted
        or (entries[name].kind == "unknown" and name.rpartition(":")[0] in accepted)
    }
    refused = [name for name in found if name in fixed or name not in covered]
    if not refused:
        return found
    if fixed:
        advice = Message(
            f"The stored records mean nothing after a change of {found[fixed[0]]}, so that "
            "cannot be accepted. Undo it to resume, or use a new folder",
            Arg("store", "."),
        )
    else:
        listed = ", ".join(f'"{name}"' for name in found)
        advice = Message(
            "Undo the difference to resume, or use a new folder",
            Arg("store", "."),
            " If you know that the results stay the same, resume with ",
            Arg("accept_changes", f"accept_changes=[{listed}]", list(found)),
        )
    differing = joined("; ", (Arg(f"changed {found[name]}", found[name]) for name in refused))
    raise StoreError(
        f"The store {folder} holds other work. What differs: ",
        differing,
        ". Nothing was changed. ",
        advice,
    )


def _described(name: str, stored: Identity, given: Identity) -> str:
    then, now = stored.get(name), given.get(name)
    entry = now or stored[name]
    if entry.kind == "version":
        old, new = (one.digest if one else "not used" for one in (then, now))
        return f"{entry.description} ({old} then, {new} now)"
    if then is None or now is None:
        return f"{entry.description} ({'newly' if now else 'no longer'} used)"
    if entry.kind == "unknown":
        return f"{entry.description} (which cannot be compared)"
    return entry.description
