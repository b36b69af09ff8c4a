"""The flags. Each has the name of a key of the study file, whose schema checks its value."""

import argparse
import os
import re
from pathlib import Path
from typing import Any, NoReturn

import dnest
from dnest.errors import suggest

_SOURCE = "a table (CSV, Parquet, Excel, Stata, SPSS, SAS), PLINK sets or a study file (.yaml)"
_MODELS = """ridge, lasso, elastic_net, logistic, poisson, gamma, tweedie, svm, neighbours, forest,
boosting, clumping"""

_PREVALENCE = (
    "--prevalence",
    "K",
    "the population's share of cases; adds R2 on the liability scale",
)


class _Parser(argparse.ArgumentParser):
    """An error is one line, and a flag that was not given leaves the study file's value alone."""

    def __init__(self, **options: Any) -> None:
        self.flags: list[str] = []
        self.table: argparse.Action | None = None
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"dnest: error: {message.rstrip('.')}. See {self.prog} --help.\n")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        found, unknown = super().parse_known_args(args and _with_bare_counts(args), namespace)
        if self.flags and unknown and unknown[0].startswith("--"):
            flag = unknown[0].partition("=")[0]
            self.exit(2, f"dnest: error: {self.prog} has no {flag}. {suggest(flag, self.flags)}\n")
        if self.table and self.table.dest not in found:
            if len(sheets := getattr(found, "phenotypes", [])) < 2:
                self.error(f"the following arguments are required: {self.table.metavar}")
            files = [sheets.pop()]
            while len(sheets) > 1 and files[0].suffix == sheets[-1].suffix in (".bed", ".pgen"):
                files.insert(0, sheets.pop())
            setattr(found, self.table.dest, list(map(str, files)))
        if self.table and len(names := getattr(found, self.table.dest)) == 1:
            setattr(found, self.table.dest, names[0])
        return found, unknown

    def add_table(self, name: str, **how: Any) -> None:
        """The argument that names the data. It may follow --phenotypes, which takes it at first."""
        self.table = self.add_argument(name, nargs="+", **how)
        self.table.required = False

    def section(self, title: str, *flags: tuple[str, str, str]) -> None:
        """Each flag with its placeholder and help. A placeholder that ends in + takes several,
        and one that ends in ? may be left out."""
        group = self.add_argument_group(title)
        for names, placeholder, meaning in flags:
            how: dict[str, Any] = {"metavar": placeholder.rstrip("+?")}
            if placeholder.endswith("+"):
                how |= {"nargs": "+", "action": "extend"}
            elif placeholder.endswith("?"):
                how |= {"nargs": "?", "type": _count_or_true}
            if how["metavar"] == "FILE":
                how["type"] = _path
            how = how if placeholder else {"action": "store_true"}
            group.add_argument(*names.split(), help=meaning, **how)
            self.flags += names.split()


def _with_bare_counts(words: list[str]) -> list[str]:
    """--importance takes the next word only if that is a number, and not the table's name."""
    return [
        f"{word}=" if word == "--importance" and not re.fullmatch(r"-?[\d.]+", after) else word
        for word, after in zip(words, [*words[1:], ""], strict=True)
    ]


