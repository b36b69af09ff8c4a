"""Any class labels for XGBoost, whose classifiers take only 0, 1, 2, ... with none missing."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import LabelEncoder
from sklearn.utils.multiclass import check_classification_targets

from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.procedure.estimators.libraries import library_of
from dnest.procedure.estimators.wrappers.base import Wrapper, replace_parts


class LabelEncodedClassifier(ClassifierMixin, Wrapper):
    """Takes the place of an XGBoost classifier whose training labels are not 0, 1, 2, ...

    Parameters
    ----------
    wrapped : XGBClassifier
        It is fitted on each label's position in ``classes_``. Its attributes can be read here.
    """

    def __init__(self, wrapped: Any) -> None:
        self.wrapped = wrapped

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        check_classification_targets(y)
        y = np.asarray(y).ravel()
        encoder = LabelEncoder().fit(y)
        self.classes_ = encoder.classes_
        if held_out := params.get("eval_set"):
            params["eval_set"] = [(X, encoder.transform(np.ravel(y))) for X, y in held_out]
        if _is_multiclass(self.wrapped):  # XGBoost sets this itself only for three or more
            self.wrapped.set_params(num_class=max(len(self.classes_), 2))
        if sample_weight is not None:
            params["sample_weight"] = np.asarray(sample_weight)
            if not params["sample_weight"].any():
                raise InputError("sample_weight is zero in every row; some rows must count.")
        self.wrapped.fit(_with_shape(X), encoder.transform(y), **params)
        return self

    def predict_proba(self, X: Any, **params: Any) -> Array:
        chances = self.wrapped.predict_proba(_with_shape(X), **params)
        return chances if len(self.classes_) > 1 else np.ones_like(chances[:, :1])

    def predict(self, X: Any, output_margin: bool = False, **params: Any) -> Array:
        if output_margin:
            return self.wrapped.predict(_with_shape(X), output_margin=True, **params)
        codes = self.predict_proba(X, **params).argmax(axis=1)
        return self.classes_[codes]

    def __sklearn_tags__(self) -> Any:
        tags = Wrapper.__sklearn_tags__(self)
        tags.classifier_tags.multi_label = False
        return tags


def _with_shape(X: Any) -> Any:
    """XGBoost reads arrays, frames and sparse matrices, but not every array-like."""
    return X if hasattr(X, "shape") else np.asarray(X)


def needs_codes(part: Any) -> bool:
    """Whether it is one of XGBoost's classifiers, or a subclass that leaves `fit` to XGBoost."""
    return isinstance(part, ClassifierMixin) and library_of(getattr(part, "fit", None)) == "xgboost"


def accepting_labels(estimator: Any, y: Any) -> Any:
    """The estimator, with a wrapper round each part that would reject these labels."""
    if np.shape(y)[1:] not in ((), (1,)):
        return estimator  # a column of 0 and 1 for each label
    classes = np.unique(np.asarray(y)).tolist()
    are_codes = classes == list(range(len(classes)))

    def wrapped(part: Any) -> Any:
        if not needs_codes(part):
            return part
        enough = len(classes) >= (3 if _is_multiclass(part) else 2)
        return part if are_codes and enough else LabelEncodedClassifier(part)

    return replace_parts(estimator, wrapped)


def _is_multiclass(model: Any) -> bool:
    return model.objective in ("multi:softprob", "multi:softmax")
