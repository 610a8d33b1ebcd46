"""`snakemake --executor farm`: runs rules inside a few Slurm jobs. See docs/snakemake.md.

Snakemake finds this module by its name, and reads the types of the settings as they stand.
"""

import asyncio
import shlex
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.settings import CommonSettings, ExecutorSettingsBase

from slurm_farm._driver import Case, Driver
from slurm_farm._errors import RAISED, FarmError
from slurm_farm._events import Event
from slurm_farm._request import Request

from ._directory import claim_farm
from ._failure import explain
from ._quoting import split_arguments
from ._resources import request_of

__all__ = ["Executor", "ExecutorSettings", "common_settings"]

# The seconds between looks at the rules that have ended. A look asks nothing of Slurm.
LOOK_PAUSE = 0.1


@dataclass
class ExecutorSettings(ExecutorSettingsBase):  # type: ignore[misc]
    jobs: int = field(
        default=1,
        metadata={"help": "How many Slurm jobs run the rules at a time.", "metavar": "N"},
    )
    sbatch: str = field(
        default="",
        metadata={
            "help": "sbatch's arguments for each job: --farm-sbatch='--time=3:00:00 -c 16'.",
            "metavar": "ARGS",
        },
    )


common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=False,
    # farm brings the environment in a file that only the user can read. A case's line is public.
    pass_envvar_declarations_to_cmd=False,
    auto_deploy_default_storage_provider=False,
)


class _RuleCase(Case):
    def __init__(self, command: str, request: Request) -> None:
        super().__init__(command, request)
        self.outcome: Event | Exception | None = None

    def end(self, event: Event) -> None:
        self.outcome = event

    def lose(self, error: Exception) -> None:
        self.outcome = error


class Executor(RemoteExecutor):  # type: ignore[misc]
    def __post_init__(self) -> None:
        if self.workflow.remote_execution_settings.immediate_submit:
            raise WorkflowError("farm needs Snakemake to stay; leave out --immediate-submit")
        settings = self.workflow.executor_settings or ExecutorSettings()
        try:
            self._farm, self._claim = claim_farm(settings.jobs, settings.sbatch, self.envvars())
        except (FarmError, OSError, ValueError) as error:
            raise WorkflowError(f"farm: {error}") from None
        self._driver = Driver(self._farm)
        self._driver.start()
        self.logger.info(f"Follow the rules with {self._farm.to_type('status')}.")

    def get_job_exec_prefix(self, job: Any) -> str:
        return f"cd {shlex.quote(str(self.workflow.workdir_init))}"

    def get_python_executable(self) -> str:
        return shlex.quote(super().get_python_executable())

    def format_job_exec(self, job: Any) -> str:
        """Quotes the arguments anew, since bash would misread Snakemake's quoting."""
        start = f"{self.get_python_executable()} -m snakemake "
        before, _, arguments = super().format_job_exec(job).partition(start)
        try:
            return f"{before}{start}{shlex.join(split_arguments(arguments))}"
        except ValueError as error:
            raise WorkflowError(f"farm cannot pass an argument to {job.name}: {error}") from None

    def additional_general_args(self) -> str:
        # The Snakemake in the case must not retry, as each attempt needs a request of its own.
        # Only the retries of preemptible rules override a rule's `retries:`.
        return "--quiet progress rules host --preemptible-rules --preemptible-retries 0"

    def get_job_args(self, job: Any) -> str:
        # "all" would be all that the job has, and the rule has only a part of that.
        cores = f" --cores {job.threads}" if self.cores == "all" else ""
        return f"{super().get_job_args(job)}{cores}"

    def run_job(self, job: Any) -> None:
        script = shlex.quote(self.format_job_exec(job))
        script = script.replace("\n", r"'$'\n''").replace("\r", r"'$'\r''")
        # The name comes first, where `farm status` shows it. Snakemake exits 1 for a failed rule.
        name = "".join(it for it in job.name if it.isalnum() or it == "_")
        command = f": rule={name}; (eval {script}); code=$?; exit $((code == 1 ? {RAISED} : code))"
        try:
            case = _RuleCase(command, request_of(job))
        except (TypeError, ValueError) as error:
            raise WorkflowError(f"farm cannot read the resources of {job.name}: {error}") from None
        self.report_job_submission(SubmittedJobInfo(job, aux={"case": case}))
        self._driver.add(case)

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        for info in active_jobs:
            outcome = info.aux["case"].outcome
            if outcome is None:
                yield info
            elif isinstance(outcome, Exception):
                self._report_failure(info, f"farm: {outcome}\n")
            elif outcome.state == "succeeded":
                self.report_job_success(info)
            else:
                self._report_failure(info, explain(self._farm, outcome, info.job.log))

    def _report_failure(self, info: Any, message: str) -> None:
        if info.job.is_group():  # Snakemake drops the message of a group.
            self.logger.error(f"Group {info.job.name}: {message}")
        self.report_job_error(info, msg=message)

    async def sleep(self) -> None:
        await asyncio.sleep(LOOK_PAUSE)

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        # Snakemake must not take the cancel for failures, and the driver must start no more jobs.
        with self.lock:
            self.wait = False
        self._driver.leave()
        self._farm.run("kill")

    def shutdown(self) -> None:
        super().shutdown()
        if self._driver.leave():
            self._farm.run("kill")
        self._claim.close()
