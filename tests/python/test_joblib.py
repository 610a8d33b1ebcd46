"""`slurm_farm.joblib_backend`"""

import os
from pathlib import Path

import numpy
import pytest
from joblib import Parallel, delayed
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from support import finish, gate, jobs_that_ran, open_gate, start_python, status, wait_until, write

import slurm_farm

SEARCH = """
import slurm_farm
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

def scores():
    search = GridSearchCV(SVC(), {"C": [0.01, 1, 100], "kernel": ["linear", "rbf"]}, cv=3)
    return list(search.fit(*load_iris(return_X_y=True)).cv_results_["mean_test_score"])

with slurm_farm.joblib_backend("runs", sbatch=["--cpus-per-task=2"]):
    on_farm = scores()
assert on_farm == scores()
"""


def test_a_grid_search_runs_in_one_job_and_only_once(slurm):
    write("search.py", SEARCH)
    for seed in "12":
        finish(start_python("search.py", PYTHONHASHSEED=seed))
        assert (status()["cases"]["succeeded"], len(jobs_that_ran())) == (18, 1)


def test_a_fit_is_stored_without_the_data_or_the_progress_of_the_others():
    search = GridSearchCV(DummyClassifier(), {"random_state": list(range(100))}, cv=2)
    with slurm_farm.joblib_backend("runs", local=True):
        search.fit(numpy.zeros((100, 1000))[:, :-1], [0, 1] * 50)
    assert sum(it.stat().st_size for it in Path("runs").rglob("*.calls")) < 200 * 15_000


def test_tasks_are_pushed_ahead_of_their_results():
    with slurm_farm.joblib_backend("runs", local=True):
        answers = Parallel(return_as="generator")(delayed(gate)("go") for _ in range(50))
        wait_until(lambda: os.path.exists("notes") and status()["cases"]["total"] == 50)
        open_gate("go")
        assert list(answers) == ["go"] * 50


def test_an_exception_ends_the_loop_and_the_backend_serves_the_next():
    with slurm_farm.joblib_backend("runs", local=True):
        with pytest.raises(ValueError, match="invalid literal"):
            Parallel()(delayed(int)(word) for word in ["1", "x", "3"])
        assert os.getpid() not in Parallel(n_jobs=2)(delayed(os.getpid)() for _ in range(5))
