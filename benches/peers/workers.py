"""Starts the workers and talks to them. Each runs one peer, at one setting, on one problem.

A worker's arguments are KIND SIZE SETTING FILE. FILE holds doubles: the numbers of unknowns, output
times and Jacobian entries, the lower and upper bandwidths, then the times, y0, yp0, 1 or 0 for a
differential or algebraic unknown, and the entries' rows and columns.

To each line "RTOL ATOL BUDGET" it repeats the run until BUDGET seconds are spent, and replies with
doubles: the best time, the steps, factorisations and Newton iterations, and the state at each output
time. If a run fails, it says why on stderr and exits.
"""

import os
import select
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from problems import Array, System, band

REPLY_HEAD = 4


class RunFailed(Exception):
    """The message is short enough for a table."""


class RunTooLong(RunFailed):
    """The run was given up."""


@dataclass
class Reply:
    seconds: float
    counts: list[float]
    y: Array


def write_job(system: System, path: Path) -> None:
    n, pattern = len(system.y0), system.pattern()
    head = [n, len(system.times), len(pattern[0]), *band(pattern)]
    differential = np.ones(n)
    differential[system.algebraic] = 0
    np.concatenate([head, system.times, system.y0, system.yp0, differential, *pattern]).tofile(path)


class Worker:
    """Starts on the first request, and again after a failure."""

    def __init__(self, command: list[str], environment: dict[str, str], system: System) -> None:
        self.command = command
        self.environment = os.environ | environment
        self.shape = len(system.times), len(system.y0)
        self.process: subprocess.Popen[bytes] | None = None
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115 (it lives as long as self)

    def run(self, rtol: float, atol: float, budget: float, patience: float | None) -> Reply:
        self.errors.seek(0)
        self.errors.truncate()
        pipe = subprocess.PIPE
        process = self.process = self.process or subprocess.Popen(
            self.command, stdin=pipe, stdout=pipe, stderr=self.errors, env=self.environment
        )
        assert process.stdin and process.stdout
        os.write(process.stdin.fileno(), f"{rtol} {atol} {budget}\n".encode())
        if not select.select([process.stdout], [], [], patience)[0]:
            self.close()
            raise RunTooLong(f"over {patience:.0f} s")
        size = 8 * (REPLY_HEAD + self.shape[0] * self.shape[1])
        data = process.stdout.read(size)
        if len(data) < size:
            self.close()
            self.errors.seek(0)
            raise RunFailed("failed: " + " ".join(self.errors.read().split())[:100])
        numbers = np.frombuffer(data)
        seconds, *counts = numbers[:REPLY_HEAD].tolist()
        return Reply(seconds, counts, numbers[REPLY_HEAD:].reshape(self.shape))

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None
