"""`snakemake --executor farm`"""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
import snakemake.common.tests
from support import (
    PROGRAMS,
    await_gate,
    finish,
    jobs_that_ran,
    notes,
    open_gate,
    start,
    status,
    wait_until,
    write,
)

from snakemake_executor_plugin_farm import ExecutorSettings

pytestmark = pytest.mark.usefixtures("slurm")

FARM = ".snakemake/farm"
WAITING = """
rule waits:
    output: "done"
    shell: "echo started >>notes; until [ -e go ]; do sleep 0.1; done; echo end >>{output}"
"""
OTHER = """
rule other:
    output: "other"
    shell: "echo ${{MODULE-}} >{output}"
"""


class TestSnakemakesOwnWorkflows(snakemake.common.tests.TestWorkflowsLocalStorageBase):
    __test__ = True

    def get_executor(self):
        return "farm"

    def get_executor_settings(self):
        return ExecutorSettings(jobs=2)


def start_snakemake(*words):
    return start(PROGRAMS / "snakemake", "--executor", "farm", "--jobs", "unlimited", *words)


def requests():
    rows = status(FARM)["rows"]
    return {it["command"].split(";")[0][7:]: it["command"].split("#FARM ")[-1] for it in rows}


def test_a_plain_workflow_runs_in_a_plain_job_whatever_its_names(settle, monkeypatch):
    os.mkdir("it's a $study #1")
    monkeypatch.chdir("it's a $study #1")
    write(
        "Snakefile",
        """
        rule total:
            input: expand("part {n}.txt", n=range(4))
            output: "total.txt"
            shell: "cat {input:q} >{output}"
        rule part:
            output: "part {n}.txt"
            run: open(output[0], "w").write(config["text"] + wildcards.n)
        """,
    )
    text = r"""it's "$q" \d"""
    finish(start_snakemake("--farm-sbatch=--mem=300M", "--config", f"text={text}"))
    settle()
    assert Path("total.txt").read_text() == f"{text}0{text}1{text}2{text}3"
    assert requests() == {"part": "cpus=1", "total": "cpus=1"} and len(jobs_that_ran()) == 1


def test_resources_become_requests():
    write(
        "Snakefile",
        """
        rule all:
            input: "wide", "gpu", "second"
        rule wide:
            output: "wide"
            threads: 3
            resources: mem_mb=lambda wildcards, attempt: 1000 * attempt, runtime="5m"
            shell: "echo {threads} $FARM_CPUS $FARM_MEMORY_MB >{output}"
        rule gpu:
            output: "gpu"
            resources: gres="gpu:3090:2", mem="2GB"
            shell: "echo $CUDA_VISIBLE_DEVICES >{output}"
        rule first:
            output: "first"
            group: "pair"
            resources: mem_mb=200, gpu=1, runtime=1
            shell: "touch {output}"
        rule second:
            input: "first"
            output: "second"
            group: "pair"
            shell: "touch {output}"
        """,
    )
    finish(start_snakemake("--farm-jobs", "2", "--farm-sbatch=-c 4 --mem=4G --gres=gpu:2"))
    assert [Path(it).read_text() for it in ("wide", "gpu")] == ["3 3 1000\n", "0,1\n"]
    assert sorted(requests().values()) == [
        "cpus=1 mem=200 gpus=1.0",
        "cpus=1 mem=2000 gpus=2",
        "cpus=3 mem=1000 time=5m",
    ]


@pytest.mark.parametrize(
    ("defaults", "request_"),
    [(["disk_mb=5"], "cpus=1"), (["mem_mb=max(input.size_mb, 150)"], "cpus=1 mem=150")],
)
def test_a_default_for_memory_counts_only_if_it_is_the_users(defaults, request_):
    write("Snakefile", 'rule one:\n    output: "one"\n    shell: "touch one"')
    finish(start_snakemake("--default-resources", *defaults))
    assert requests() == {"one": request_}


def test_a_rules_own_resource_beats_a_default_of_another_name():
    write(
        "Snakefile",
        """
        rule all:
            input: "plain", "per_cpu", "mib", "second"
        rule plain:
            output: "plain"
            shell: "touch {output}"
        rule per_cpu:
            output: "per_cpu"
            threads: 2
            resources: mem_mb_per_cpu=400, gres="gpu:2"
            shell: "touch {output}"
        rule mib:
            output: "mib"
            resources: mem_mib=500, gpus=0
            shell: "touch {output}"
        rule first:
            output: "first"
            group: "pair"
            resources: mem_mb_per_cpu=400, runtime=2
            shell: "touch {output}"
        rule second:
            input: "first"
            output: "second"
            group: "pair"
            resources: mem_mb=300, runtime=3
            shell: "touch {output}"
        """,
    )
    sbatch = "--farm-sbatch=-c 4 --mem=4G --gres=gpu:2"
    finish(start_snakemake(sbatch, "--default-resources", "mem_mb=250", "gpu=1"))
    assert sorted(requests().values()) == [
        "cpus=1 mem=250 gpus=1.0",
        "cpus=1 mem=400 gpus=1.0 time=5m",
        "cpus=1 mem=524",
        "cpus=2 mem=800 gpus=2",
    ]


