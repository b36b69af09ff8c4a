"""All that follows from a procedure and its data before any graph is built."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sklearn

from dnest.api import saving
from dnest.data.checks import CheckedData
from dnest.data.shared import SharedParquet
from dnest.graph.environment import Environment
from dnest.graph.layout import Layout, lay_out
from dnest.graph.values import Context
from dnest.procedure.estimators import is_all_sklearn, uses_process_generator
from dnest.procedure.preparing import dataset_for, prepare
from dnest.procedure.study import Procedure, Study
from dnest.runtime.run import Workload


@dataclass(frozen=True, eq=False)
class Setup:
    procedure: Procedure
    data: CheckedData
    study: Study
    layout: Layout
    context: Context
    work: Workload

    @classmethod
    def of(cls, procedure: Procedure, data: CheckedData, source: SharedParquet | None) -> "Setup":
        study = prepare(procedure, data)
        estimators = [template.estimator for template in study.candidates.templates]
        exclusive = any(map(uses_process_generator, estimators))
        environment = Environment(sklearn.get_config(), exclusive)
        trusted = all(map(is_all_sklearn, estimators))
        return cls(
            procedure,
            data,
            study,
            lay_out(study, data.dataset.X),
            Context(environment, study.metrics, study.pooling, study.classes, study.adjusting),
            Workload(dataset_for(study, data), environment, estimators, trusted, source),
        )

    def store(self, folder: Path | None) -> AbstractContextManager[Any]:
        """The folder, claimed for this work; or None."""
        if folder is None:
            return nullcontext()
        from dnest.runtime.store.folder import opened
        from dnest.runtime.store.identity import identify

        work = self.work
        identity = identify(self.study, work.dataset, self.layout, work.environment.config)
        return opened(folder, identity, saving.FILES)
