"""The public names. `lazy_loader` reads this file, and imports each when it is first used."""

from .api.cluster import cluster as cluster
from .api.comparing import compare as compare
from .api.nested_cv import NestedCV as NestedCV
from .api.permutation import PermutationTest as PermutationTest
from .api.permutation import permutation_test as permutation_test
from .api.plan import Plan as Plan
from .api.presets import preset as preset
from .api.presets import preset_simplicity as preset_simplicity
from .api.reading import read_table as read_table
from .api.result import Result as Result
from .api.result import load as load
from .api.validation import Validation as Validation
from .data.shared import SharedParquet as SharedParquet
from .errors import DnestError as DnestError
from .errors import DnestWarning as DnestWarning
from .errors import FitError as FitError
from .errors import InputError as InputError
from .errors import LeakageError as LeakageError
from .errors import StoreError as StoreError
from .errors import WorkerError as WorkerError
from .models.adjusted import AdjustedClassifier as AdjustedClassifier
from .models.encoder import TableEncoder as TableEncoder
from .models.linear import RelativeElasticNet as RelativeElasticNet
from .models.linear import RelativeLogistic as RelativeLogistic
from .models.linear import RelativePoisson as RelativePoisson
from .models.svm import RelativeSVC as RelativeSVC
from .models.svm import RelativeSVR as RelativeSVR
from .models.trees import RelativeBoostingRegressor as RelativeBoostingRegressor
from .models.trees import RelativeForestRegressor as RelativeForestRegressor
from .procedure.estimators.wrappers.labels import LabelEncodedClassifier as LabelEncodedClassifier
from .procedure.estimators.wrappers.row_params import RowParamsEstimator as RowParamsEstimator
from .procedure.metrics.costs import Costs as Costs
from .procedure.metrics.per_row import Loss as Loss
from .procedure.rules import Best as Best
from .procedure.rules import InnerScores as InnerScores
from .procedure.rules import OneSE as OneSE
from .procedure.searches.bayes_search import BayesSearch as BayesSearch
from .procedure.searches.grid_and_random import RandomSearch as RandomSearch
from .procedure.searches.halving_search import HalvingSearch as HalvingSearch
from .sweeps.interface import Declined as Declined
from .sweeps.interface import StepSweep as StepSweep
from .sweeps.interface import Sweep as Sweep
from .sweeps.interface import Swept as Swept
from .sweeps.registry import register_sweep as register_sweep

__version__: str
