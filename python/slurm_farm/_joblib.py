"""The joblib backend. Only `joblib_backend` imports this, since joblib is optional."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager
from typing import Any

import joblib

# joblib hands out two tasks for each worker, and one more for each result. A result takes a second
# to come back, and how many slots the jobs have is not known here.
TASKS_AHEAD = 10_000


class _Backend(joblib.ParallelBackendBase):  # type: ignore[misc]
    """Each task is one call. Batches that followed the runtimes would differ in the next run."""

    default_n_jobs = -1
    supports_retrieve_callback = True

    def __init__(self, executor: Executor, jobs: int) -> None:
        super().__init__(nesting_level=0)
        self._executor, self._jobs = executor, jobs
        self._unfinished: set[Future[Any]] = set()

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        if n_jobs == 0:
            raise ValueError("n_jobs == 0 in Parallel has no meaning")
        # With 1, joblib would run the tasks in the driver.
        return max(self._jobs, 2) if n_jobs is None or n_jobs < 0 else n_jobs

    def configure(self, n_jobs: int = 1, parallel: Any = None, **options: Any) -> int:
        if n_jobs < 0 and str(parallel.pre_dispatch).replace(" ", "") == "2*n_jobs":
            parallel.pre_dispatch = TASKS_AHEAD
        return self.effective_n_jobs(n_jobs)

    def submit(
        self, func: Callable[[], Any], callback: Callable[[Future[Any]], None] | None = None
    ) -> Future[Any]:
        future = self._executor.submit(func)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        if callback is not None:
            future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        for future in list(self._unfinished):
            future.cancel()


def running_on(executor: Executor, jobs: int) -> AbstractContextManager[Any]:
    context: AbstractContextManager[Any] = joblib.parallel_config(_Backend(executor, jobs))
    return context
