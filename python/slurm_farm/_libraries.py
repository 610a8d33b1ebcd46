"""The objects of common libraries whose own pickles are unfit to send a call or to recognise it."""

from __future__ import annotations

import copyreg
import ctypes
import functools
import sys
from typing import Any

# scikit-learn gives each fit one of these to report its progress, with the time and a random id.
SKLEARN_PROGRESS = ("sklearn.callback._callback_context", "CallbackContext")
# The pickle of a tensor's storage has its address in memory.
TORCH_STORAGE = ("torch.storage", "TypedStorage")
# The pickle of a function with `lru_cache` is its name, even if only the script has that.
CACHED_FUNCTION = ("functools", "_lru_cache_wrapper")


def _kind(obj: object) -> tuple[str, str]:
    return type(obj).__module__, type(obj).__name__


def is_importable(obj: Any) -> bool:
    """Whether pickle sends only its name."""
    found: object = sys.modules.get(obj.__module__)
    for name in getattr(obj, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return obj.__module__ == "builtins" or (found is obj and obj.__module__ != "__main__")


def essence_of(obj: Any) -> list[object] | None:
    """What to digest in place of the object, or None if that is its pickled state."""
    if _kind(obj) == SKLEARN_PROGRESS:
        return []
    if _kind(obj) == TORCH_STORAGE:
        storage = obj._untyped_storage.cpu()
        return [str(obj.dtype), ctypes.string_at(storage.data_ptr(), storage.nbytes())]
    if _kind(obj) == CACHED_FUNCTION and not is_importable(obj):
        return [obj.__wrapped__]
    return None


def reduce_for_call(obj: Any) -> Any:
    """What to pickle in place of the object, as from `__reduce__`, or None for the usual."""
    if _kind(obj) == CACHED_FUNCTION and not is_importable(obj):
        return add_cache, (obj.__wrapped__, obj.cache_parameters())
    # Each fit of a search would carry the progress of all the others, which only a callback reads.
    if _kind(obj) == SKLEARN_PROGRESS and getattr(obj, "_callbacks", None) == []:
        new = copyreg.__newobj__  # type: ignore[attr-defined]
        return new, (type(obj),), {**vars(obj), "_children_map": {}}
    return None


def add_cache(function: Any, parameters: dict[str, Any]) -> Any:
    """Stored calls name this function, so it must keep its name and module."""
    return functools.lru_cache(**parameters)(function)
