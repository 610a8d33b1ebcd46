"""Reads `farm events`, and gives each event once."""

from __future__ import annotations

import json
import os
import subprocess
from typing import NamedTuple

from ._program import Program


class Event(NamedTuple):
    """A case's end, as in docs/pushing.md#follow-the-results."""

    id: int
    state: str
    exit_code: int | None = None
    signal: int | None = None
    cause: str | None = None


class Events:
    def __init__(self, farm: Program) -> None:
        self._farm = farm
        self._after: list[str] = []
        self._follower: subprocess.Popen[bytes] | None = None
        self._unfinished_line = b""

    def catch_up(self) -> list[Event]:
        """Stops following, and returns all events so far."""
        self.stop()
        return self._parse(self._farm.run("events", *self._after).encode())

    def follow(self) -> None:
        if self._follower is None:
            self._follower = self._farm.start("events", "--follow", *self._after)

    def descriptor(self) -> int | None:
        """What to wait on before `read`, while following."""
        return self._follower.stdout.fileno() if self._follower and self._follower.stdout else None

    def read(self, descriptor: int) -> list[Event] | None:
        """Returns the events that have come, or None if the farm has ended."""
        output = os.read(descriptor, 1 << 20)
        if not output:
            self.stop()
            return None
        lines, _, self._unfinished_line = (self._unfinished_line + output).rpartition(b"\n")
        return self._parse(lines)

    def stop(self) -> None:
        if self._follower is not None:
            with self._follower:
                self._follower.kill()
        self._follower, self._unfinished_line = None, b""

    def _parse(self, lines: bytes) -> list[Event]:
        events = []
        for fields in map(json.loads, lines.splitlines()):
            events.append(Event(*(fields[name] for name in Event._fields)))
            self._after = [f"--after={fields['cursor']}"]
        return events
