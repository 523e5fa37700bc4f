"""Work-precision curves, and the time that they give at an error."""

import math
from dataclasses import dataclass, field

import numpy as np

from plan import DEFAULT, OURS, Problem


@dataclass
class Point:
    tolerance: float
    error: float
    seconds: float
    # Steps, factorisations and Newton iterations.
    counts: list[float]


@dataclass
class Curve:
    peer: str
    setting: str
    points: list[Point] = field(default_factory=list)
    # Why the ladder ended early.
    note: str = ""

    def front(self) -> list[Point]:
        """The points that no other beats in both error and time, most accurate first."""
        front: list[Point] = []
        for point in sorted(self.points, key=lambda point: point.error):
            if not front or point.seconds < front[-1].seconds:
                front.append(point)
        return front

    def seconds_at(self, error: float) -> float:
        """Infinite if no run was that accurate. If all were, the quickest counts."""
        front = self.front()
        if not front or error < front[0].error:
            return math.inf
        errors, times = np.log([(point.error, point.seconds) for point in front]).T
        return math.exp(np.interp(math.log(error), errors, times))


@dataclass
class Outcome:
    problem: Problem
    curves: list[Curve]
    # How far the reference itself may be off.
    reference_error: float

    def best(self, peer: str, *errors: float) -> Curve | None:
        """The peer's quickest setting at these errors together, if it ran."""
        names = (OURS, DEFAULT) if peer == OURS else (peer,)
        own = [curve for curve in self.curves if curve.peer in names]
        return min(own, key=lambda curve: math.prod(map(curve.seconds_at, errors)), default=None)

    def seconds(self, peer: str, error: float) -> float:
        best = self.best(peer, error)
        return best.seconds_at(error) if best else math.inf
