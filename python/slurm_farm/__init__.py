"""Runs Python calls inside a few Slurm jobs, with no server. See docs/python.md."""

from ._errors import CallKilled, FarmError
from ._executor import Executor, joblib_backend
from ._program import results

__all__ = ["CallKilled", "Executor", "FarmError", "joblib_backend", "results"]
