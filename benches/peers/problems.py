"""The problems of vendor/problems, in NumPy: their residuals, starts and output times.

The Python peers integrate these residuals. Every peer gets its start and pattern from here.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Residual = Callable[[float, Array, Array, Array], None]
JacobianFn = Callable[[float, Array, Array, Array, float, Array], None]

GRAVITY = 9.8


@dataclass
class System:
    residual: Residual
    times: Array
    y0: Array
    yp0: Array
    algebraic: Indices
    jacobian: JacobianFn | None = None
    known_pattern: tuple[Indices, Indices] | None = None
    exact: Callable[[], Array] | None = None

    def evaluate(self, y: Array, yp: Array) -> Array:
        r = np.empty_like(y)
        self.residual(0.0, y, yp, r)
        return r

    def with_derivatives(self) -> "System":
        """Sets yp0, for a residual of the form y' - f(y)."""
        self.yp0 = -self.evaluate(self.y0, np.zeros_like(self.y0))
        self.yp0[self.algebraic] = 0
        return self

    def pattern(self) -> tuple[Indices, Indices]:
        """The rows and columns of the Jacobian's entries, column by column."""
        if self.known_pattern:
            return self.known_pattern
        probes = np.where(np.eye(len(self.y0), dtype=bool), np.nan, 1.0)
        columns, rows = np.nonzero(np.isnan([self.evaluate(probe, probe) for probe in probes]))
        return rows, columns


def robertson(_size: int) -> System:
    # On so few unknowns, Python's own floats are quicker than NumPy's.
    def residual(t: float, y: Array, yp: Array, r: Array) -> None:
        a, b, c = y.tolist()
        first = 1e4 * b * c - 0.04 * a
        r[0], r[1], r[2] = yp[0] - first, yp[1] + first + 3e7 * b * b, a + b + c - 1

    def jacobian(t: float, y: Array, yp: Array, r: Array, cj: float, jac: Array) -> None:
        _, b, c = y.tolist()
        jac[:] = (0.04 + cj, -1e4 * c, -1e4 * b), (-0.04, 1e4 * c + 6e7 * b + cj, 1e4 * b), (1,) * 3

    times = np.append(0, 0.4 * 10.0 ** np.arange(8))
    y0 = np.array([1.0, 0, 0])
    return System(residual, times, y0, y0, np.array([2]), jacobian).with_derivatives()


def pendulum(_size: int) -> System:
    def residual(t: float, y: Array, yp: Array, r: Array) -> None:
        x1, y1, x2, y2, u1, v1, u2, v2, la1, la2 = y.tolist()
        rate = yp.tolist()
        dx, dy, du, dv = x1 - x2, y1 - y2, u1 - u2, v1 - v2
        s = x1 * dx + y1 * dy
        r[:] = (
            2 * rate[4] - la2 * dx - x1 * la1,
            2 * rate[5] + 2 * GRAVITY - la2 * dy - y1 * la1,
            rate[6] + la2 * dx,
            rate[7] + GRAVITY + la2 * dy,
            rate[0] - u1,
            rate[1] - v1,
            rate[2] - u2,
            rate[3] - v2,
            u1 * u1 + v1 * v1 + la1 / 2 * (x1 * x1 + y1 * y1) - GRAVITY * y1 + la2 / 2 * s,
            du * du + dv * dv + la2 * 1.5 * (dx * dx + dy * dy) + la1 / 2 * s,
        )

    y0, yp0 = np.zeros((2, 10))
    y0[[0, 2]], yp0[[5, 7]] = (5, 7), -GRAVITY
    return System(residual, np.linspace(0, 5, 101), y0, yp0, np.array([8, 9]))


def chain(links: int) -> System:
    # Points of the plane are complex numbers, which halves the number of NumPy calls.
    def pairs(y: Array) -> NDArray[np.complex128]:
        return y.reshape(links, 5)[:, :4].view(np.complex128)

    def residual(t: float, y: Array, yp: Array, r: Array) -> None:
        motion = pairs(y)
        relative = motion.copy()
        relative[1:] -= motion[:-1]
        rod, velocity = relative[:, 0], relative[:, 1]
        pull = y[4::5] * rod
        acceleration = pull - 1j * GRAVITY
        acceleration[:-1] -= pull[1:]
        out, rates = pairs(r), pairs(yp)
        out[:, 0] = rates[:, 0] - motion[:, 1]
        out[:, 1] = rates[:, 1] - acceleration
        acceleration[1:] -= acceleration[:-1]
        r[4::5] = (velocity * velocity.conj() + rod.conj() * acceleration).real

    y0 = np.zeros(5 * links)
    y0[::5] = np.arange(1, links + 1)
    times = np.linspace(0, 5 if links < 20 else 3 if links < 100 else 2, 101)
    system = System(residual, times, y0, y0, np.arange(4, 5 * links, 5)).with_derivatives()
    # A NaN would spread between the parts of a complex number, so this probes with finite steps.
    at = np.random.default_rng(0).random(5 * links)
    changes = [
        system.evaluate(at + e, at + 2 * e) - system.evaluate(at, at) for e in np.eye(len(at))
    ]
    columns, rows = np.nonzero(changes)
    system.known_pattern = rows, columns
    return system


