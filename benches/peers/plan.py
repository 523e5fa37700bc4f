"""What is compared: the problems, the settings that each peer tries on them, and the targets.

The words of a setting:
  dense, band, sparse, auto, gmres, klu, lapack...   the linear solver
  nalgebra, faer   diffsol's dense back ends; its `sparse` is faer's too
  amd, colamd      KLU's ordering
  closure, model   our residual as a closure, or as a `Model` with automatic derivatives
  jacobian         a hand-written Jacobian; diffsol always has hand-written products with it
  pattern          the Jacobian's pattern is given; the peers' sparse solvers always get it
  lax              algebraic unknowns are left out of the error test, which diffsol cannot do
  lagrangian       our chain from its Lagrangian
  qr, csparse      CasADi's sparse solvers
  pole1, pole10    CasADi's constraints are stabilised, with a Baumgarte pole at -1 or -10
  jit              CasADi compiles its expressions to C
"""

from dataclasses import dataclass, field

OURS = "ours"
DEFAULT = "ours, default"
C = "C IDA"
KLU = "C IDA + KLU"
DIFFSOL = "diffsol"
ODES = "scikits.odes"
SUNDAE = "scikit-sundae"
CASADI = "CasADi"
PEERS = [OURS, DEFAULT, C, KLU, DIFFSOL, ODES, SUNDAE, CASADI]


@dataclass
class Problem:
    name: str
    kind: str
    size: int
    # Unknowns this far apart are the same quantity, and share the scale of their errors.
    period: int
    # The errors at which times are compared, loosest first.
    levels: list[float]
    first_tolerance: float
    settings: dict[str, list[str]]
    # How many times faster than a peer we aim to be.
    targets: dict[str, float] = field(default_factory=dict)
    atol_per_rtol: float = 1.0
    rungs_per_decade: int = 2
    # Seconds after which a run is given up.
    patience: float = 10

    def __post_init__(self) -> None:
        usual = {DIFFSOL: 1.2, KLU: 1.3}
        self.targets = {p: usual[p] for p in usual if p in self.settings} | self.targets


def also_lax(settings: dict[str, list[str]]) -> dict[str, list[str]]:
    """Tries each setting both ways, for the peers that have the option."""
    return settings | {
        peer: settings[peer] + [f"{setting} lax" for setting in settings[peer]]
        for peer in (OURS, C, KLU, ODES)
        if peer in settings
    }


def tiny(with_jacobian: list[str]) -> dict[str, list[str]]:
    settings = {
        OURS: ["closure dense", "model dense", "model auto"],
        DEFAULT: ["closure"],
        C: ["dense"],
        DIFFSOL: ["nalgebra", "faer"],
        ODES: ["dense"],
        SUNDAE: ["dense"],
    }
    for peer in with_jacobian:
        settings[peer].append(f"{settings[peer][0]} jacobian")
    return also_lax(settings)


SPARSE = {
    OURS: ["closure auto", "closure auto pattern", "model auto"],
    KLU: ["klu amd", "klu colamd"],
    DIFFSOL: ["sparse", "klu"],
    SUNDAE: ["sparse"],
}
BANDED = SPARSE | {
    OURS: [*SPARSE[OURS], "closure band", "model sparse"],
    DEFAULT: ["closure"],
    C: ["band"],
    ODES: ["band"],
    SUNDAE: ["sparse", "band", "lapackband"],
}
SHORT_CHAIN = BANDED | {
    OURS: [*BANDED[OURS], "model dense"],
    C: ["band", "dense"],
    DIFFSOL: ["sparse", "klu", "faer pattern", "nalgebra pattern"],
}
SMALL_MESH = BANDED | {OURS: [*BANDED[OURS], "closure gmres"], C: ["band", "gmres"]}
# Each run takes seconds here, so each peer has only the setting that was its quickest.
LARGE_MESH = {
    OURS: ["closure auto pattern"],
    DEFAULT: ["closure"],
    KLU: ["klu amd"],
    DIFFSOL: ["sparse"],
}
FULL = {
    OURS: ["model dense"],
    DEFAULT: ["closure"],
    C: ["dense"],
    DIFFSOL: ["faer", "nalgebra", "sparse"],
    ODES: ["dense"],
    SUNDAE: ["lapackdense"],
}
INDEX_3 = {
    OURS: ["lagrangian"],
    CASADI: [
        "csparse",
        "csparse jit",
        "csparse pole10 jit",
        "csparse lax jit",
        "csparse lax pole1 jit",
        "csparse lax pole10 jit",
        "csparse lax pole10",
        "qr lax pole10 jit",
    ],
}

LEVELS = [1e-3, 1e-5, 1e-7]
MESH_LEVELS = [1e-4, 1e-6]
PROBLEMS = [
    Problem(
        "Robertson",
        "robertson",
        0,
        3,
        LEVELS,
        1e-3,
        tiny([OURS, C, ODES, SUNDAE]),
        atol_per_rtol=1e-4,
    ),
    Problem("double pendulum", "pendulum", 0, 10, LEVELS, 1e-4, tiny([OURS, C]), {ODES: 10}),
    Problem("chain, 2 links", "chain", 2, 5, LEVELS, 1e-4, tiny([])),
    Problem("chain, 20 links", "chain", 20, 5, LEVELS, 1e-4, also_lax(SHORT_CHAIN)),
    Problem("chain, 100 links", "chain", 100, 5, LEVELS, 1e-4, also_lax(BANDED)),
    Problem("heat, m = 50", "heat", 50, 1, MESH_LEVELS, 1e-3, SMALL_MESH, rungs_per_decade=1),
    Problem(
        "heat, m = 300",
        "heat",
        300,
        1,
        MESH_LEVELS,
        1e-3,
        LARGE_MESH,
        rungs_per_decade=1,
        patience=120,
    ),
    Problem("food web, m = 20", "food_web", 20, 2, LEVELS, 1e-3, also_lax(BANDED)),
    Problem("dense, n = 500", "mean_field", 500, 1, LEVELS, 1e-3, FULL, rungs_per_decade=1),
    Problem("index 3, pendulum", "chain", 1, 5, LEVELS, 1e-4, INDEX_3, {CASADI: 5}),
    Problem("index 3, 2 links", "chain", 2, 5, LEVELS, 1e-4, INDEX_3, {CASADI: 5}),
    Problem(
        "index 3, 100 links", "chain", 100, 5, LEVELS, 1e-4, INDEX_3, {CASADI: 5}, patience=120
    ),
]
