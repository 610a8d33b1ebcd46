"""Digests a function or its arguments, so that a later run of the script recognises its calls.

Pickled bytes will not do. They hold line numbers, a random name for each class, the order of sets,
and which equal strings happen to be one object. This goes where pickle goes, and leaves those out.

A change to any digest makes users' finished calls run again, so a test pins some of them.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import itertools
import marshal
import pickle
import types
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import cloudpickle

from ._libraries import essence_of, is_importable
from ._pickles import PLAIN_MARSHAL
from ._sources import Sources

ATOMS = frozenset([type(None), bool, int, float, complex, str, bytes, type(...)])
# What Python notes in a class about its place in the file, or adds as the class is used.
INCIDENTAL = frozenset(
    [
        "__annotate__",
        "__annotate_func__",
        "__annotations__",
        "__annotations_cache__",
        "__dict__",
        "__doc__",
        "__firstlineno__",
        "__slotnames__",
        "__static_attributes__",
        "__weakref__",
        "_abc_impl",
        "_value2member_map_",
    ]
)


class Fingerprint:
    """Use one for each object, since it remembers what it has seen."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        # Each object is kept alive beside its digest, so that no other gets its id.
        self._seen: dict[int, tuple[bytes, object]] = {}
        self._depth = 0

    def of(self, obj: object) -> bytes:
        if type(obj) in ATOMS:
            return _digest(b"atom", marshal.dumps(obj, PLAIN_MARSHAL))  # type: ignore[arg-type]
        if id(obj) not in self._seen:
            # This stands for the object wherever it contains itself.
            self._seen[id(obj)] = (_digest(b"cycle", b"%d" % self._depth), obj)
            self._depth += 1
            self._seen[id(obj)] = (self._of_compound(obj), obj)
            self._depth -= 1
        return self._seen[id(obj)][0]

    def _of_all(self, kind: str, items: Iterable[Any]) -> bytes:
        items = list(items)
        if ATOMS.issuperset(map(type, items)):
            return _digest(f"{kind} of atoms".encode(), marshal.dumps(items, PLAIN_MARSHAL))
        return _digest(kind.encode(), b"".join([self.of(item) for item in items]))

    def _of_compound(self, obj: Any) -> bytes:
        kind = type(obj)
        if kind in (list, tuple):
            return self._of_all(kind.__name__, obj)
        if kind is dict:
            return self._of_all("dict", [*obj, *obj.values()])
        if isinstance(obj, (set, frozenset)):
            members = sorted([self.of(member) for member in obj])
            return self._of_all("set", [kind, members, getattr(obj, "__dict__", None)])
        if kind in (bytearray, memoryview, pickle.PickleBuffer):
            return _digest(kind.__name__.encode(), _bytes_of(obj))
        if isinstance(obj, types.ModuleType):
            return self._of_module(obj.__name__)
        if isinstance(obj, (type, types.FunctionType)) and is_importable(obj):
            return self._of_name(obj.__module__, obj.__qualname__)
        if isinstance(obj, type):
            return self._of_class(obj)
        if isinstance(obj, types.FunctionType):
            return self._of_function(obj)
        if isinstance(obj, types.CodeType):
            return self._of_code(obj)
        if isinstance(obj, TypeVar):
            return self._of_all("type variable", [obj.__name__])
        return self._of_instance(obj)

    def _of_module(self, module: str) -> bytes:
        return self._of_all("module", [module, self._sources.digest(module, None)])

    def _of_name(self, module: str, name: str) -> bytes:
        source = self._sources.digest(module, name.partition(".")[0])
        return self._of_all("name", [module, name, source])

    def _of_class(self, cls: type) -> bytes:
        members = {name: it for name, it in sorted(vars(cls).items()) if name not in INCIDENTAL}
        return self._of_all("class", [cls.__qualname__, type(cls), cls.__bases__, members])

    def _of_function(self, function: types.FunctionType) -> bytes:
        uses, scope = _uses_of(function.__code__), function.__globals__
        closure = [_contents_of(cell) for cell in function.__closure__ or ()]
        used = {name: scope[name] for name in uses.globals if name in scope}
        # After `import lab.model`, the function has only `lab`, which need not import `model`.
        packages = [
            it.__name__
            for it in itertools.chain(used.values(), *closure)
            if isinstance(it, types.ModuleType)
        ]
        below = [it for name in packages for it in self._sources.submodules(name, uses.attributes)]
        parts = [
            function.__qualname__,
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            function.__dict__,
            closure,
            used,
            [self._of_module(module) for module in uses.modules + below],
        ]
        return self._of_all("function", parts)

    def _of_code(self, code: types.CodeType) -> bytes:
        counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags)
        names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
        handlers = getattr(code, "co_exceptiontable", None)
        return self._of_all("code", [code.co_code, code.co_consts, handlers, counts, names])

    def _of_instance(self, obj: Any) -> bytes:
        if (essence := essence_of(obj)) is not None:
            return self._of_all("essence", [type(obj), essence])
        reducer = cloudpickle.Pickler.dispatch_table.get(type(obj))
        reduced = reducer(obj) if reducer else obj.__reduce_ex__(5)
        if isinstance(reduced, str):
            return self._of_name(getattr(obj, "__module__", None) or "", reduced)
        # The fourth and fifth parts are iterators over the items of a list or a dict.
        items = [list(it or ()) for it in reduced[3:5]]
        return self._of_all("instance", [*reduced[:3], *items])


class _Uses(NamedTuple):
    globals: list[str]
    attributes: list[str]
    modules: list[str]


@functools.lru_cache(maxsize=4096)
def _uses_of(code: types.CodeType) -> _Uses:
    """The names that the code reads and the modules that it imports, in sorted order."""
    names, attributes, modules, module = set(), set(), set(), ""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            names.add(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            attributes.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            modules.add(module := step.argval)
        elif step.opname == "IMPORT_FROM":
            modules.add(f"{module}.{step.argval}")
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            names.update(_uses_of(inner).globals)
            attributes.update(_uses_of(inner).attributes)
            modules.update(_uses_of(inner).modules)
    return _Uses(sorted(names), sorted(attributes), sorted(modules))


def _contents_of(cell: Any) -> list[object]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _bytes_of(buffer: Any) -> bytes | memoryview:
    view = memoryview(buffer)
    return pickle.PickleBuffer(view).raw() if view.contiguous else view.tobytes()


def _digest(kind: bytes, content: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(kind + b"\0")
    digest.update(content)
    return digest.digest()