def heat(m: int) -> System:
    weight = (m - 1.0) ** 2

    def residual(t: float, y: Array, yp: Array, r: Array) -> None:
        u = y.reshape(m, m)
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        r[:] = y
        r.reshape(m, m)[1:-1, 1:-1] = yp.reshape(m, m)[1:-1, 1:-1] - weight * around

    x = np.linspace(0, 1, m)
    bump = 4 * x * (1 - x)
    times = np.append(0, 0.01 * 2.0 ** np.arange(11))

    def exact() -> Array:
        """The discretised equations separate, and their modes are sines."""
        waves = np.pi * np.arange(1, m - 1)
        modes = np.sin(np.outer(waves, x))
        decay = np.exp(-np.outer(times, 4 * weight * np.sin(waves / (2 * (m - 1))) ** 2))
        profiles = (decay * (modes @ bump) * 2 / (m - 1)) @ modes
        return np.array([np.outer(profile, profile).ravel() for profile in profiles])

    y0 = np.outer(bump, bump).ravel()
    inside, boundary = np.flatnonzero(y0), np.flatnonzero(y0 == 0)
    rows = np.concatenate([boundary, *[inside] * 5])
    columns = np.concatenate([boundary, *[inside + offset for offset in (-m, -1, 0, 1, m)]])
    order = np.lexsort((rows, columns))
    pattern = rows[order], columns[order]
    return System(residual, times, y0, y0, boundary, None, pattern, exact).with_derivatives()


def food_web(m: int) -> System:
    x, y = np.meshgrid(*[np.linspace(0, 1, m)] * 2)
    growth = 1 + 50 * x * y + 1000 * np.sin(4 * np.pi * x) * np.sin(4 * np.pi * y)
    before, after = np.r_[1, : m - 1], np.r_[1:m, m - 2]
    weight = (m - 1.0) ** 2

    def residual(t: float, y: Array, yp: Array, r: Array) -> None:
        u = y.reshape(m, m, 2)
        around = u.take(before, 0) + u.take(after, 0) + u.take(before, 1) + u.take(after, 1) - 4 * u
        c, d, out = u[..., 0], u[..., 1], r.reshape(m, m, 2)
        prey = weight * around[..., 0] + c * (growth - c - 0.5e-6 * d)
        out[..., 0] = yp[::2].reshape(m, m) - prey
        out[..., 1] = -0.05 * weight * around[..., 1] - d * (1e4 * c - d - growth)

    prey = 10 + (16 * x * (1 - x) * y * (1 - y)) ** 2
    y0 = np.stack([prey, 1e4 * prey - growth], axis=-1).ravel()
    times = np.array([0, 0.001, 0.01, 0.1, 0.4, 0.7, 1])
    system = System(residual, times, y0, y0, np.arange(1, len(y0), 2))
    # Newton's method on the predators, whose Jacobian is within 0.1 % of the diagonal matrix d.
    for _ in range(8):
        y0[1::2] -= system.evaluate(y0, y0)[1::2] / y0[1::2]
    return system.with_derivatives()


def mean_field(n: int) -> System:
    x = (np.arange(n) + 0.5) / n
    differential = np.arange(n) % 10 != 9
    rate = np.where(differential, 1 + 999 * x * x, 1)

    def residual(t: float, y: Array, yp: Array, r: Array) -> None:
        squares = y * y
        a, b, drive = y.sum() / n, x @ squares / n, 1 - math.cos(t)
        imbalance = y + y * squares - (drive - b) - x * (drive + a / 2 + b)
        r[:] = differential * yp + rate * imbalance

    zeros = np.zeros(n)
    return System(residual, np.linspace(0, 10, 21), zeros, zeros, np.flatnonzero(~differential))


SYSTEMS = {f.__name__: f for f in (robertson, pendulum, chain, heat, food_web, mean_field)}


def band(pattern: tuple[Indices, Indices]) -> tuple[int, int]:
    """The diagonals below and above the main one."""
    rows, columns = pattern
    return int((rows - columns).max()), int((columns - rows).max())
