"""The store's folder: what work it is for, and which differences from that were accepted."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dnest.errors import Arg, StoreError
from dnest.runtime.files import write_atomically, writing_to
from dnest.runtime.store.changes import accepted_changes
from dnest.runtime.store.claim import claimed
from dnest.runtime.store.identity import Entry, Identity
from dnest.runtime.store.journal import Journal

FORMAT = 2
IDENTITY = "work/identity.json"
# Names a folder of journals, and the entry of the identity that only a permutation test has.
PERMUTATIONS = "permutations"


@dataclass(frozen=True)
class Store:
    journal: Journal
    permutations: Journal
    accepted: dict[str, str]  # in this run and in all before it
    after_death: bool


@contextmanager
def opened(
    folder: Path, identity: Identity, accept: Collection[str], optimized: bool
) -> Iterator[Store]:
    """Claim the folder for this work."""
    _matched(folder, identity, accept)  # first, so that a refusal leaves no trace
    with ExitStack() as stack:
        with writing_to(folder):
            (folder / "work").mkdir(parents=True, exist_ok=True)
            after_death = stack.enter_context(claimed(folder / "work"))
            entries, accepted = _matched(folder, identity, accept)
            content = {"format": FORMAT, "accepted": accepted, "entries": entries}
            write_atomically(
                folder / IDENTITY, json.dumps(content, indent=1).encode(), durably=True
            )
        journal, permutations = (
            stack.enter_context(closing(Journal(place / "work", optimized)))
            for place in (folder, folder / PERMUTATIONS)
        )
        yield Store(journal, permutations, accepted, after_death)


def holds_work(folder: Path) -> bool:
    return (folder / IDENTITY).is_file()


def check_unused(folder: Path) -> None:
    """For a folder that is to become a store."""
    for work in (folder / "work", folder / PERMUTATIONS / "work"):
        for path in (work, work.parent):
            if os.path.lexists(path) and not path.is_dir():
                raise StoreError(
                    f"Cannot write to {folder}: {path} is no folder, and is not overwritten. Use "
                    "a new folder",
                    Arg("store", " as the store."),
                )
        for path in [*work.glob("journal-*"), *work.glob("identity.json")]:
            raise StoreError(
                f"{path} exists and belongs to no known work, and it is not overwritten. Use a "
                "new folder",
                Arg("store", " as the store."),
            )


def _matched(
    folder: Path, identity: Identity, accept: Collection[str]
) -> tuple[Identity, dict[str, str]]:
    """The store's identity and accepted changes from now on; raises if it holds other work."""
    if not holds_work(folder):
        check_unused(folder)
        return identity, {}
    stored, accepted = read_identity(folder)
    # A run without a permutation test says nothing about one, nor does a store without one.
    identity = {name: entry for name, entry in stored.items() if name == PERMUTATIONS} | identity
    stored = {name: entry for name, entry in identity.items() if name == PERMUTATIONS} | stored
    for name, change in accepted_changes(folder, stored, identity, accept).items():
        if change not in (earlier := accepted.setdefault(name, change)):
            accepted[name] = f"{earlier}, then {change}"
    return identity, accepted


def read_identity(folder: Path) -> tuple[Identity, dict[str, str]]:
    """What work a store is for, and the changes that were accepted in it."""
    path = folder / IDENTITY
    try:
        content = json.loads(path.read_bytes())
        if (1 if "work" in content else content["format"]) != FORMAT:
            raise StoreError(
                f"The store {folder} was made by a release of dnest that records work "
                "differently, so it cannot be resumed. If its run finished, dnest.load still "
                "opens the result. Finish it with that release, or use a new folder",
                Arg("store", " as the store."),
            )
        entries = {name: Entry(*entry) for name, entry in content["entries"].items()}
        return entries, dict(content["accepted"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(
            f"{path} is damaged or not dnest's, so the work in {folder} cannot be matched to "
            "this study. Restore the file, or use a new folder",
            Arg("store", " as the store."),
        ) from error
