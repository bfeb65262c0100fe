"""What `fairverify build` and `fairverify check` found, as text."""

from fairverify.errors import count
from fairverify.io.terminal import text_table, wrapped
from fairverify.metrics.shapes import SIDES, SideName
from fairverify.report.formats import times
from fairverify.stats.disparity import POWER

from .checking import EXAMPLE_RATE
from .results import Build, Check, GroupCoverage, SideCoverage

_WHY_NO_LEAK = {
    "nothing": "`split` made this reference for your own use, so it has no one to leak to. Do not "
    "run a challenge on it: `fairverify build` makes lists for that.",
    "ids": "Participants are given no list of pairs, so only the ids and the photos can leak.",
}
_SMALLEST_GAP = (
    f"The smallest gap is about the least that `score` would find {POWER:.0%} of the time: a shift "
    "of the group's scores in standard deviations, and its effect where other groups' error rate "
    f"is {EXAMPLE_RATE:.0%}."
)


def describe_build(build: Build) -> str:
    rows = []
    for name, split in build.splits.items():
        pairs = ["", ""]
        if phase := split.phase:
            pairs = [f"{phase.pairs:,}", " / ".join(map(str, phase.complete_strata.values()))]
        rows.append([name, f"{split.people:,}", f"{split.images:,}", *pairs])
    header = ["Split", "People", "Images", "Pairs", "Complete strata (positive / negative)"]
    parts = [text_table(header, rows)]
    if build.left_out:
        reasons = "".join(f"\n- {size:,}: {reason}" for reason, size in build.left_out.items())
        total = count(sum(build.left_out.values()), "photo")
        parts.append(f"Left out, {total}. private/left_out.csv lists the annotated ones.{reasons}")
    if build.photo_size:
        parts.append("Every photo was scaled and cut to {} by {} pixels.".format(*build.photo_size))
    if build.fmr:
        parts.append(f"The terms rank by the worst-group FNMR at an FMR of {build.fmr:g}.")
    parts.append(
        f"Wrote {build.kit}. Keep its private/ and reference_data/ secret.\n"
        "Next: edit its competition.yaml and pages/, then run `fairverify bundle`."
    )
    return "\n\n".join(parts)


def _group_row(group: GroupCoverage) -> list[str]:
    people, gap = ["", ""], "none"
    if group.effective_people is not None and group.largest_share is not None:
        people = [f"{group.effective_people:.0f}", f"{group.largest_share:.0%}"]
    if least := group.smallest_gap:
        gap = f"{least.shift:.2f} sd, or {times(least.times_the_errors)} times the errors"
    return [group.group, f"{group.pairs:,}", str(group.strata), *people, gap]


def _side(name: SideName, side: SideCoverage, all_strata: bool) -> list[str]:
    people = ["Effective people", "Top person's share of a cell", "Smallest gap"]
    groups = text_table(["Group", "Pairs", "Strata", *people], map(_group_row, side.groups))
    parts = [
        f"{name.capitalize()} pairs: {side.complete_strata:,} of {len(side.strata):,} strata hold "
        f"every group\n{groups}"
    ]
    if all_strata:
        strata = ([*row.pairs.values(), row.stratum] for row in side.strata)
        parts.append(text_table([*(group.group for group in side.groups), "Stratum"], strata))
    return parts


def describe_check(check: Check, all_strata: bool) -> str:
    parts = [part for name in SIDES for part in _side(name, check.sides[name], all_strata)]
    parts.append(wrapped(_SMALLEST_GAP))
    oddities = "".join(f"\n- {oddity.message}" for oddity in check.oddities)
    parts.append(f"Oddities:{oddities or ' none'}")
    if check.given_out != "nothing":
        probes = (
            [name, f"{probe.auc:.3f}", "LEAK" if probe.leak else "ok"]
            for name, probe in check.probes.items()
        )
        parts.append(text_table(["Leak probe", "AUC", ""], probes))
    if why := _WHY_NO_LEAK.get(check.given_out):
        parts.append(wrapped(why))
    if check.fix:
        causes = "".join(f"\n- {leak}" for leak in check.leaks)
        parts.append(f"What participants get gives labels away:{causes}\n{wrapped(check.fix)}")
    if check.fault:
        parts.append(f"Its bias cannot be scored. {check.fault}")
    return "\n\n".join(parts)
