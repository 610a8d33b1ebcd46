"""Prints the seconds that HyperQueue takes to run PROGRAM, CASES times."""

import sys
import time

from hyperqueue import Job, LocalCluster
from hyperqueue.cluster import WorkerConfig


def measure(program: str, cases: int) -> float:
    """On two cores, with output dropped and start-up left out."""
    job = Job()
    for _ in range(cases):
        job.program([program], stdout=None, stderr=None)
    with LocalCluster("server", WorkerConfig(cores=2)) as cluster:
        client = cluster.client()
        warm_up = Job()
        warm_up.program([program], stdout=None, stderr=None)
        client.wait_for_jobs([client.submit(warm_up)])
        start = time.monotonic()
        client.wait_for_jobs([client.submit(job)])
        return time.monotonic() - start


if __name__ == "__main__":
    print(measure(sys.argv[1], int(sys.argv[2])))