def _count_or_true(text: str) -> int | bool:
    if text and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more; received {text!r}")
    return int(text) if text else True


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="dnest",
        description="Nested cross-validation, from a table to an estimate and a final model.",
        epilog="Example: dnest run patients.csv --target outcome --groups patient --out my-run",
    )
    parser.add_argument("--version", action="version", version=f"dnest {dnest.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> _Parser:
        return commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")

    def on_a_run(name: str, purpose: str, folder: str = "the --out of a run") -> _Parser:
        parser = command(name, purpose)
        parser.add_argument("folder", metavar="DIR", type=_path, help=folder)
        return parser

    as_json = ("--json", "", "print one JSON object")
    subgroups = [
        ("--by", "COL+", "score each subgroup of these columns apart"),
        ("--data", "FILE", "the table that holds them (default: the run's)"),
    ]
    store = ("--out", "DIR", "save the run here; the same command resumes it")
    overwrite = ("--overwrite", "", "replace that file if it exists, unless it is an input")
    as_csv = ("-o --output --out", "FILE", "the CSV file to write (default: standard output)")
    outputs = {
        "run": [
            ("--accept-change", "NAME+", "resume --out despite this difference, as it is named"),
            as_json,
        ],
        "init": [
            ("-o --output", "FILE", "the study file to write (default: study.yaml)"),
            overwrite,
        ],
        "graph": [
            ("-o --output", "FILE", ".html (default: graph.html), .svg, .png, .pdf or .dot"),
            ("--optimized", "", "the graph that runs, instead of the explicit one"),
            ("--fold", "K", "one outer fold in full, counted from 0"),
        ],
    }
    for name, purpose in {
        "run": "estimate how well a tuned model predicts, and fit a final one",
        "plan": "show the columns, folds and work of a run, and fit nothing",
        "graph": "draw the task graph of a run, and fit nothing",
        "init": "write a commented study file",
    }.items():
        of_study = command(name, purpose)
        of_study.add_table("source", metavar="DATA", help=_SOURCE)
        _add_study_flags(of_study)
        of_study.section("output", store, *outputs.get(name, [as_json]))
        _add_reading_flags(of_study)

    show = on_a_run("show", "print a saved run")
    show.section("output", as_json)

    report = on_a_run("report", "write a saved run's report as one page")
    report.section("output", ("-o --output", "FILE", "the page (default: DIR/report.html)"))
    report.section(
        "further sections",
        ("--compare", "DIR+", "other runs on the same rows and folds"),
        ("--other-features", "", "allow those to have used different columns"),
        *subgroups,
        _PREVALENCE,
    )
    _add_reading_flags(report)

    predict = on_a_run(
        "predict",
        "apply a saved run's final model to new rows",
        "the --out of a run that you trust",
    )
    predict.add_table(
        "data", metavar="NEW_DATA", help="a table or PLINK sets with the run's features"
    )
    predict.section(
        "output",
        as_csv,
        overwrite,
        ("--id", "COL+", "columns to copy beside the predictions (default: the run's)"),
    )
    insist = ("--accept-column", "COL+", "use it although it is empty or unlike the training data")
    predict.section("checks", insist)
    _add_reading_flags(predict)

    validate = on_a_run(
        "validate",
        "score a saved run's final model on a second table that has the outcome",
        "the --out of a run that you trust",
    )
    validate.add_table(
        "data", metavar="DATA", help="a table or PLINK sets with the run's features and target"
    )
    validate.section(
        "options",
        ("--metric --scoring", "NAME+", "such as roc_auc, brier or mae (default: the run's)"),
        _PREVALENCE,
        ("-o --output", "FILE", "the report (default: DIR/validation-DATA.html)"),
        insist,
        ("--not-missing", "VALUE+", "real outcomes that look like a code for missing"),
        as_json,
    )
    validate.section(
        "columns whose name is not the run's",
        ("--target", "COL", "the outcome"),
        ("--groups", "COL", "rows with the same value count as one in the intervals"),
        ("--weights", "COL", "weighs the scores"),
        ("--exposure", "COL", "time at risk, in the run's unit"),
    )
    _add_reading_flags(validate)

    coefficients = on_a_run(
        "coefficients",
        "give a saved run's final linear model in the data's own units",
        "the --out of a run that you trust",
    )
    as_weights = "a .csv file; for genotypes, another ending gives the weights for plink2 --score"
    coefficients.section("output", (*as_csv[:2], as_weights), overwrite)

    compare = command("compare", "test the differences between runs on the same rows and folds")
    compare.add_argument("folders", metavar="DIR", nargs="+", help="the --out of two or more runs")
    compare.section(
        "options",
        ("--metric --scoring", "NAME", "to compare by (default: the first run's first)"),
        ("--other-features", "", "allow runs that used different columns of the same rows"),
        as_json,
    )

    rescore = on_a_run("rescore", "score a saved run's predictions anew, and fit nothing")
    rescore.section(
        "options",
        ("--metric --scoring", "NAME+", "such as mae, r2 or brier (default: the run's)"),
        *subgroups,
        _PREVALENCE,
        as_json,
    )
    _add_reading_flags(rescore)
    return parser


def _add_study_flags(parser: _Parser) -> None:
    parser.section(
        "columns (a list may hold patterns, such as 'yield_*')",
        ("--target", "COL", "what to predict"),
        (
            "--task",
            "TASK",
            "regression, classification, counts, tweedie or gamma (default: by the target)",
        ),
        (
            "--positive",
            "LABEL",
            "of two classes, the event (default: 1 of 0/1, 2 of 1/2, yes, case)",
        ),
        ("--groups", "COL", "rows with the same value stay on one side of every split"),
        (
            "--relatives",
            "FILE+",
            "kinship from KING or plink2 --make-king-table; kin stay together",
        ),
        ("--kinship", "K", "the least that makes two people kin (default: 0.0442, third degree)"),
        ("--weights", "COL", "weighs the fits and the scores"),
        ("--exposure", "COL", "time at risk: model the target per unit of it, weighted by it"),
        ("--time", "COL+", "train on the past and test on what follows; later columns break ties"),
        ("--subjects", "COL", "with --time: subjects recur, and their past may be trained on"),
        ("--stratify", "COL", "balance its values across the folds"),
        ("--fold-ids", "COL", "your own outer folds"),
        ("--id", "COL+", "names the rows in the predictions"),
        ("--drop", "COL+", "leave these out of the features"),
        ("--keep", "COL+", "use these as features, although they look like ids or leaks"),
        ("--features", "COL+", "use these features and no others"),
        ("--independent-rows", "", "treat rows as independent, although some seem related"),
        ("--not-missing", "VALUE+", "real values that look like a code for missing, such as -999"),
        ("--covariates", "COL+", "in every model, unpenalized; the gain over them is reported"),
    )
    parser.section(
        "procedure",
        ("--model", "NAME+", f"{_MODELS}; the inner loop chooses among several"),
        ("--metric", "NAME+", "such as rmse, r2, roc_auc or log_loss; the first selects"),
        _PREVALENCE,
        ("--outer", "K", "outer folds (default: 5, or as many as fit)"),
        ("--inner", "K", "inner folds, or 'aligned' (default: 5, or as many as fit)"),
        ("--repeats", "N", "of the outer folds (default: 1)"),
        ("--rule", "RULE", "best, or one-se for the simplest within one standard error"),
        ("--seed", "N", "for the folds and the models (default: 0)"),
        ("--defaults", "RELEASE", "0.1 for that release's plain presets and mere warnings"),
    )
    parser.section(
        "further choices inside the folds, and tests",
        ("--search", "KIND", "grid (default), random, halving or bayes"),
        ("--n-iter", "N", "candidates that such a search draws"),
        ("--threshold", "METRIC", "tune the decision threshold for it, such as f1"),
        ("--calibration", "HOW", "logistic, sigmoid, isotonic, temperature or none"),
        ("--early-stopping", "", "stop boosting on a part of each fit's training rows"),
        ("--importance", "N?", "held-out permutation importance, by N shuffles (default: 5)"),
        ("--permutations", "N", "test against chance, with this many permutations of the target"),
    )
    parser.section(
        "where it runs",
        ("--jobs", "N", "cores to use (default: all), or with --cluster the jobs to queue"),
        ("--cluster", "KIND", "start a cluster: local, slurm, pbs, sge, lsf, htcondor, moab, oar"),
        ("--scheduler", "WHICH", "sync, threads, processes, or a Dask scheduler's address"),
    )


def _add_reading_flags(parser: _Parser) -> None:
    parser.section(
        "reading (only where the file leaves it open)",
        ("--delimiter", "CHAR", "between the fields: a character, tab or space"),
        ("--decimal", "CHAR", "the decimal mark, . or ,"),
        ("--encoding", "NAME", "such as utf-8 or cp1252"),
        ("--header-line", "N", "the line that holds the names, counted from 1; 0 for none"),
        ("--sheet", "NAME", "of a workbook"),
        ("--dates", "ORDER", "dmy, mdy or ymd"),
        ("--missing", "VALUE+", "further values that mean missing, such as -999"),
        ("--text", "COL+", "read these as categories, even if they hold numbers"),
        ("--codes", "COL+", "of Stata, SPSS or SAS: read the codes, not their value labels"),
        ("--phenotypes", "FILE+", "tables to join by sample id; the data may have genes in rows"),
    )
