"""What every timing shares: a row of results, a fair timer and the table."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One job beside its fastest peer, in seconds or, for a rate, in `unit` per second.

    `bound` says that the peer was stopped at its time limit, so the ratio is a lower bound.
    """

    job: str
    peer: str
    ours: float
    theirs: float
    target: float | None = None
    unit: str = "s"
    bound: bool = False

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours if self.unit == "s" else self.ours / self.theirs

    def __str__(self) -> str:
        target = "" if self.target is None else f"{self.target:g}x"
        missed = ", **missed**" if self.target and self.ratio < self.target else ""
        limit = {"s": "> "}.get(self.unit, "< ") * self.bound
        return (
            f"| {self.job} | {self.peer} | {self._show(self.ours)} | "
            f"{limit}{self._show(self.theirs)} | {'> ' * self.bound}{_round(self.ratio)}x | "
            f"{target}{missed} |"
        )

    def _show(self, value: float) -> str:
        if self.unit != "s":
            return f"{_round(value)} {self.unit}/s"
        return f"{_round(value * 1e3)} ms" if value < 1 else f"{_round(value)} s"


def race(*jobs: Callable[[], object], seconds: float = 2.0, least: int = 3) -> list[float]:
    """The median time of each job, run in turns after one warm-up, for about `seconds`."""
    for job in jobs:
        job()
    times: list[list[float]] = [[] for _ in jobs]
    stop = time.perf_counter() + seconds
    while len(times[0]) < least or time.perf_counter() < stop:
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [sorted(taken)[len(taken) // 2] for taken in times]


def print_table(rows: Iterable[Row]) -> None:
    """Print Markdown, a row at a time as each is measured."""
    print("| job | peer | plumbfit | peer's | ratio | target |\n|---|---|--:|--:|--:|---|")
    for row in rows:
        print(row, flush=True)


def _round(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"
