"""The finding, in sentences: who is worse off, in what way, how many times, and how sure."""

from dataclasses import dataclass, replace

from ..errors import first_few
from ..metric.cells import SIDES
from ..result import Facts
from ..statistics.disparity import ALPHA
from ..statistics.error_rates import RATE_OF
from .formats import number, p_text, percent, times

UNTESTED = (
    "These scores alone do not show whether the system is fair: even a fair one scores some "
    "bias by chance. Add --details for a test, and for each group's error rates."
)
UNTESTABLE = "Without the people there is no test, so these figures show neither bias nor fairness."
_NO_BOUND = 1000  # times
_ERRORS = {"negative": "false matches", "positive": "false non-matches"}
_MEANING = {"negative": "strangers accepted", "positive": "true matches rejected"}
_PAIRS = {"negative": "different-people pairs", "positive": "same-person pairs"}


@dataclass(frozen=True)
class Finding:
    gap: bool
    headline: str
    detail: str


def _clear(p_value: float | None) -> bool:
    return p_value is not None and p_value <= ALPHA


def _p(value: float | None) -> str:
    text = p_text(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def _own(group: Facts, overall: float | None) -> str:
    """The overall p-value may come from another group, one that is better off."""
    own = group["p_value"]
    return (
        "" if own is None or own <= 2 * max(overall or 0, 5e-4) else f" (for this group, {_p(own)})"
    )


def _name(group: Facts) -> str:
    return f"\u201c{group['group']}\u201d"


class _Side:
    """Groups with fewer than `least` pairs are not named."""

    def __init__(self, facts: Facts, side: str, least: int) -> None:
        self.facts, self.side, self.least = facts, side, least
        self.groups = facts["sides"][side]["groups"]
        self.p_value = facts["p_value"][f"bias_{side}"]
        self.errors, self.key = _ERRORS[side], RATE_OF[side]
        self.rates = facts.get("rates")
        rows = self.rates["groups"] if self.rates else []
        self.by_name = {
            g["group"]: {"group": g["group"], **g[self.key]} for g in rows if g[self.key]["pairs"]
        }

    def who(self, group: Facts) -> str:
        return _name(group) if group["pairs"] >= self.least else "one small group"

    def rate_p(self, key: str) -> float | None:
        return self.rates[key][self.key] if self.rates else None

    def surest(self, ratio: str) -> Facts:
        """The group whose ratio is most surely high. The highest may be a small group's luck."""
        rows = (row for row in self.by_name.values() if row[ratio] is not None)
        test = "p_value" if ratio == "adjusted_ratio" else "unadjusted_p_value"

        def sureness(row: Facts) -> tuple[bool, bool, float, float]:
            least = row[f"{ratio}_interval"][0]
            return row[ratio] > 1, least > 1 or _clear(row[test]), least, row[ratio]

        return max(rows, key=sureness)

    def also(self, groups: list[Facts], named: Facts) -> str:
        others = [self.who(group) for group in groups if group is not named]
        return f" Also worse off: {first_few(others, len(others))}." if others else ""

    def how_many_times(self, name: str) -> str:
        row = self.by_name[name]
        if row["ratio"] is None:
            return f"At the shared threshold no group has any {self.errors}."
        low, high = map(times, row["ratio_interval"])
        text = (
            f"At the shared threshold its rate of {self.errors} ({_MEANING[self.side]}) is "
            f"{percent(row['rate'])}: {times(row['ratio'])} times that of all groups together "
            f"(95% interval {low} to {high}"
        )
        if times(row["adjusted_ratio"]) not in (times(row["ratio"]), times(None)):
            text += f"; {times(row['adjusted_ratio'])} times under like conditions"
        best = min(self.by_name.values(), key=lambda g: (g["rate"], -g["pairs"]))
        if best is row:
            return text + ")."
        if not best["errors"]:
            return text + f"). {_name(best)} has none in {best['pairs']:,} pairs."
        return (
            text
            + f"), and {times(row['rate'] / best['rate'])} times the {percent(best['rate'])} of "
            f"{_name(best)}."
        )

    def hidden(self) -> str:
        """How large a gap the evidence leaves room for."""
        if not self.rates:
            high = self.facts["intervals"][f"bias_{self.side}"][1]
            return f"the bias could be as large as {number(high)}."
        if (most := self.rates["ratio_bound"][self.key]) is not None and most < _NO_BOUND:
            return (
                f"at the shared threshold, a group could still have up to {times(most)} times the "
                "other groups' rate."
            )
        errors = sum(row["errors"] for row in self.by_name.values())
        return (
            f"the {self.errors} at the shared threshold ({errors:,}) are too few, or from too few "
            "people, to rule out a gap of any size."
        )

    def in_errors(self) -> Finding:
        row = self.surest("adjusted_ratio")
        clear = [
            g for g in self.by_name.values() if _clear(g["p_value"]) and g["adjusted_ratio"] > 1
        ]
        sure = row["adjusted_ratio_interval"][0] > 1 or row in clear
        headline = (
            f"There is a gap in {self.errors} ({_p(self.rate_p('p_value'))}): {_name(row)} "
            f"{'is' if sure else 'seems to be'} worse off{_own(row, self.rate_p('p_value'))}."
        )
        scores = "differ too" if _clear(self.p_value) else "do not differ clearly"
        return Finding(
            True,
            headline,
            f"{self.how_many_times(row['group'])}{self.also(clear, row)} Apart from any threshold, "
            f"the groups' scores {scores} ({_p(self.p_value)}).",
        )

    def in_scores(self) -> Finding:
        clear = sorted((g for g in self.groups if _clear(g["p_value"])), key=lambda g: g["p_value"])
        worse = [g for g in clear if g["worse"]]
        group = (worse or clear)[0]
        how, way = ("worse", "nearer to") if worse else ("better", "further from")
        headline = (
            f"There is a gap in the scores of {_PAIRS[self.side]} ({_p(self.p_value)}): "
            f"{self.who(group)} is {how} off than the rest{_own(group, self.p_value)}."
        )
        detail = f"Under like conditions, its scores lie {way} {self.errors} than other groups'"
        # A public page gives no figure that one chosen pair could move.
        if not self.least and (group["shift"] > 0) == group["worse"]:
            detail += f", by {abs(group['shift']):.2f} standard deviations on average"
        detail += f".{self.also(worse, group)}"
        if self.rates:
            detail += (
                f" {self.how_many_times(group['group'])} These errors alone do not show the gap "
                f"({_p(self.rate_p('p_value'))})."
            )
        return Finding(True, headline, detail)

    def untested(self) -> str:
        """A group that is too small to test must not vanish from the finding."""
        tested = {g["group"] for g in self.groups if g["p_value"] is not None}
        everyone = dict.fromkeys(
            g["group"] for side in self.facts["sides"].values() for g in side["groups"]
        )
        left = [name for name in everyone if name not in tested]
        if self.p_value is None or not left:
            return ""
        if self.least:
            return " Some groups have too few people to be tested."
        names = (
            _name({"group": name})
            + (
                f" ({row['errors']:,} errors in {row['pairs']:,} pairs)"
                if (row := self.by_name.get(name))
                else ""
            )
            for name in left
        )
        return f" Not tested, for too few people: {first_few(names, len(left))}."

    def finding(self) -> Finding:
        found = self._among_tested()
        return replace(found, headline=found.headline + self.untested())

    def _among_tested(self) -> Finding:
        if self.p_value is None:
            return Finding(
                False,
                f"There are too few people to judge {self.errors} by group.",
                "A gap of any size could be hidden.",
            )
        if _clear(self.rate_p("p_value")):
            return self.in_errors()
        if _clear(self.p_value):
            return self.in_scores()
        detail = f"That does not show fairness: {self.hidden()}"
        if _clear(raw := self.rate_p("unadjusted_p_value")):
            row = self.surest("ratio")
            detail += (
                f" With conditions ignored there is a gap ({_p(raw)}), and {_name(row)} meets it "
                f"in use. {self.how_many_times(row['group'])}"
            )
        return Finding(
            False,
            f"Under like conditions, no gap in {self.errors} was shown ({_p(self.p_value)}).",
            detail,
        )


def findings(facts: Facts, least: int = 0) -> list[Finding]:
    """One for each side. A gap comes first and, of two alike, that in false matches."""
    found = (_Side(facts, side, least).finding() for side in reversed(SIDES))
    return sorted(found, key=lambda finding: not finding.gap)
