"""The command's words for the arguments that the library's messages name."""

import shlex

from dnest.errors import Arg, Message

# Arguments whose flag has the same name.
_FLAGS = """by calibration covariates
codes dates decimal delimiter early_stopping encoding fold fold_ids
groups
header_line importance inner kinship metric missing outer phenotypes positive repeats scheduler
seed sheet
stratify subjects task text threshold time"""

WORDS = {name: f"--{name.replace('_', '-')}" for name in _FLAGS.split()} | {
    "X": "the table",
    "y": "the target",
    "scoring": "--metric",
    "sample_weight": "--weights",
    "n_jobs": "--jobs",
    "param_grid": "grid",
    "param_distributions": "grid",
    "permutation_test": "--permutations",
    "accept_changes": "--accept-change",
    "accept_columns": "--accept-column",
    "same_features": "give --other-features",
    "max_fits": "`max_fits` in a study file",
    "pooling": "`pooling: {}` in a study file",
    "weigh_fits": "set `weigh_fits: false` in a study file",
    "frozen_is_independent": "set `frozen_is_independent: true` in a study file",
    "store": " for --out.",
    "dnest.Best": "--rule best",
    "dnest.OneSE": "--rule one-se",
    "dnest.Costs": "cost, with `costs` in a study file",
    "dnest.Loss": "With --scoring, name",
    "result": "the run in --out",
    "plan.run": "Give the arguments that made it, or draw without --out.",
    "result.failures": "failures.parquet in the --out folder",
    "result.warnings": "warnings.parquet in the --out folder",
    # The command has nothing of these kinds.
    "result.declined": "",
    "Client": "",
    # What a store can differ in.
    "changed X": "the features",
    "changed y": "the target",
    "changed param_grid": "the grid",
    "changed scoring": "the metrics",
    "changed sample_weight": "the weights",
}


def in_flags(message: object) -> str:
    """A message, error or warning as the command says it. Only its `Arg` parts are changed."""
    message = Message(message)
    text = str(message.worded(_word))
    opens_with_name = message.parts and isinstance(message.parts[0], Arg)
    return text[0].upper() + text[1:] if opens_with_name and text.startswith("the ") else text


def _word(arg: Arg) -> str:
    words = WORDS.get(arg.name, arg)
    if arg.value is None or not words.startswith("--"):
        return words.replace("{}", str(arg.value)) if arg.name in WORDS else words
    values = arg.value if isinstance(arg.value, list) else [arg.value]
    return " ".join(f"{words} {shlex.quote(str(value))}" for value in values)
