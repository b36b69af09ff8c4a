"""Pickling for other processes, with an error that says what to do when it fails."""

import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle

from dnest.errors import WorkerError
from dnest.runtime.store.frames import unpickle


class Unshippable(WorkerError):
    """A task or its result does not survive pickling."""


def pack(thing: Any) -> bytes:
    packed: bytes = shipping(cloudpickle.dumps, thing)
    return packed


def unpack(packed: bytes) -> Any:
    return shipping(pickle.loads, packed)


def unpack_result(packed: bytes) -> Any:
    """For the driver, whose own classes must not be replaced by the copies that come back."""
    return shipping(unpickle, packed)


def shipping(convert: Callable[[Any], Any], thing: Any) -> Any:
    try:
        return convert(thing)
    except (MemoryError, OSError, WorkerError):
        raise
    except ImportError as error:
        raise Unshippable(
            f"A worker lacks a module that the study needs ({error}). Install it there, or define "
            "what it holds in the script itself."
        ) from None
    except Exception as error:
        raise Unshippable(
            f"The estimator, scorer or data cannot be sent to the workers ({error!r}). "
            'Make it picklable, or use scheduler="threads".'
        ) from None
