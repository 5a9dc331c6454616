"""Takes samples side by side, and judges them against a target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

# Gives one or more times, in nanoseconds.
Sampler = Callable[[], Sequence[int]]

WARM_UP_ROUNDS = 5


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    baseline: str
    ratio: str
    target: str
    holds: bool
    # A missed aim is shown, but does not fail the run.
    is_aim: bool = False

    def __str__(self) -> str:
        cells = [self.measure, self.ours, self.baseline, self.ratio, self.target]
        result = "holds" if self.holds else "aim MISSED" if self.is_aim else "MISSED"
        return f"| {' | '.join(cells)} | {result if self.target else ''} |"


@dataclass(frozen=True)
class Comparison:
    measure: str
    baseline_name: str
    ours_ns: float
    baseline_ns: float

    def at_most(self, times: float) -> Row:
        ratio = self.ours_ns / self.baseline_ns
        return self._row(f"{ratio:.2f}x", f"at most {times}x", ratio <= times)

    def faster_by(self, times: float) -> Row:
        ratio = self.baseline_ns / self.ours_ns
        return self._row(f"{ratio:.2f}x faster", f"at least {times}x", ratio >= times)

    def _row(self, ratio: str, target: str, holds: bool) -> Row:
        ours = f"{self.ours_ns / 1000:,.0f} µs"
        baseline = f"{self.baseline_ns / 1000:,.0f} µs ({self.baseline_name})"
        return Row(self.measure, ours, baseline, ratio, target, holds)


def compare(
    measure: str, ours: Sampler, baseline_name: str, baseline: Sampler, rounds: int
) -> Comparison:
    """The two take turns, and swap who is first, so that drift in load hits both."""
    our_times: list[int] = []
    baseline_times: list[int] = []
    turns = [(ours, our_times), (baseline, baseline_times)]
    for number in range(-WARM_UP_ROUNDS, rounds):
        turns.reverse()
        for sampler, times in turns:
            sample = sampler()
            if number >= 0:
                times.extend(sample)
    return Comparison(measure, baseline_name, median(our_times), median(baseline_times))
