#!/usr/bin/env python3
"""train.py STEPS: stands in for a training run that outlasts its jobs."""

import json
import signal
import sys
import time
from pathlib import Path

STATE = Path("state.json")
must_stop = False


def stop_soon(*_: object) -> None:
    global must_stop
    must_stop = True


def save(step: int, loss: float) -> None:
    """Writes aside and renames, so that a kill leaves the old state whole."""
    draft = STATE.with_suffix(".tmp")
    draft.write_text(json.dumps([step, loss]))
    time.sleep(6)  # as a large model would
    draft.replace(STATE)


signal.signal(signal.SIGUSR1, stop_soon)
step, loss = json.loads(STATE.read_text()) if STATE.exists() else (0, 1.0)
while step < int(sys.argv[1]) and not must_stop:
    time.sleep(1)
    step, loss = step + 1, loss * 0.97
    with open("progress.txt", "a") as progress:
        print(f"step {step} loss {loss:.4f}", file=progress)
# Also at the finish: if the signal came just now, farm will start this again.
save(step, loss)
sys.exit(step < int(sys.argv[1]))
