"""Keeps a look at files from slowing down a loop that asks for it at every turn."""

from __future__ import annotations

import time
from collections.abc import Callable


class Sparing:
    """Does `look` when called, unless that would take more than a tenth of the time."""

    def __init__(self, look: Callable[[], None]) -> None:
        self._look = look
        self._due_at = 0.0

    def __call__(self) -> None:
        began = time.monotonic()
        if began >= self._due_at:
            self._look()
            self._due_at = began + min(10 * (time.monotonic() - began), 2.0)
