"""Prints the seconds that HyperQueue takes to run a command many times. {} is the case's id."""

import argparse
import os
import time

from hyperqueue import Job, LocalCluster
from hyperqueue.cluster import WorkerConfig


def job_of(command: list[str], cases: int, stdout: str | None, stderr: str | None) -> Job:
    """The package has no task arrays, so the job lists every task."""
    job = Job()
    for case in map(str, range(1, cases + 1)):
        job.program(
            [word.replace("{}", case) for word in command],
            stdout=stdout and stdout.replace("{}", case),
            stderr=stderr and stderr.replace("{}", case),
        )
    return job


def measure(job: Job) -> float:
    """On two cores, with start-up left out. Raises an exception if a task fails."""
    # Its client looks only once a second, so the last task notes the time.
    job.program(["touch", "done"], stdout=None, stderr=None, priority=-1)
    with LocalCluster(worker_config=WorkerConfig(cores=2)) as cluster:
        client = cluster.client()
        client.wait_for_jobs([client.submit(job_of(["true"], 1, None, None))])
        start = time.time()
        client.wait_for_jobs([client.submit(job)])
        return os.path.getmtime("done") - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, required=True)
    parser.add_argument("--stdout", help="a file for each case; without it, output is dropped")
    parser.add_argument("--stderr", help="the same for errors")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    print(measure(job_of(**vars(parser.parse_args()))))
