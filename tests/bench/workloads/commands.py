"""Running commands.

`subprocess` costs about as much as a fast client does, so timed
commands go straight to posix_spawn and write to a file in memory.
"""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Iterable
from typing import NamedTuple

from .basics import (
    Command,
    Failure,
    now,
    require,
)

ENVIRONMENT = dict(os.environb)


@functools.cache
def locate(program: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise Failure(f"{program}: not found")
    return path


def spawn(command: Command, output: int = 2) -> int:
    redirect = [(os.POSIX_SPAWN_DUP2, output, 1)]
    return os.posix_spawn(locate(command[0]), list(command), ENVIRONMENT, file_actions=redirect)


def reap(pid: int, command: Command) -> None:
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    require(status == 0, f"exit status {status} from: {' '.join(command)}")


class Result(NamedTuple):
    seconds: float
    lines: list[str]


def call_all(commands: Iterable[Command], clients: int) -> Result:
    """Runs the commands, `clients` at a time, and gathers what they print."""
    with open(os.memfd_create("output"), "a+") as output:
        running: dict[int, Command] = {}

        def reap_one() -> None:
            pid, status = os.wait()
            command = running.pop(pid)
            require(status == 0, f"wait status {status} from: {' '.join(command)}")

        start = now()
        for command in commands:
            running[spawn(command, output.fileno())] = command
            if len(running) == clients:
                reap_one()
        while running:
            reap_one()
        seconds = now() - start
        output.seek(0)
        return Result(seconds, output.read().splitlines())


def call(*command: str) -> Result:
    return call_all([command], 1)
