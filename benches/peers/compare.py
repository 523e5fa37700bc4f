"""Time at equal error: sundials-ida against C IDA, diffsol, scikits.odes, scikit-sundae and CasADi.

Start this with run.sh. The method:

- Every peer gets the same consistent start and output times, and tries the settings of plan.py.
  The C and the Rust are optimised without flags for this CPU, and everything runs on one thread.
- Each setting goes down a ladder of tolerances until it has passed the tightest error level. A
  costly setting that is far behind another of the same peer is dropped on the way.
- The error is the root mean square, over all outputs and unknowns, of the distance from a reference,
  relative to the largest value that the quantity takes. The reference is the closed form for heat,
  and otherwise C IDA at 1e-12, whose distance from C IDA at 1e-11 is printed.
- The time is the CPU time of the whole call: set-up, integration, output and freeing. It is the best
  of several rounds that take the peers in turn; only runs of over 0.3 s are timed once. Reading
  or compiling the problem is not timed, nor is writing down a pattern that a solver is given. At
  index 3, CasADi makes its integrator once, and we make our solver once. Our time includes finding
  the start and projecting each output; CasADi finds its start once, untimed, and projects nothing.
- Points that another point of their curve beats in both error and time are dropped. The rest are
  interpolated in log-log at each error level, never extrapolated. A peer's best setting counts.
"""

import argparse
import math
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import plan
import report
from curves import Curve, Outcome, Point
from problems import SYSTEMS, Array, System
from workers import RunFailed, RunTooLong, Worker, write_job

HERE = Path(__file__).resolve().parent
TARGET = HERE / "target"
ODES_PYTHON = HERE.parent.parent / "target/oracle/venv/bin/python"
PYTHON_WORKER = HERE / "python_worker.py"
COMMANDS: dict[str, list[str | Path]] = {
    plan.OURS: [TARGET / "release/peer-ours"],
    plan.DEFAULT: [TARGET / "release/peer-ours"],
    plan.C: [TARGET / "peer-c"],
    plan.KLU: [TARGET / "peer-c"],
    plan.DIFFSOL: [TARGET / "release/peer-diffsol"],
    plan.ODES: [ODES_PYTHON, PYTHON_WORKER, "odes"],
    plan.SUNDAE: [sys.executable, PYTHON_WORKER, "sundae"],
    plan.CASADI: [sys.executable, HERE / "casadi_worker.py"],
}
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "RAYON")}

LOOSEST, TIGHTEST = 0.1, 1e-11
MOST_FAILURES = 3
# Seconds for which a run is repeated in each round.
BUDGET = 0.004
# Seconds: a setting is never dropped below the first, and a run never repeated above the second.
CHEAP_RUN, LONG_RUN = 0.01, 0.3
# Rounds go on for this many seconds, since a shared machine can be slow for seconds on end.
FEWEST_ROUNDS, ROUNDS_FOR = 2, 20.0
# How many times slower than its peer's best a setting is when it is dropped, or not timed again.
HOPELESS, BEHIND = 3.0, 1.8


@dataclass(eq=False)
class Entrant:
    """A curve while it is measured."""

    problem: plan.Problem
    curve: Curve
    worker: Worker
    error_of: Callable[[Array], float]

    def measure(self, tolerance: float) -> Point:
        atol = tolerance * self.problem.atol_per_rtol
        reply = self.worker.run(tolerance, atol, BUDGET, self.problem.patience)
        error = self.error_of(reply.y)
        if not math.isfinite(error):
            raise RunFailed("failed: the result is not finite")
        return Point(tolerance, error, reply.seconds, reply.counts)

    def climb(self, direction: int, is_done: Callable[[float], bool]) -> None:
        """Tries ever tighter (-1) or looser (1) tolerances until the curve has an error that ends
        the ladder, and goes on past a few that fail."""
        tried = [point.tolerance for point in self.curve.points]
        factor = 10 ** (direction / self.problem.rungs_per_decade)
        tolerance = self.problem.first_tolerance
        if tried:
            tolerance = factor * (max(tried) if direction > 0 else min(tried))
        failures = 0
        while failures < MOST_FAILURES and not any(
            is_done(point.error) for point in self.curve.points
        ):
            if not TIGHTEST / 1.01 < tolerance < LOOSEST * 1.01:
                return
            try:
                self.curve.points.append(self.measure(tolerance))
            except RunFailed as failure:
                self.curve.note = str(failure)
                failures += MOST_FAILURES if isinstance(failure, RunTooLong) else 1
            tolerance *= factor

    def reach(self, level: float) -> None:
        """Finds points on both sides of an error level."""
        self.climb(-1, lambda error: error <= level)
        if self.curve.points:
            self.climb(1, lambda error: error >= level)


