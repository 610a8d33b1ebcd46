"""Writes and reads the line of a call's case:

    /env/farm call /env/python call=5fd1c0aa:2210:8c1e…-1 function=train rate=0.1 version=v3fa9c1

`call` has the file and offset of the stored call, and its key. The rest is for people to read, and
for `farm results` to make columns of.
"""

from __future__ import annotations

import inspect
import numbers
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ._program import program_path
from ._store import Address

CALL = re.compile(r"(?:^| )call=([0-9a-f]+):(\d+):([0-9a-f]+-\d+)(?: |$)")
MOST_ARGUMENTS_SHOWN = 12


class Signature(NamedTuple):
    name: str
    positional: list[str]

    @classmethod
    def of(cls, function: Callable[..., object]) -> Signature:
        named = getattr(function, "func", function)  # The function inside a partial.
        name = str(getattr(named, "__name__", type(named).__name__))
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        return cls(name, [it.name for it in parameters if it.kind < it.VAR_POSITIONAL])

    def label(self, args: Sequence[object], kwargs: Mapping[str, object]) -> str:
        """Shows only numbers, since others can read the line and text may be a secret."""
        names = self.positional + [f"arg{it + 1}" for it in range(len(self.positional), len(args))]
        arguments = [*zip(names, args), *kwargs.items()]
        shown = [(name, it) for name, it in arguments if is_short_number(it) and name != "call"]
        words = [("function", self.name), *shown[:MOST_ARGUMENTS_SHOWN]]
        return " ".join(f"{_plain(name)}={_plain(str(value))}" for name, value in words)


def is_short_number(value: object) -> bool:
    try:
        if isinstance(value, numbers.Integral):
            return abs(int(value)) < 1 << 64
        return isinstance(value, numbers.Real) and isinstance(float(value), float)
    except (TypeError, ValueError, OverflowError):
        return False  # As for numpy's timedelta64, which claims to be a whole number.


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+/-]", "", text)[:60]


def line_of(address: Address, key: str, label: str) -> str:
    start = shlex.join([program_path(), "call", sys.executable])
    return f"{start} call={address.file}:{address.offset}:{key} {label}"


def parse(line: str) -> tuple[Address, str] | None:
    """Returns a call's address and key, or None for any other line."""
    found = CALL.search(line)
    return (Address(found[1], int(found[2])), found[3]) if found else None
