"""HyperQueue, through its Python package, which holds both the server and the workers."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .basics import (
    CPUS_PER_NODE,
    NODES,
    Figures,
    require,
)
from .measuring import links, rate, start_delays, wait_for


class HyperQueue:
    def __init__(self) -> None:
        from hyperqueue import Job
        from hyperqueue.cluster import LocalCluster, WorkerConfig

        self.new_job = Job
        self.cluster = LocalCluster(os.path.abspath("server"))
        for _ in range(NODES):
            self.cluster.start_worker(WorkerConfig(cores=CPUS_PER_NODE))
        self.client = self.cluster.client()
        self.submitted: list[int] = []

    def job(self, script: str, tasks: int = 1, *arguments: str, chained: bool = False) -> Any:
        job, command, after = self.new_job(Path.cwd()), [os.path.abspath(script), *arguments], ()
        for _ in range(tasks):
            task = job.program(command, stdout=None, stderr=None, deps=after)
            after = (task,) if chained else ()  # type: ignore[assignment]
        return job

    def submit(self, job: Any) -> Callable[[], None]:
        self.submitted.append(self.client.submit(job).id)
        return self.drain

    def drain(self) -> None:
        wait_for(0, self.count_unfinished, "unfinished jobs")
        self.submitted.clear()

    def count_unfinished(self) -> int:
        # The client's own wait sleeps a second between polls, so leave it after the first.
        def leave(jobs: dict[int, dict[str, int]]) -> None:
            if unfinished := sum(not job["completed"] for job in jobs.values()):
                raise BlockingIOError(unfinished)

        try:
            failed = self.client.connection.wait_for_jobs(self.submitted, leave)
        except BlockingIOError as left:
            return int(left.args[0])
        require(not failed, f"jobs failed: {failed}")
        return 0


def hyperqueue_turnaround() -> Figures:
    server = HyperQueue()
    ring = server.job("ring")
    yield from start_delays(lambda: server.submit(ring))


def hyperqueue_throughput() -> Figures:
    server = HyperQueue()

    def separate(size: int) -> None:
        for i in range(size):
            server.submit(server.job("mark", 1, str(i)))

    yield from rate("separate", separate, server.drain)
    yield from rate("array", lambda size: server.submit(server.job("mark", size)), server.drain)


def hyperqueue_chain() -> Figures:
    server = HyperQueue()

    def prepare(length: int) -> Callable[[], object]:
        return functools.partial(server.submit, server.job("mark", length, chained=True))

    yield from links(prepare, server.drain)
