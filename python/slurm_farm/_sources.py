"""Digests the code that a call imports from the user's own modules.

A job imports those from their files, so the files count, and not what the driver has in memory.
Installed packages are known by their names alone.
"""

from __future__ import annotations

import ast
import contextlib
import hashlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import NamedTuple

# Code with one of these can reach any definition, without naming it.
REFLECTIVE = frozenset(["getattr", "globals", "vars", "eval", "exec", "__dict__"])
MAIN_GUARD = ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)


class Statement(NamedTuple):
    """A statement at the top level of a module."""

    # The function that it defines, if it does nothing else. It then counts only where that is used.
    defines: str | None
    names: frozenset[str]
    imports: frozenset[str]
    digest: bytes


class Location(NamedTuple):
    """Where a module of the user's is. A package has folders, and may lack a file."""

    file: str | None
    folders: list[str]


NOT_OWN = Location(None, [])


class Sources:
    def __init__(self) -> None:
        self._locations: dict[str, Location] = {}
        self._statements: dict[str, list[Statement]] = {}
        self._digests: dict[tuple[str, str | None], bytes] = {}
        self._stamps: dict[str, tuple[int, int] | None] = {}

    def forget_if_edited(self) -> bool:
        """Returns whether a file has changed since it was read."""
        is_edited = any(_stamp_of(path) != stamp for path, stamp in self._stamps.items())
        if is_edited:
            self._locations, self._statements, self._digests, self._stamps = {}, {}, {}, {}
        return is_edited

    def digest(self, module: str, name: str | None) -> bytes:
        """Digests all that `name` in the module may use. None stands for all of its names."""
        if (module, name) not in self._digests:
            self._digests[module, name] = self._digest_anew(module, name)
        return self._digests[module, name]

    def submodules(self, module: str, names: Sequence[str]) -> Iterator[str]:
        """The user's own modules that a chain of these attributes leads to from `module`."""
        if self._locate(module).folders:
            for child in (f"{module}.{name}" for name in names):
                if self._locate(child) != NOT_OWN:
                    yield child
                    yield from self.submodules(child, names)

    def _digest_anew(self, module: str, name: str | None) -> bytes:
        names, modules = {name or ""}, set(_with_parents(module))
        while True:
            takes_all = name is None or not REFLECTIVE.isdisjoint(names)
            used = [
                statement
                for other in sorted(modules)
                for statement in self._of(other)
                if takes_all or statement.defines is None or statement.defines in names
            ]
            more_names = names.union(*(it.names for it in used))
            more_modules = modules.union(*(it.imports for it in used))
            if (more_names, more_modules) == (names, modules):
                return hashlib.sha256(b"".join(it.digest for it in used)).digest()
            names, modules = more_names, more_modules

    def _of(self, module: str) -> list[Statement]:
        if module not in self._statements:
            (file, folders), statements = self._locate(module), []
            if file:
                self._stamps[file] = _stamp_of(file)
                package = module if folders else module.rpartition(".")[0]
                with contextlib.suppress(OSError):
                    statements = _parse(Path(file).read_bytes(), package)
            self._statements[module] = statements
        return self._statements[module]

    def _locate(self, module: str) -> Location:
        if module not in self._locations:
            self._locations[module] = _location_of(self._spec_of(module))
        return self._locations[module]

    def _spec_of(self, module: str) -> ModuleSpec | None:
        """Finds a module, and imports nothing."""
        parent, _, name = module.rpartition(".")
        if not module or module == "__main__":
            return None
        if module in sys.modules:
            return getattr(sys.modules[module], "__spec__", None)
        if not parent:
            return importlib.util.find_spec(module)
        # Given the whole name, this would expect the parent to have been imported.
        return PathFinder.find_spec(name, self._locate(parent).folders)


def _location_of(spec: ModuleSpec | None) -> Location:
    if spec is None:
        return NOT_OWN
    file = spec.origin if spec.has_location else None
    path = Path(file or "")
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    if is_installed or path.is_relative_to(sysconfig.get_path("stdlib")):
        return NOT_OWN
    return Location(file, list(spec.submodule_search_locations or []))


def _parse(source: bytes, package: str) -> list[Statement]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # A compiled extension counts as a whole.
        return [Statement(None, frozenset(), frozenset(), hashlib.sha256(source).digest())]
    return [
        _statement(node, package)
        for node in tree.body
        if not (isinstance(node, ast.If) and ast.dump(node.test) == MAIN_GUARD and not node.orelse)
    ]


def _statement(top: ast.stmt, package: str) -> Statement:
    names: set[str] = set()
    imports: set[str] = set()
    for node in ast.walk(top):
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Attribute):
            names.add(node.attr)
        elif isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.update(alias.name for alias in node.names)
            with contextlib.suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                imports.update(f"{base}.{alias.name}" for alias in node.names)
    # A decorator may put a function in a registry, as a base class may a class.
    defines = top.name if isinstance(top, ast.FunctionDef) and not top.decorator_list else None
    modules = frozenset(it for module in imports for it in _with_parents(module))
    digest = hashlib.sha256(ast.dump(top).encode()).digest()
    return Statement(defines, frozenset(names), modules, digest)


def _with_parents(module: str) -> Iterator[str]:
    while module:
        yield module
        module = module.rpartition(".")[0]


def _stamp_of(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