@dataclass
class Contest:
    """All peers on one problem."""

    problem: plan.Problem
    system: System
    klu: str | None
    job_file: Path

    def worker(self, peer: str, setting: str) -> Worker:
        job = [self.problem.kind, self.problem.size, setting, self.job_file]
        libraries = {"LD_LIBRARY_PATH": self.klu} if self.klu and peer == plan.DIFFSOL else {}
        command = [str(word) for word in [*COMMANDS[peer], *job]]
        return Worker(command, ONE_THREAD | libraries, self.system)

    def references(self) -> list[Array]:
        """The reference, and a looser one."""
        if self.system.exact:
            return [self.system.exact()] * 2
        worker = self.worker(plan.C, f"{self.problem.settings.get(plan.C, ['band'])[0]} jacobian")
        ratio = self.problem.atol_per_rtol
        states = [worker.run(rtol, rtol * ratio, 0, None).y for rtol in (1e-12, 1e-11)]
        worker.close()
        return states

    def run(self, peers: list[str]) -> Outcome:
        problem = self.problem
        write_job(self.system, self.job_file)
        reference, looser = (y.reshape(-1, problem.period) for y in self.references())
        scale = np.abs(reference).max(axis=0)

        def error_of(y: Array) -> float:
            return float(np.sqrt(np.mean(((y.reshape(reference.shape) - reference) / scale) ** 2)))

        entrants = [
            Entrant(problem, Curve(peer, setting), self.worker(peer, setting), error_of)
            for peer in peers
            for setting in problem.settings.get(peer, [])
            if self.klu or "klu" not in setting
        ]
        outcome = Outcome(problem, [entrant.curve for entrant in entrants], error_of(looser))
        try:
            race(entrants, outcome)
        finally:
            for entrant in entrants:
                entrant.worker.close()
        return outcome


def race(entrants: list[Entrant], outcome: Outcome) -> None:
    def is_within(factor: float, curve: Curve, level: float) -> bool:
        return curve.seconds_at(level) / factor <= outcome.seconds(curve.peer, level) < math.inf

    levels = outcome.problem.levels
    for level in levels:
        for entrant in entrants:
            entrant.reach(level)
        costly = [entrant for entrant in entrants if entrant.curve.seconds_at(level) > CHEAP_RUN]
        for entrant in [e for e in costly if not is_within(HOPELESS, e.curve, level)]:
            entrant.curve.note = entrant.curve.note or "dropped"
            entrants.remove(entrant)
    end, rounds = time.monotonic() + ROUNDS_FOR, 0
    while rounds < FEWEST_ROUNDS or time.monotonic() < end:
        repeats = [
            (entrant, point)
            for entrant in entrants
            if any(is_within(BEHIND, entrant.curve, level) for level in levels)
            for point in entrant.curve.points
            if point.seconds < LONG_RUN
        ]
        if not repeats:
            return
        for entrant, point in repeats:
            point.seconds = min(point.seconds, entrant.measure(point.tolerance).seconds)
        rounds += 1


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.sh", description="Time at equal error.")
    parser.add_argument("word", nargs="?", default="", help="keeps the problems named with it")
    parser.add_argument("--peers", default="", help="words that keep peers, as in ours,diffsol,KLU")
    parser.add_argument("--all-settings", action="store_true", help="also list the losing settings")
    parser.add_argument("--klu", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    problems = [p for p in plan.PROBLEMS if arguments.word.lower() in p.name.lower()]
    if not problems:
        parser.error(f"no such problem; there are: {'; '.join(p.name for p in plan.PROBLEMS)}")
    words = arguments.peers.lower().split(",")
    peers = [peer for peer in plan.PEERS if any(word in peer.lower() for word in words)]
    if not any(ODES_PYTHON.parent.parent.glob("lib/*/site-packages/scikits_odes_sundials")):
        peers = [peer for peer in peers if peer != plan.ODES]

    outcomes = []
    for problem in problems:
        print(f"Measuring {problem.name}", file=sys.stderr)
        system = SYSTEMS[problem.kind](problem.size)
        with tempfile.NamedTemporaryFile() as job:
            outcomes.append(Contest(problem, system, arguments.klu, Path(job.name)).run(peers))
    report.print_all(outcomes, arguments.all_settings)
    report.write_files(outcomes, HERE.parent.parent / "out")


if __name__ == "__main__":
    main()
