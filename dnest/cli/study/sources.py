"""A study's data: one file, or several PLINK sets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dnest.data.genotypes.paths import KINDS, expand


class Sources(tuple[Path, ...]):
    @classmethod
    def of(cls, given: Any) -> "Sources":
        """From a path, a pattern or a list of them."""
        names = given if isinstance(given, list | tuple) else [given]
        if not names or not all(isinstance(name, str | Path) for name in names):
            raise ValueError("must be a file's path, or a list of them")
        return cls(map(located, expand(names)))

    @property
    def name(self) -> str:
        return self[0].name + (f" and {len(self) - 1:,} more" if len(self) > 1 else "")

    def as_entry(self) -> Any:
        return list(self) if len(self) > 1 else self[0]

    def files(self) -> Iterator[Path]:
        """With every file that could be part of a PLINK set of these names."""
        for path in self:
            yield path
            for suffix in KINDS:
                yield from (path.with_suffix(suffix), Path(f"{path}{suffix}"))


def located(path: Path) -> Path:
    """A link to data keeps its own name, whose ending tells the format."""
    return path.expanduser().parent.resolve() / path.name
