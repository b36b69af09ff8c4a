"""Nested cross-validation as an explicit, audited Dask graph."""

from dnest.api.cluster import cluster
from dnest.api.comparing import compare
from dnest.api.nested_cv import NestedCV
from dnest.api.plan import Plan
from dnest.api.presets import preset
from dnest.api.result import Result, load
from dnest.data.shared import SharedParquet
from dnest.errors import (
    DnestError,
    DnestWarning,
    FitError,
    InputError,
    LeakageError,
    StoreError,
    WorkerError,
)
from dnest.models.encoder import TableEncoder
from dnest.models.linear import RelativeElasticNet, RelativeLogistic, RelativePoisson
from dnest.models.svm import RelativeSVC, RelativeSVR
from dnest.procedure.metrics.per_row import Loss
from dnest.procedure.rules import Best, InnerScores, OneSE
from dnest.sweeps.interface import Declined, StepSweep, Sweep, Swept
from dnest.sweeps.registry import register_sweep

__version__ = "0.1.0"

__all__ = [
    "Best",
    "Declined",
    "DnestError",
    "DnestWarning",
    "FitError",
    "InnerScores",
    "InputError",
    "LeakageError",
    "Loss",
    "NestedCV",
    "OneSE",
    "Plan",
    "RelativeElasticNet",
    "RelativeLogistic",
    "RelativePoisson",
    "RelativeSVC",
    "RelativeSVR",
    "Result",
    "SharedParquet",
    "StepSweep",
    "StoreError",
    "Sweep",
    "Swept",
    "TableEncoder",
    "WorkerError",
    "cluster",
    "compare",
    "load",
    "preset",
    "register_sweep",
]
