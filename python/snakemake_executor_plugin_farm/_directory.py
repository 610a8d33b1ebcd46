"""Chooses the farm of a Snakemake run, and makes it ready."""

import fcntl
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from slurm_farm._errors import FarmError
from slurm_farm._farm import OpenFarm

FIRST_FARM = Path(".snakemake/farm")
USERS_FILES = ("job_script.sh", "farm.toml")


def claim_farm(jobs: int, sbatch: str, variables: Mapping[str, str]) -> tuple[OpenFarm, BinaryIO]:
    """Returns the first farm that is free, emptied, and a file that holds it until closed.

    Several Snakemakes can share a working directory if they make different files.
    """
    directory, number = FIRST_FARM, 1
    while True:
        if claim := _lock(directory):
            farm = OpenFarm(directory, jobs, sbatch, variables=variables)
            if directory != FIRST_FARM:
                _copy_users_files(directory)
            farm.init()
            farm.configure()
            if _clear(farm):
                return farm, claim
            claim.close()
        number += 1
        directory = FIRST_FARM.with_name(f"farm-{number}")


def _lock(directory: Path) -> BinaryIO | None:
    """Returns None if a live Snakemake uses the directory."""
    directory.mkdir(parents=True, exist_ok=True)
    claim = (directory / "snakemake.lock").open("ab")
    try:
        fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        claim.close()
        return None
    except OSError:
        pass  # This file system has no locks.
    return claim


def _copy_users_files(directory: Path) -> None:
    for name in USERS_FILES:
        (directory / name).unlink(missing_ok=True)
        if (FIRST_FARM / name).exists():
            shutil.copy(FIRST_FARM / name, directory)


def _clear(farm: OpenFarm) -> bool:
    """Returns False for a farm that has had jobs, if there is no Slurm here to ask about them."""
    try:
        # The rules of a Snakemake that has died would write the same files as ours.
        farm.run("kill")
        farm.run("clean", "--yes")
    except FarmError:
        if farm.is_local and farm.status()["live"] is None:
            return False
        raise
    return True
