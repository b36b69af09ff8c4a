"""The final model's output for new rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.features import features_of
from dnest.errors import DnestError, InputError
from dnest.procedure.estimators.wrappers.row_params import bind
from dnest.results.tables import named_columns


def ready_model(model: Any, X: Any, per_row: Mapping[str, Any]) -> Any:
    """The final model, with the values that its steps take beside X."""
    if model is None:
        raise InputError("The run has no final model. Run it again with final=True.")
    return bind(model, per_row, X) if per_row else model


@contextmanager
def refusing_unfit_rows() -> Iterator[None]:
    try:
        yield
    except DnestError:
        raise
    except (ValueError, TypeError, KeyError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The model cannot take the new rows: {cause}") from error


def predict(model: Any, X: Any) -> pd.DataFrame:
    with refusing_unfit_rows():
        predicted = np.asarray(model.predict(X))
        flat = predicted[:, 0] if predicted.shape[1:] == (1,) else predicted
        columns = named_columns("prediction", flat, None)
        if flat.ndim == 1 and hasattr(model, "predict_proba"):
            columns |= named_columns(
                "proba", model.predict_proba(X), getattr(model, "classes_", None)
            )
    return pd.DataFrame(columns, index=features_of(X).index)