def test_each_retry_is_one_run_with_a_request_of_its_own():
    write(
        "Snakefile",
        """
        rule grows:
            output: "grows"
            retries: 1
            resources: mem_mb=lambda wildcards, attempt: 400 * attempt
            shell: "echo {resources.mem_mb}/$FARM_MEMORY_MB >>notes; false"
        """,
    )
    finish(start_snakemake("--farm-sbatch=--mem=1G"), 1)
    assert notes() == ["400/400", "800/800"]


def test_a_failed_rule_shows_its_log_and_one_that_fits_no_job_shows_the_fix(settle):
    write(
        "Snakefile",
        """
        rule all:
            input: "broken", "logged", "raises", "piped", "huge", "sound"
        rule broken:
            output: "broken"
            shell: "true\\n" * 60 + "echo no $((6 * 7))nd column >&2; exit 3"
        rule logged:
            output: "logged"
            log: "written.log", "unwritten.log"
            shell: "seq 1001 1100 >{log[0]}; exit 3"
        rule raises:
            output: "raises"
            run: raise ValueError(f"no {6 * 7}nd row")
        rule source:
            output: pipe("pipe")
            threads: 0
            shell: "echo >{output}"
        rule piped:
            input: "pipe"
            output: "piped"
            shell: "cat {input}; echo no $((6 * 7))nd byte >&2; exit 3"
        rule huge:
            output: "huge"
            threads: 3
            shell: "touch {output}"
        rule sound:
            output: "sound"
            shell: "touch {output}"
        """,
    )
    output = finish(start_snakemake("--keep-going"), 1)
    shown = [line[6:] for line in output.splitlines() if line.startswith("    | ")]
    assert {"no 42nd column", "no 42nd row", "no 42nd byte", "1051", "1100"} <= set(shown)
    assert not {"1050", "true", "Building DAG of jobs..."} & set(shown)
    assert "use --cpus-per-task=3" in output
    assert os.path.exists("sound")
    settle()


def test_ctrl_c_cancels_the_jobs(settle):
    write("Snakefile", WAITING)
    process = start_snakemake("--farm-jobs", "2")
    await_gate("started")
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in finish(process, 1)
    assert status(FARM)["live"] is False
    settle()


def test_a_rule_that_the_time_limit_cuts_off_runs_again():
    os.makedirs(FARM)
    write(f"{FARM}/farm.toml", 'time_reserve = "27s"\ncutoff = "off"')
    write(
        "Snakefile",
        """
        rule long:
            input: "early"
            output: "long"
            shell: "echo $FARM_ATTEMPT >>{output}; [ $FARM_ATTEMPT = 2 ] || sleep 600"
        rule early:
            output: "early"
            shell: "sleep 8; touch early"
        """,
    )
    finish(start_snakemake("--farm-sbatch=--time=1"))
    assert Path("long").read_text() == "2\n"


def test_a_new_run_first_stops_the_rules_of_one_that_has_died():
    write("Snakefile", WAITING)
    first = start_snakemake()
    await_gate("started")
    first.kill()
    finish(first, -signal.SIGKILL)

    second = start_snakemake("--nolock", "--rerun-incomplete")
    wait_until(lambda: len(notes()) == 2)
    open_gate("go")
    finish(second)
    assert Path("done").read_text() == "end\n"


def test_two_runs_in_one_directory_have_a_farm_each_with_the_users_files():
    write("Snakefile", WAITING + OTHER)
    first = start_snakemake("done")
    await_gate("started")
    script = Path(FARM, "job_script.sh")
    script.write_text(re.sub(r"(?m)^(?=[^#\s])", "export MODULE=loaded\n", script.read_text()))
    with open(f"{FARM}/farm.toml", "a") as settings:
        settings.write('cutoff = "off"\n')
    finish(start_snakemake("other"))
    open_gate("go")
    finish(first)
    assert notes() == ["started"] and Path("other").read_text() == "loaded\n"
    assert Path(f"{FARM}-2/farm.toml").read_text() == Path(FARM, "farm.toml").read_text()


def test_a_directory_that_has_run_on_slurm_runs_without_it(monkeypatch):
    write("Snakefile", OTHER)
    finish(start_snakemake())
    os.remove("other")
    os.mkdir("bin")
    for name in ("bash", "sh", "env"):
        os.symlink(shutil.which(name), f"bin/{name}")
    with monkeypatch.context() as without_slurm:
        without_slurm.setenv("PATH", os.path.abspath("bin"))
        finish(start_snakemake())
    assert os.path.exists("other")
