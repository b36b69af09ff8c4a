"""What dnest knows about estimators: their parts, and which shortcuts are safe with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from dnest.procedure.estimators.estimator_types import tags_of
from dnest.procedure.estimators.libraries import class_name, package_of

# These read X as numbers, whatever its columns are called, and with their copy setting on they
# leave their inputs as they were.
_NUMERIC = frozenset(
    """
    Ridge RidgeClassifier KernelRidge Lasso ElasticNet LinearRegression LogisticRegression
    PoissonRegressor GammaRegressor TweedieRegressor SVC SVR LinearSVC LinearSVR GaussianNB
    KNeighborsClassifier KNeighborsRegressor DecisionTreeClassifier DecisionTreeRegressor
    RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor
    StandardScaler MinMaxScaler MaxAbsScaler RobustScaler Normalizer PolynomialFeatures
    VarianceThreshold SelectKBest SelectPercentile PCA TruncatedSVD PLSRegression
    RelativeElasticNet RelativeLogistic RelativePoisson RelativeSVC RelativeSVR
    RelativeTweedie RelativeForestRegressor
    """.split()  # noqa: SIM905
)
_READ_ONLY = _NUMERIC | frozenset(
    """
    TableEncoder RelativeBoostingRegressor
    Pipeline ColumnTransformer FeatureUnion SimpleImputer OneHotEncoder OrdinalEncoder
    GradientBoostingClassifier GradientBoostingRegressor DummyClassifier DummyRegressor
    HistGradientBoostingClassifier HistGradientBoostingRegressor
    """.split()  # noqa: SIM905
)
_UNSUPERVISED = frozenset(
    """
    StandardScaler MinMaxScaler MaxAbsScaler RobustScaler Normalizer PolynomialFeatures Binarizer
    QuantileTransformer PowerTransformer SplineTransformer KBinsDiscretizer FunctionTransformer
    VarianceThreshold PCA TruncatedSVD KernelPCA FastICA NMF FactorAnalysis Nystroem RBFSampler
    SimpleImputer KNNImputer IterativeImputer OneHotEncoder OrdinalEncoder TableEncoder
    CountVectorizer TfidfVectorizer Pipeline ColumnTransformer FeatureUnion
    """.split()  # noqa: SIM905
)


def _known_name(thing: Any) -> str | None:
    """The name of a class of scikit-learn's, or of dnest's own."""
    package, _, name = class_name(thing).partition(".")
    return name if package in ("sklearn", "dnest") else None


def is_estimator(thing: Any) -> bool:
    return hasattr(thing, "get_params") and not isinstance(thing, type)


def is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step in ("passthrough", "drop"))


def children(estimator: Any) -> dict[str, Any]:
    """The estimators directly inside it, by the names of their parameters."""
    return {k: v for k, v in estimator.get_params().items() if "__" not in k and is_estimator(v)}


def parts(estimator: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The estimator and all those inside it, each with the prefix of its parameters."""
    yield prefix, estimator
    if not isinstance(estimator, FrozenEstimator):
        for name, value in children(estimator).items():
            yield from parts(value, f"{prefix}{name}__")


def steps(estimator: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The steps of nested pipelines, subclasses included, in order and with their prefixes."""
    if not isinstance(estimator, Pipeline):
        yield prefix, estimator
        return
    for name, step in estimator.steps:
        if not is_skipped(step):
            yield from steps(step, f"{prefix}{name}__")


def last_step(estimator: Any) -> Any:
    return list(steps(estimator))[-1][1]


def first_step(estimator: Any) -> Any:
    return next((step for _, step in steps(estimator)), None)


def takes_genotypes(estimator: Any) -> bool:
    """Whether it reads `Genotypes` from disk. Any other estimator gets them in memory."""
    return getattr(first_step(estimator), "takes_genotypes", False) is True


def preset_encoder(estimator: Any) -> Any:
    """The encoder of a preset, which is its first step or inside a polygenic model; or None."""
    first = first_step(estimator)
    if class_name(first).startswith("dnest."):
        first = getattr(first, "encoder", first)
    return first if class_name(first) == "dnest.TableEncoder" and first.task else None


def chain_of(estimator: Any) -> str:
    """The classes of its steps, as in "StandardScaler → Ridge"."""
    return " → ".join(type(step).__name__ for _, step in steps(estimator))


def takes_pairwise(estimator: Any) -> bool:
    """Whether X is a kernel or distance matrix between rows."""
    return (tags := tags_of(first_step(estimator))) is not None and bool(tags.input_tags.pairwise)


def is_known_read_only(estimator: Any) -> bool:
    """Whether fitting and predicting are known not to write into X, y or the weights."""
    return all(
        _known_name(part) in _READ_ONLY
        and getattr(part, "copy", True)
        and getattr(part, "copy_X", True)
        and not runs_foreign_function(part)
        for _, part in parts(estimator)
    )


@contextmanager
def without_second_copy(estimator: Any) -> Iterator[None]:
    """Turn `copy_X` off while fitting a linear model whose scaler has just copied X."""
    *before, last = (step for _, step in steps(estimator))
    scaled = before and _known_name(before[-1]) == "StandardScaler" and before[-1].copy is True
    linear = _known_name(last) in ("Ridge", "RidgeClassifier", "Lasso", "ElasticNet")
    spare = scaled and linear and last.copy_X is True and is_known_read_only(estimator)
    if spare:
        last.copy_X = False
    yield
    if spare:
        last.copy_X = True


def runs_foreign_function(estimator: Any) -> bool:
    """Whether a parameter is a function from outside scikit-learn, which might do anything."""
    return any(
        callable(value)
        and not isinstance(value, type)
        and not is_estimator(value)
        and package_of(value.func if type(value) is partial else value) != "sklearn"
        for value in estimator.get_params(deep=False).values()
    )


def ignores_column_names(estimator: Any) -> bool:
    if type(estimator) is Pipeline:
        return all(is_skipped(step) or ignores_column_names(step) for _, step in estimator.steps)
    return _known_name(estimator) in _NUMERIC


def makes_sparse(transformer: Any) -> bool:
    return any(
        getattr(part, "sparse_output", None) is True
        or getattr(part, "encode", None) == "onehot"
        or _known_name(part)
        in ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer", "DictVectorizer")
        for _, part in parts(transformer)
    )


def ignores_y(transformer: Any) -> bool:
    # A preset's encoder looks at y to choose the form of some columns.
    return all(
        _known_name(part) in _UNSUPERVISED and preset_encoder(part) is None
        for _, part in parts(transformer)
    )


def is_known_thread_safe(estimator: Any) -> bool:
    """Whether all its code is from libraries that are safe in threads and do not crash."""
    return all(
        class_name(part).startswith(("sklearn.", "dnest.", "xgboost.", "lightgbm."))
        and not runs_foreign_function(part)
        for _, part in parts(estimator)
    )


def uses_process_generator(estimator: Any) -> bool:
    """liblinear and libsvm keep one random generator for the process, which threads would share."""
    return any(
        _known_name(part) in ("LinearSVC", "LinearSVR")
        or getattr(part, "solver", None) == "liblinear"
        or getattr(part, "probability", None) is True
        for _, part in parts(estimator)
    )
