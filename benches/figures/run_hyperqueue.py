"""Prints the seconds that HyperQueue takes to run PROGRAM, CASES times."""

import os
import sys
import time

from hyperqueue import Job, LocalCluster
from hyperqueue.cluster import WorkerConfig


def measure(program: str, cases: int) -> float:
    """On two cores, with output dropped and start-up left out."""
    job = Job()
    for _ in range(cases):
        job.program([program], stdout=None, stderr=None)
    # Its client looks only once a second, so the last task notes the time.
    job.program(["touch", "done"], stdout=None, stderr=None, priority=-1)
    with LocalCluster(worker_config=WorkerConfig(cores=2)) as cluster:
        client = cluster.client()
        warm_up = Job()
        warm_up.program([program], stdout=None, stderr=None)
        client.wait_for_jobs([client.submit(warm_up)])
        start = time.time()
        client.wait_for_jobs([client.submit(job)])
        return os.path.getmtime("done") - start


if __name__ == "__main__":
    print(measure(sys.argv[1], int(sys.argv[2])))
