"""What a case needs, and the `#FARM` comment that says so."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from datetime import timedelta


@dataclass(frozen=True)
class Request:
    """The keys of docs/requests.md. farm checks their values."""

    cpus: int = 1
    ranks: int | None = None
    mem: int | str | None = None
    gpus: float | None = None
    time: str | timedelta | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.time, (str, timedelta, type(None))):
            raise TypeError(f'time={self.time!r} has no unit; write it like "90s" or "2h"')
        self.comment()

    def over(self, **changes: object) -> Request:
        """This request, with those of the `changes` that are not None."""
        given = {key: value for key, value in changes.items() if value is not None}
        return replace(self, **given)  # type: ignore[arg-type]

    def comment(self) -> str:
        words = (_word(key, value) for key, value in vars(self).items() if value is not None)
        return "#FARM " + " ".join(words)


def _word(key: str, value: object) -> str:
    if isinstance(value, timedelta):
        value = f"{math.ceil(value.total_seconds())}s"
    text = str(value).replace(" ", "")
    if not re.fullmatch(r"[\w.:-]+", text):
        raise ValueError(f'{key}={value!r} is no amount; write cpus=4, mem="12G" or time="2h"')
    return f"{key}={text}"
