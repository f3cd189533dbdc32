"""The floor: the same scripts with no scheduler."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from .basics import (
    CLIENTS,
    MOST_JOBS,
    MOST_SAMPLES,
    SECONDS,
    SLOTS,
    Figure,
    Figures,
    now,
)
from .commands import call, call_all, reap, spawn
from .measuring import links, median, rate, sample, spread, start_delays, time_box
from .schedulers import (
    marking,
)


def nothing() -> None:
    pass


def xargs(size: int, parallel: int) -> int:
    Path("indices").write_text("".join(f"{i}\n" for i in range(size)))
    return spawn(("xargs", "--arg-file=indices", "-n1", f"-P{parallel}", "./mark"))


def floor_submit() -> Figures:
    for clients in (1, CLIENTS):
        result = call_all((("echo",) for _ in time_box(SECONDS / 2, MOST_JOBS)), clients)
        yield Figure(f"submit.clients_{clients}", len(result.lines) / result.seconds, "jobs/s")

    def sync(log: int) -> float:
        start = now()
        os.write(log, b"x" * 4096)
        os.fdatasync(log)
        return now() - start

    log = os.open("log", os.O_WRONLY | os.O_CREAT)
    for name in ("append", "overwrite"):
        os.lseek(log, 0, os.SEEK_SET)
        yield from spread(f"submit.fdatasync_{name}", sample(lambda: sync(log), SECONDS / 2))
        os.write(log, b"x" * 4096 * MOST_SAMPLES)
        os.fsync(log)


def floor_turnaround() -> Figures:
    yield from start_delays(lambda: functools.partial(reap, spawn(["./ring"]), ["ring"]))
    yield median("turnaround.wait", sample(marking, SECONDS / 2))
    bare = sample(lambda: call("true").seconds, SECONDS / 2)
    yield median("turnaround.srun", bare)
    yield median("turnaround.srun_step", bare)


def floor_throughput() -> Figures:
    array = list(rate("array", lambda size: reap(xargs(size, SLOTS), ["xargs"]), nothing))
    yield from (each._replace(name=each.name.replace("array", "separate")) for each in array)
    yield from array


def floor_chain() -> Figures:
    yield from links(lambda length: lambda: xargs(length, 1), os.wait)
