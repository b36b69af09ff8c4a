"""A study to and from YAML, and the flags laid over it."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from dnest.cli.study.schema import EXCLUSIVE, Key, Read, StudySpec, flag_for, validated
from dnest.errors import InputError

MOST_BYTES = 1_000_000
_OWN_HEADINGS = (b"# The study that dnest ran here", b"# A study for dnest. `dnest plan`")
_TAG = "tag:yaml.org,2002:"
# YAML 1.1 takes 1e-3 for text, `no` for false, 010 for 8 and 02:00:00 for 7200. These do not.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+|\.inf)|\.nan",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # a few lines of them can stand for gigabytes
            raise yaml.MarkedYAMLError(
                problem="a value that starts with * needs quotes, and aliases are not supported",
                problem_mark=self.get_mark(),
            )
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Quotes any text that either this loader or one of YAML 1.1 would take for something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        return self.represent_scalar(f"{_TAG}str", text, None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)
for _name, _pattern in _SCALARS.items():
    for _kind in (_Loader, _Dumper):
        _kind.add_implicit_resolver(_TAG + _name, re.compile(rf"(?a:{_pattern})\Z"), None)


def study_from(source: str | Sequence[str], flags: Mapping[str, Any]) -> StudySpec:
    """The study of a study file or a data file. Flags win over the file."""
    if not (isinstance(source, str) and is_study_file(source)):
        entries = _overlaid({"data": source}, flags)
        return validated(StudySpec, entries, flag_for)

    def name_of(key: Key) -> str:
        if flags.keys() & set(key[:2] if key[:1] == ("read",) else key[:1]):
            return flag_for(key)
        return f"{source}: {'.'.join(map(str, key))!r}"

    entries = _overlaid(_entries(Path(source).expanduser()), flags)
    return validated(StudySpec, entries, name_of)


def is_study_file(source: str | Sequence[str]) -> bool:
    return isinstance(source, str) and source.lower().endswith((".yaml", ".yml"))


def _entries(path: Path) -> dict[str, Any]:
    if (size := path.stat().st_size) > MOST_BYTES:
        raise InputError(
            f"{path} has {size:,} bytes, and a study file may have {MOST_BYTES:,}. Name many "
            "columns by a pattern, such as 'snp_*'."
        )
    try:
        entries = yaml.load(content := path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML in UTF-8, or is nested too deeply.") from None
    if not isinstance(entries, dict):
        raise InputError(f"{path} must hold keys such as data and target; dnest init writes one.")
    given = {str(key): value for key, value in entries.items() if value is not None}
    if any(heading in content for heading in _OWN_HEADINGS):
        given.setdefault("defaults", "0.1")  # every later release states its own
    return _with_paths(given, lambda name: str(path.parent / Path(name).expanduser()))


def _with_paths(entries: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    def changed(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(changed, value))
        return change(str(value)) if isinstance(value, str | int | Path) else value

    for section, keys in (
        (entries, ("data", "relatives", "out", "python_path")),
        (entries.get("read"), ("phenotypes",)),
    ):
        for key in keys:
            if isinstance(section, dict) and key in section:
                section[key] = changed(section[key])
    return entries


def _overlaid(entries: dict[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    for pair in EXCLUSIVE:
        for chosen, displaced in (pair, pair[::-1]):
            if chosen in flags:
                entries.pop(displaced, None)
    if "model" in flags:  # these name the parameters of another model
        entries.pop("grid", None)
        entries.pop("simplest", None)
    for key, value in flags.items():
        if key in Read.model_fields:
            if isinstance(section := entries.setdefault("read", {}), dict):
                section[key] = value
        elif key in ("cluster", "search") and isinstance(entries.get(key), dict):
            entries[key] = entries[key] if entries[key].get("kind") == value else value
        else:
            entries[key] = value
    return entries


def entries_of(study: StudySpec, folder: Path) -> dict[str, Any]:
    """What a study file in `folder` must say. The design is spelt out, even at its defaults."""
    stated = study.model_dump(exclude_defaults=True)
    stated |= {key: getattr(study, key) for key in ("repeats", "rule", "seed", "defaults")}
    entries = {key: stated[key] for key in StudySpec.model_fields if key in stated}
    return _with_paths(entries, lambda name: _relative(Path(name), folder.resolve()))


def _relative(path: Path, folder: Path) -> str:
    """Files of one project move together; a file from elsewhere stays where it is."""
    if path.parts[:2] != folder.parts[:2]:
        return str(path)
    relative = Path(os.path.relpath(path, folder)).as_posix()
    return f"./{relative}" if relative.startswith("~") else relative


def to_yaml(entries: Mapping[str, Any]) -> str:
    style: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 100}
    # A mapping of plain values alone would be written on one line, in braces.
    nested = any(isinstance(value, dict | list | tuple) for value in entries.values())
    text: str = yaml.dump(
        dict(entries), Dumper=_Dumper, default_flow_style=None if nested else False, **style
    )
    return text
