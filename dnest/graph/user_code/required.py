"""Calls whose failure ends the run, because no fold may be dropped."""

import pickle
from collections.abc import Callable
from typing import Any

from dnest.errors import FitError
from dnest.graph.nodes.node_results import Context
from dnest.graph.user_code.environment import Failure, Outcome


def must_succeed(what: str, context: Context, function: Callable[..., Any], *args: Any) -> Outcome:
    outcome = context.environment.call(function, *args)
    if outcome.error is None:
        return outcome
    failure = Failure.of(outcome.error)
    refusal = FitError(f"{what} failed. {failure.error}")
    if _survives_pickling(outcome.error):
        raise refusal from outcome.error
    refusal.add_note(failure.trace)
    raise refusal


def _survives_pickling(error: BaseException) -> bool:
    """A cluster sends an error with its causes, and loses its type if any of them does not."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return False
    return True
