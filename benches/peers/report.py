"""The table, the raw points and the work-precision diagrams."""

import csv
import math
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import plan
from curves import Curve, Outcome

# A colour, a marker and a line for each peer.
STYLES = {
    plan.OURS: ("#0072b2", "o-"),
    plan.DEFAULT: ("#56b4e9", "o--"),
    plan.C: ("#191919", "s-"),
    plan.KLU: ("#8c8c8c", "D-"),
    plan.DIFFSOL: ("#de680a", "^-"),
    plan.ODES: ("#00966e", "v-"),
    plan.SUNDAE: ("#a050aa", "x-"),
    plan.CASADI: ("#c8a000", "+-"),
}


def duration(seconds: float) -> str:
    unit, name = (1e-6, "µs") if seconds < 1e-3 else (1e-3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds / unit:.3g} {name}"


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")


def time_cell(curve: Curve | None, level: float) -> str:
    if not curve:
        return "not run"
    seconds = curve.seconds_at(level)
    return duration(seconds) if seconds < math.inf else curve.note.split(":")[0] or "not reached"


def comparison_row(outcome: Outcome, level: float) -> list[str]:
    row = [outcome.problem.name, f"{level:.0e}"]
    for peer in plan.PEERS:
        ratio = outcome.seconds(peer, level) / outcome.seconds(plan.OURS, level)
        suffix = f" ({ratio:.2f}×)" if peer != plan.OURS and 0 < ratio < math.inf else ""
        row.append(time_cell(outcome.best(peer, level), level) + suffix)
    return row


def target_row(outcome: Outcome, peer: str, target: float) -> list[str]:
    levels = outcome.problem.levels
    ratios = [outcome.seconds(peer, x) / outcome.seconds(plan.OURS, x) for x in levels]
    verdict = "met" if all(ratio >= target for ratio in ratios) else "MISSED"
    if any(not outcome.best(own, levels[0]) for own in (peer, plan.OURS)) or not all(
        ratio < math.inf for ratio in ratios
    ):
        ratios, verdict = [], "not measured"
    measured = ", ".join(f"{ratio:.2f}×" for ratio in ratios)
    return [outcome.problem.name, peer, f"{target:g}×", measured, verdict]


def setting_rows(outcome: Outcome, all_settings: bool) -> list[list[str]]:
    levels = outcome.problem.levels
    rows = []
    for curve in outcome.curves:
        if all_settings or any(curve is outcome.best(curve.peer, level) for level in levels):
            times = ", ".join(time_cell(curve, level) for level in levels)
            near = min(curve.points, key=lambda p: abs(math.log(p.error / levels[1])), default=None)
            work = ""
            if near and not math.isnan(near.counts[0]):
                work = "/".join(f"{count:.0f}" for count in near.counts) + f" at {near.error:.1e}"
            rows.append([outcome.problem.name, curve.peer, curve.setting, times, work, curve.note])
    return rows


def print_all(outcomes: list[Outcome], all_settings: bool) -> None:
    head = ["problem", "peer", "setting", "times", "steps/LU/Newton at an error", "note"]
    print_table([head, *(row for o in outcomes for row in setting_rows(o, all_settings))])
    doubts = "; ".join(f"{o.problem.name}: {o.reference_error:.0e}" for o in outcomes)
    print(f"\nThe references are good to about: {doubts}.")
    print("\nTime at equal error. In brackets, that time over our best: below 1×, we lose.")
    rows = [comparison_row(o, level) for o in outcomes for level in o.problem.levels]
    print_table([["problem", "error", *plan.PEERS], *rows])
    rows = [target_row(o, *target) for o in outcomes for target in o.problem.targets.items()]
    print_table([["problem", "against", "target", "at each error", "verdict"], *rows])


def write_points(outcomes: list[Outcome], path: Path) -> None:
    head = "problem peer setting rtol error seconds steps factorisations newton_iterations"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(head.split())
        for outcome in outcomes:
            for curve in outcome.curves:
                for point in curve.points:
                    numbers = [point.tolerance, point.error, point.seconds, *point.counts]
                    names = [outcome.problem.name, curve.peer, curve.setting]
                    writer.writerow(names + ["" if math.isnan(x) else f"{x:g}" for x in numbers])


def draw(outcomes: list[Outcome], path: Path) -> None:
    columns = min(3, len(outcomes))
    rows = math.ceil(len(outcomes) / columns)
    figure = Figure(figsize=(max(8, 4 * columns), 3.2 * rows + 0.9), dpi=100, layout="constrained")
    figure.suptitle("CPU time against error, each peer at its best setting (lower is better)")
    lines = {}
    for index, outcome in enumerate(outcomes):
        axes = figure.add_subplot(rows, columns, index + 1, xscale="log", yscale="log")
        axes.set(title=outcome.problem.name, xlabel="relative error", ylabel="time (s)")
        levels = outcome.problem.levels
        # Ours last, so that it is on top.
        for peer in reversed(plan.PEERS):
            if curve := outcome.best(peer, *levels):
                colour, style = STYLES[peer]
                front = curve.front()
                errors, times = [p.error for p in front], [p.seconds for p in front]
                (lines[peer],) = axes.plot(errors, times, style, color=colour, markersize=4)
        for level in levels:
            axes.axvline(level, color="#dddddd", zorder=0)
        axes.set_xlim(10 * levels[0], levels[-1] / 10)
    peers = [peer for peer in plan.PEERS if peer in lines]
    handles = [lines[peer] for peer in peers]
    figure.legend(handles, peers, loc="outside lower center", ncols=2 * columns + 2, frameon=False)
    figure.savefig(path)
    # A palette makes the file a third of the size.
    Image.open(path).convert("RGB").quantize(255).save(path, optimize=True)


def write_files(outcomes: list[Outcome], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_points(outcomes, folder / "peers.csv")
    draw(outcomes, folder / "peers.png")
    print(f"\nWrote peers.csv and peers.png in {folder}")
