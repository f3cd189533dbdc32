"""Timing, sampling, and checking that the work was done."""

from __future__ import annotations

import functools
import math
import os
import select
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from .basics import (
    BELL,
    LEDGER,
    MOST_JOBS,
    MOST_LINKS,
    MOST_SAMPLES,
    PATIENCE,
    SECONDS,
    SLOTS,
    Figure,
    Figures,
    now,
    require,
)
from .processes import cpu_seconds


def time_box(seconds: float, most: int, least: int = 3) -> Iterator[int]:
    """Counts from 0 until the time is up, within the given bounds."""
    deadline = now() + seconds
    for i in range(most):
        if i >= least and now() >= deadline:
            return
        yield i


def sample(trial: Callable[[], float], seconds: float) -> list[float]:
    return [trial() for _ in time_box(seconds, MOST_SAMPLES)]


def median(name: str, samples: Sequence[float]) -> Figure:
    return Figure(name, statistics.median(samples) * 1e3, "ms")


def spread(name: str, samples: Sequence[float]) -> Figures:
    yield median(f"{name}.median", samples)
    yield Figure(f"{name}.p99", sorted(samples)[math.ceil(len(samples) * 0.99) - 1] * 1e3, "ms")
    yield Figure(f"{name}.samples", len(samples), "count")


def wait_for(goal: int, progress: Callable[[], int], what: str) -> None:
    """Polls until `progress` returns `goal`, or has stood still for too long."""
    last, changed = -1, now()
    while (current := progress()) != goal:
        if current != last:
            last, changed = current, now()
        require(now() - changed < PATIENCE, f"{what}: stuck at {current}, expected {goal}")
        time.sleep(0.005)


@contextmanager
def ledger(count: int, ordered: bool = False) -> Iterator[None]:
    """Waits, on leaving, until jobs 0..count-1 have each marked the ledger exactly once."""
    expected = [str(i) for i in range(count)]
    size = sum(len(mark) + 1 for mark in expected)
    LEDGER.write_text("")
    yield
    wait_for(size, lambda: min(size, LEDGER.stat().st_size), "bytes in the ledger")
    marks = LEDGER.read_text().split()
    require(sorted(marks) == sorted(expected), "a job ran twice or not at all")
    require(not ordered or marks == expected, "the chain ran out of order")


class Round(NamedTuple):
    jobs: int
    seconds: float
    cpu_seconds: float = 0.0


def grow(trial: Callable[[int], Round], size: int, most: int) -> Round:
    """Repeats a trial at larger sizes until one lasts long enough; the others warm up."""
    while (last := trial(size)).seconds < SECONDS and size < most:
        size = min(most, math.ceil(size * min(20, 1.5 * SECONDS / last.seconds)))
    return last


def batch(work: Callable[[int], object], settle: Callable[[], object], size: int) -> Round:
    """Times `size` jobs from the first submission until the system has finished with them."""
    with ledger(size):
        cpu, start = cpu_seconds(), now()
        work(size)
    settle()
    return Round(size, now() - start, cpu_seconds() - cpu)


def rate(name: str, work: Callable[[int], object], settle: Callable[[], object]) -> Figures:
    last = grow(functools.partial(batch, work, settle), 2 * SLOTS, MOST_JOBS)
    yield Figure(f"throughput.{name}", last.jobs / last.seconds, "jobs/s")
    yield Figure(f"throughput.{name}.cpu", last.cpu_seconds / last.jobs * 1e3, "ms/job")


def links(prepare: Callable[[int], Callable[[], object]], settle: Callable[[], object]) -> Figures:
    """`prepare` builds a chain of a given length and returns what sets it off."""

    def trial(length: int) -> Round:
        with ledger(length, ordered=True):
            release = prepare(length)
            release()
            wait_for(1, lambda: min(1, LEDGER.stat().st_size), "first link")
            start, done = now(), len(LEDGER.read_text().split())
        seconds = now() - start
        settle()
        return Round(length - done, seconds)

    last = grow(trial, 3, MOST_LINKS)
    require(last.jobs > 0, "the chain ended before it could be timed")
    yield Figure("chain.link", last.seconds / last.jobs, "s")


def start_delays(submit: Callable[[], Callable[[], object]]) -> Figures:
    """`submit` starts one `ring` job and returns what waits for the system to be idle again."""
    os.mkfifo(BELL)
    bell = os.open(BELL, os.O_RDWR)
    delays: list[float] = []
    for i in time_box(2.5 * SECONDS, MOST_SAMPLES):
        # Trials run back to back would fall into step with a scheduler's timer. Multiples of
        # the golden ratio spread them evenly over its period.
        period = min(1.0, 4 * statistics.median(delays or [0.0]))
        time.sleep(period * (i * 0.618034 % 1))
        start = now()
        settle = submit()
        require(bool(select.select([bell], [], [], PATIENCE)[0]), "the job never started")
        delays.append(now() - start)
        require(os.read(bell, 64) == b"\n", "the job ran twice")
        settle()
    yield from spread("turnaround.start", delays)
