"""What a study needs of a cluster. tests/benchmarks/worker_memory.py checks the formula."""

import math
from dataclasses import dataclass
from typing import Any

from dask.sizeof import sizeof

from dnest.data.features import Features
from dnest.data.genotypes import Genotypes
from dnest.graph.optimize.fit_plan import FitPlan, Sweeping
from dnest.models.polygenic.penalized import GBLUP
from dnest.procedure.estimators.traits import first_step
from dnest.procedure.genotypes import needs_array
from dnest.procedure.study import Study
from dnest.sweeps.families.kernel_ridge import KernelRidgeSweep
from dnest.sweeps.families.relative_svm import RelativeSvcSweep
from dnest.sweeps.families.svm import SvcSweep
from dnest.sweeps.solvers.kernels import MOST_CELLS

MOST_JOBS = 20  # that a cluster queues unless it is told how many
_LIBRARIES = 300_000_000  # bytes
_COPIES_OF_X = 3  # beside X itself: a training set, its transform and a solver's copy
_KERNEL_MATRICES = 4
_COMPILED = 150_000_000  # bytes, for Numba and the kernels
_MOST_HELD = 600_000_000  # bytes of packed calls: a lasso's working set, while it is extended
_PER_MARKER = 1_000  # bytes: its listing, its statistics and its weights in a sweep
_USABLE_SHARE = 0.8  # of its memory, at which Dask pauses a worker


@dataclass(frozen=True)
class Needs:
    memory: int  # bytes, for a worker with one thread
    workers: int  # that can be busy at once


def needs_of(study: Study, fit_plan: FitPlan, X: Features, n_permutations: int = 0) -> Needs:
    branches = study.design.all_branches
    training_sets = len({split.train for branch in branches for split in branch.inner})
    workers = max(training_sets * max(len(fit_plan.units), fit_plan.n_blocks), len(branches))
    models = [template.estimator for template in study.candidates.templates]
    stored, streamed = sizeof(X.values), 0
    if isinstance(X.values, Genotypes):
        stored = 4 * X.n_cells if needs_array(models) else 0
        streamed = _to_stream(X.values, models, len(study.candidates))
    in_memory = stored and stored + _COPIES_OF_X * max(stored, 8 * X.n_cells)
    peak = _LIBRARIES + max(in_memory, streamed)
    peak += _KERNEL_MATRICES * 8 * _kernel_cells(fit_plan, X.shape[0])
    memory = math.ceil(peak / _USABLE_SHARE / 1e8) * 10**8
    return Needs(memory, max(workers, n_permutations * len(study.design.outer)))


def _to_stream(X: Genotypes, models: list[Any], n_candidates: int) -> int:
    """Bytes for polygenic models, whose calls stay on disk but for a bounded number."""
    held = min(_MOST_HELD, len(X) * X.n_markers)
    per_person = 8 * _COPIES_OF_X * (n_candidates + _COPIES_OF_X * X.table.shape[1])
    relates = any(isinstance(first_step(model), GBLUP) for model in models)
    matrices = _KERNEL_MATRICES * 8 * len(X) ** 2 if relates else 0
    return _COMPILED + held + _PER_MARKER * X.n_markers + per_person * len(X) + matrices


def _kernel_cells(fit_plan: FitPlan, n_rows: int) -> int:
    sweeps = [unit.members.sweep for unit in fit_plan.units if isinstance(unit, Sweeping)]
    if any(isinstance(sweep, KernelRidgeSweep) for sweep in sweeps):
        return n_rows**2
    if any(isinstance(sweep, SvcSweep | RelativeSvcSweep) for sweep in sweeps):
        return min(n_rows**2, MOST_CELLS)  # beyond which libsvm works without the matrix
    return 0
