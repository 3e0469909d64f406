"""Results, and the table that shows them."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    measure: str
    value: float
    budget: float
    unit: str
    """Such as `×`, `ms`, `s` or `MB`."""
    detail: str = ""
    is_least: bool = False
    """Whether the budget is a target to reach, not a limit."""

    @classmethod
    def ratio(cls, measure: str, seconds: float, floor: float, budget: float) -> "Result":
        return cls(measure, seconds / floor, budget, "×", f"{seconds * 1000:.0f} ms over {floor * 1000:.0f} ms")

    @property
    def holds(self) -> bool:
        return self.value >= self.budget if self.is_least else self.value <= self.budget


def table(results: Iterable[Result]) -> str:
    """Markdown, aligned, so that it reads well both in a terminal and in the docs."""
    rows = [("Measure", "Result", "Budget", "Verdict"), *map(_cells, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    lines.insert(1, "|" + "|".join("-" * (width + 2) for width in widths) + "|")
    return "\n".join(lines)


def _cells(result: Result) -> tuple[str, str, str, str]:
    unit = result.unit if result.unit in ("×", "") else f" {result.unit}"
    value = f"{result.value:.{3 if not unit else 2 if result.value < 10 else 1}f}{unit}"
    detail = f" ({result.detail})" if result.detail else ""
    return (
        result.measure,
        value + detail,
        f"{'≥' if result.is_least else '≤'} {result.budget:g}{unit}",
        "ok" if result.holds else "MISSED",
    )
