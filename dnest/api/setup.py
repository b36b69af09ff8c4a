"""All that follows from a procedure and its data before any graph is built."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sklearn

from dnest.data.checks import CheckedData
from dnest.graph.nodes.node_results import Context
from dnest.graph.optimize.fit_plan import FitPlan, plan_fits
from dnest.graph.user_code.environment import Environment
from dnest.procedure import genotypes
from dnest.procedure.estimators.traits import is_known_thread_safe, uses_process_generator
from dnest.procedure.preparing import dataset_for, prepare, with_folds_of
from dnest.procedure.study import Procedure, Study
from dnest.results import saving
from dnest.runtime.run import Workload
from dnest.runtime.store.code import digest_with_code
from dnest.runtime.store.folder import PERMUTATIONS, Store, opened
from dnest.runtime.store.identity import Entry, identify


@dataclass(frozen=True, eq=False)
class Setup:
    procedure: Procedure
    data: CheckedData
    study: Study
    fit_plan: FitPlan
    context: Context
    work: Workload

    @classmethod
    def of(cls, procedure: Procedure, data: CheckedData) -> "Setup":
        data = genotypes.as_taken_by(procedure.estimator, data)
        study = prepare(procedure, data)
        estimators = [template.estimator for template in study.candidates.templates]
        if data.dataset.X is data.genotypes is not None and genotypes.needs_array(estimators):
            genotypes.check_room(data.genotypes)
        exclusive = any(map(uses_process_generator, estimators))
        environment = Environment(sklearn.get_config(), exclusive)
        trusted = all(map(is_known_thread_safe, estimators))
        repeats = np.array([split.repeat for split in study.design.outer])
        settings = (study.candidates, study.metrics, study.rule, study.adjusting)
        dataset = dataset_for(study, data)
        return cls(
            with_folds_of(study.design, procedure),
            data,
            study,
            plan_fits(study, data.dataset.X),
            Context(
                environment, study.metrics, study.pooling, study.task, study.adjusting, repeats
            ),
            Workload(dataset, environment, estimators, trusted, data.features, settings),
        )

    def store(
        self, folder: Path | None, accept: Collection[str], optimized: bool, permutes: bool
    ) -> AbstractContextManager[Store | None]:
        """The folder, claimed for this work; or None."""
        if folder is None:
            return nullcontext()
        work = self.work
        identity = identify(self.study, work.dataset, self.fit_plan, work.environment.config)
        if permutes:
            what = "how the folds are drawn for permutations"
            identity[PERMUTATIONS] = Entry("work", what, self.digest_of_drawing())
        saving.check_folder(folder)
        return opened(folder, identity, accept, optimized)

    def digest_of_drawing(self) -> str:
        """Of what a permutation test reads beyond the study, since it may draw folds anew."""
        outer, data = self.procedure.outer, self.data
        outer = None if isinstance(outer, list | tuple) else outer  # those are the study's splits
        return digest_with_code([outer, self.procedure.inner, data.stratify, data.fold_ids])
