"""Whether a study's genotypes stay on disk, or become columns of its table."""

from collections.abc import Sequence
from contextlib import suppress

import dnest
from dnest.api.genotype_presets import maker_of
from dnest.cli.columns.names import ColumnFinder
from dnest.cli.columns.roles import ColumnRoles, assign_columns
from dnest.cli.study.procedure import model_names, task_of
from dnest.cli.study.schema import StudySpec
from dnest.data.files import Table, with_markers
from dnest.data.genotypes import Genotypes
from dnest.errors import InputError
from dnest.procedure.genotypes import check_room


def table_and_columns(study: StudySpec, table: Table) -> tuple[Table, ColumnRoles]:
    if (genotypes := table.on_disk) is not None:
        obstacle = _in_the_flags(study, table, genotypes)
        if obstacle is None:
            columns = assign_columns(study, table)
            if (obstacle := _in_the_models(study, columns)) is None:
                return table, columns
        if "clumping" in map(str.lower, study.model):
            raise InputError(f"clumping reads the genotypes from disk, but {obstacle}.")
        try:
            check_room(genotypes)
        except InputError as error:
            raise InputError(
                f"The genotypes must fit in memory, since {obstacle}. ", error
            ) from None
        table = with_markers(table)
        table.notes.append(f"They are read into memory, since {obstacle}.")
    return table, assign_columns(study, table)


def _in_the_flags(study: StudySpec, table: Table, genotypes: Genotypes) -> str | None:
    if study.pipeline:
        return "the study has its own pipeline"
    if study.defaults == "0.1":
        return "the study has the defaults of dnest 0.1"
    if study.importance:
        return "--importance shuffles the columns of a table"
    if study.features:
        return "--features picks columns of a table (plink2 --extract picks markers)"
    columns = ColumnFinder(table.frame.columns.tolist(), study.data.name)
    markers = ColumnFinder(genotypes.columns.tolist(), study.data.name)
    for flag in ("drop", "keep", "covariates"):
        for entry in getattr(study, flag):
            # Only in --drop may one pattern stand for phenotypes and markers alike.
            of_table = _names_some(columns, entry) and (flag != "drop" or columns.find(entry))
            if not of_table and _names_some(markers, entry):
                return f"--{flag} names markers (plink2 --exclude leaves some out)"
    if not columns.find(study.target) and markers.find(study.target):
        return "the target is a marker"
    return None


def _names_some(finder: ColumnFinder, entry: str) -> Sequence[str]:
    with suppress(InputError):
        return finder.several([entry], "")
    return ()


def _in_the_models(study: StudySpec, columns: ColumnRoles) -> str | None:
    task = task_of(study, columns)
    models = model_names(study, task)
    if not any(maker_of(name, task) for name in models):
        return f"{' or '.join(models)} has no polygenic form for {task}"
    if task == "classification" and (n := columns.of("target").nunique()) > 2:
        return f"the target has {n:,} classes (--task regression takes numbers as a quantity)"
    if study.grid:
        known = dnest.preset(models, columns.features(), task)[0].get_params()
        for name in sorted({name for grid in study.grid for name in grid} - known.keys()):
            return f"the grid tunes {name}, which the polygenic model lacks"
    return None
