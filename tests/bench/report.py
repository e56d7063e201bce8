"""Repeats, and the rows that report them."""

from dataclasses import dataclass
from statistics import median

LAYOUT = "{:36} {:>24} {:>24}  {:20} {:>8}  {:12} {}"
HEADING = LAYOUT.format("measure", "slabd", "peer", "", "ratio", "target", "").rstrip()


@dataclass(frozen=True)
class Settings:
    repeats: int
    seconds: int


def interleave(sides, repeats):
    """Calls each function of a dict `repeats` times, and returns the lists of their results.
    They take turns, and turns at going first, so that a drifting machine favours none."""
    names = list(sides)
    results = {name: [] for name in names}
    for repeat in range(repeats):
        first = repeat % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(sides[name]())
    return results


def require(condition, problem):
    """A figure for a wrong answer is worthless, so the run stops."""
    if not condition:
        raise SystemExit(f"bench: {problem}")


def summarise(samples, unit):
    middle = median(samples)
    text = f"{middle:,.{0 if middle >= 1000 else 1}f} {unit}"
    if len(samples) > 1:
        text += f" ±{(max(samples) - min(samples)) / 2 / middle:.0%}"
    return text


@dataclass
class Row:
    """The target bounds the ratio of the medians or, without a peer, slabd's own."""

    name: str
    unit: str
    ours: list
    peer: str = ""
    theirs: list = ()
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    @property
    def value(self):
        return median(self.ours) / (median(self.theirs) if self.theirs else 1)

    def verdict(self):
        """The target, and whether it was met."""
        if self.peer and not self.theirs:
            return "", "the peer could not be installed"
        unit = "×" if self.theirs else f" {self.unit}"
        if self.at_least is not None:
            return f"≥ {self.at_least:g}{unit}", "met" if self.value >= self.at_least else "MISSED"
        if self.at_most is not None:
            return f"≤ {self.at_most:g}{unit}", "met" if self.value <= self.at_most else "MISSED"
        return "", ""

    def __str__(self):
        line = LAYOUT.format(
            self.name,
            summarise(self.ours, self.unit),
            summarise(self.theirs, self.unit) if self.theirs else "",
            self.peer,
            f"{self.value:.2f}×" if self.theirs else "",
            *self.verdict(),
        )
        return line + f"\n    {self.note}" * bool(self.note)
