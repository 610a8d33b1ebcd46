"""Pickles calls and their results, so that what comes back is what the caller would have got.

cloudpickle sends a class of the script or notebook as a copy. A result names such a class instead
of copying it back, so `isinstance` and `except` work on it, even in a later run of the script.
"""

from __future__ import annotations

import io
import marshal
import pickle
import traceback
import types
from typing import Any

import cloudpickle

from ._errors import FarmError, RemoteTraceback
from ._libraries import reduce_for_call
from ._store import Piece

# The classes that went to a job as copies, by name.
Classes = dict[str, type]

PROTOCOL = 5
# The last version of marshal whose bytes do not depend on which objects are shared.
PLAIN_MARSHAL = 2


def dump_part(part: object, prefix: str) -> tuple[list[Piece], Classes]:
    """Pickles a function or its arguments. The names of their classes start with `prefix`."""
    pieces = _Pieces()
    pickler = _CallPickler(pieces, PROTOCOL)
    pickler.prefix, pickler.classes = prefix, {}
    # The pickler has filled the dict by the time that it gets there.
    pickler.dump((part, pickler.classes))
    return pieces, pickler.classes


def load_part(pieces: list[Piece]) -> tuple[Any, Classes]:
    """Takes the one piece that a stored part is read as, so that its memory is freed."""
    loaded: tuple[Any, Classes] = pickle.loads(pieces.pop())
    return loaded


class _Pieces(list[Piece]):
    """pickle writes a large array or text by itself, which makes a piece that calls can share."""

    def write(self, content: Any) -> None:
        self.append(pickle.PickleBuffer(content).raw())


class _CallPickler(cloudpickle.Pickler):  # type: ignore[misc]
    prefix: str
    classes: Classes

    def reducer_override(self, obj: object) -> Any:
        if isinstance(obj, BaseException):
            return _reduce_exception(obj)
        if isinstance(obj, types.CodeType):
            # cloudpickle may drop the name of the file, which a traceback needs.
            return marshal.loads, (marshal.dumps(obj, PLAIN_MARSHAL),)
        reduced = reduce_for_call(obj) or super().reducer_override(obj)
        if isinstance(obj, type) and reduced is not NotImplemented:
            name = f"{self.prefix}.{obj.__qualname__}"
            while name in self.classes:
                name += "'"
            self.classes[name] = obj
        return reduced


def dump_value(value: object, classes: Classes) -> bytes:
    file = io.BytesIO()
    pickler = _ResultPickler(file, PROTOCOL)
    pickler.names = {id(cls): name for name, cls in classes.items()}
    pickler.dump(value)
    return file.getvalue()


def load_value(result: Piece, classes: Classes) -> Any:
    unpickler = _ResultUnpickler(io.BytesIO(result))
    unpickler.classes = classes
    return unpickler.load()


def dump_error(error: BaseException, classes: Classes, where: str) -> bytes:
    """The traceback is kept apart, as text, so that it arrives even if the exception cannot."""
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    try:
        pickled = dump_value(error, classes)
    except Exception as obstacle:
        pickled = dump_value(_stand_in(text, obstacle), {})
    return pickle.dumps((f"in {where}\n{text.rstrip()}", pickled), PROTOCOL)


def load_error(result: Piece, classes: Classes) -> BaseException:
    text, pickled = pickle.loads(result)
    try:
        error: BaseException = load_value(pickled, classes)
    except Exception as obstacle:
        error = _stand_in(text, obstacle)
    error.__cause__ = RemoteTraceback(text)
    return error


def _stand_in(text: str, obstacle: Exception) -> FarmError:
    last_line = text.rstrip().rpartition("\n")[2]
    return FarmError(f"the call raised `{last_line}`, which does not survive pickling: {obstacle}")


class _ResultPickler(cloudpickle.Pickler):  # type: ignore[misc]
    names: dict[int, str]

    def reducer_override(self, obj: object) -> Any:
        if isinstance(obj, BaseException):
            return _reduce_exception(obj)
        if id(obj) in self.names:
            return callers_class, (self.names[id(obj)],)
        return super().reducer_override(obj)


class _ResultUnpickler(pickle.Unpickler):
    classes: Classes

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.classes.__getitem__ if found is callers_class else found


# Stored results name the next two functions, so they must keep their names and this module.


def callers_class(name: str) -> type:
    """Marks the place of a class in a result, which `load_value` fills."""
    raise pickle.UnpicklingError(f"only the caller has the class {name}")


def rebuild_exception(cls: type[BaseException], args: tuple[object, ...]) -> BaseException:
    builtin = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    error = cls.__new__(cls, *args)
    builtin.__init__(error, *args)  # type: ignore[misc]
    return error


def _reduce_exception(error: BaseException) -> Any:
    """Pickle would call the class with `error.args`, which its own `__init__` may not take."""
    cls = type(error)
    own = [isinstance(it, types.FunctionType) for it in (cls.__reduce__, cls.__reduce_ex__)]
    if any(own) or not isinstance(cls.__init__, types.FunctionType):
        return NotImplemented
    reduced = error.__reduce__()
    return (rebuild_exception, (cls, reduced[1]), *reduced[2:])
