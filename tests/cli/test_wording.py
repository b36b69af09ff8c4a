"""Messages name their arguments as data, and the command words them as its flags and keys."""

import ast
import pickle
import re
import subprocess
import sys
import warnings
from dataclasses import fields

import numpy as np
import pytest
from places import ROOT
from sklearn.linear_model import Ridge

import dnest
from dnest.cli.arguments import build_parser
from dnest.cli.output.wording import WORDS, in_flags
from dnest.cli.study.schema import Read, StudySpec
from dnest.errors import Arg, Message, warn

KEYS = {*StudySpec.model_fields, *Read.model_fields}
COMMANDS = build_parser()._subparsers._group_actions[0].choices
FLAGS = {flag for command in COMMANDS.values() for flag in command.flags}
OF_PLINK = {"--bfile", "--score", "--read-freq", "--make-king-table", "--recode", "--export"}
OF_PLINK |= {"--exclude", "--extract", "--set-all-var-ids", "--set-missing-var-ids"}


def nodes(*folders):
    for folder in folders:
        for path in (ROOT / "dnest" / folder).rglob("*.py"):
            yield from ast.walk(ast.parse(path.read_bytes()))


def test_every_flag_and_key_that_a_message_can_advise_exists():
    texts = [node.value for node in nodes("cli", "data/files") if isinstance(node, ast.Constant)]
    advice = "\n".join([*WORDS.values(), *(text for text in texts if isinstance(text, str))])
    advised = set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", advice))
    assert advised - FLAGS - OF_PLINK == {"--help", "--version"}
    keys = set(re.findall(r"`(\w+)(?::[^`]*)?` in a study file", advice))
    assert "frozen_is_independent" in keys and keys <= KEYS


def test_the_command_has_words_for_every_argument_that_is_named():
    calls = [n for n in nodes(".") if isinstance(n, ast.Call) and ast.unparse(n.func) == "Arg"]
    named = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    assert "scoring" in named and named <= WORDS.keys()


@pytest.mark.parametrize("name", ["run", "plan", "graph", "init", "predict", "rescore", "report"])
def test_a_command_that_reads_a_table_takes_the_flags_that_the_readers_advise(name):
    assert {WORDS[option.name] for option in fields(Read().options())} <= {*COMMANDS[name].flags}


def test_a_refusal_names_its_argument_in_python_and_its_flag_in_the_command():
    with pytest.raises(dnest.InputError) as caught:
        dnest.NestedCV(Ridge(), {"alpha": [1]}, scoring="but y").plan(np.eye(30), np.arange(30.0))
    assert caught.value.arguments == ("scoring",)
    assert str(caught.value).startswith("scoring names 'but y', which")
    assert in_flags(caught.value).startswith("--metric names 'but y', which")


@pytest.mark.parametrize("text", ["scoring", "y", "time.csv: OneSE", "see result.failures", "{}"])
def test_the_users_own_text_is_left_alone(text):
    assert in_flags(dnest.InputError(text)) == text
    assert in_flags(dnest.InputError(Arg("y"), f" has {text}")) == f"The target has {text}"


def test_read_table_leaves_a_cell_that_looks_like_a_flag(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "1,2\n3,4\n" * 9 + "--text,5\n")
    with pytest.raises(dnest.InputError, match=r"has '--text' in column 'a'.* give `text` 'a'"):
        dnest.read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("kind", [dnest.InputError, dnest.StoreError, dnest.LeakageError])
def test_names_survive_pickling_and_wrapping(kind):
    error = kind(Message("Use ", Arg("inner", 'inner="aligned"', "aligned"), "."))
    wrapped = pickle.loads(pickle.dumps(dnest.StoreError("Fold 1: ", error)))
    assert str(wrapped) == 'Fold 1: Use inner="aligned".' and wrapped.arguments == ("inner",)
    assert in_flags(wrapped) == "Fold 1: Use --inner aligned."
    assert in_flags(pickle.loads(pickle.dumps(error))) == "Use --inner aligned."


def test_a_warning_is_worded_too():
    with warnings.catch_warnings(record=True, action="always") as caught:
        warn(Message("See ", Arg("result.failures"), "."))
    assert in_flags(caught[0].message) == "See failures.parquet in the --out folder."


def test_help_imports_nothing_heavy():
    code = "import sys; sys.argv[0] = 'dnest'; import dnest.cli as c; c.main(['run', '--help'])"
    code += "; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "dnest.cli.entry" in loaded.split()
    assert not {"numpy", "pandas", "sklearn", "pydantic", "dask"} & set(loaded.split())
