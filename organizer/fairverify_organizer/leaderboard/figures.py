"""The ranking's charts."""

from functools import partial
from typing import TYPE_CHECKING

from fairverify.metrics.shapes import BIAS_OF, SIDES, Scores
from fairverify.report.document import Chart
from fairverify.report.drawing import COLOURS, label
from fairverify.scoring.local.figures import Marker, draw_trade_off

from .results import GroupTreatment, Standing, resampled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWN_TEAMS, _NAMED_TEAMS, _DRAWN_GROUPS = 25, 10, 10


def trade_offs(teams: list[Standing], baseline: Scores | None) -> list[Chart]:
    ranked = [Marker(row.team, row.merit.scores) for row in teams if row.position and row.merit]
    markers = ranked[:_NAMED_TEAMS] + ([Marker("Baseline", baseline)] if baseline else [])
    caption = "Accuracy against bias on {} pairs. Nearer the lower left is better."
    return [
        Chart(caption.format(side), partial(draw_trade_off, systems=markers, key=key), name=key)
        for side, key in BIAS_OF.items()
        if markers
    ]


def ranges(teams: list[Standing]) -> Chart | None:
    rows = resampled(teams)[:_DRAWN_TEAMS]

    def draw(figure: "Figure") -> None:
        last = max(row.rank_interval[1] for row in rows if row.rank_interval)
        axes = figure.subplots()
        for y, row in enumerate(rows):
            assert row.position and row.rank_interval and row.position_shares
            areas = [330 * share for share in row.position_shares[:last]]
            axes.plot(row.rank_interval, [y, y], color="#4f5b6b", lw=0.8, zorder=1)
            axes.scatter(range(1, last + 1), [y] * last, areas, COLOURS[5], linewidths=0)
            axes.plot(row.position, y, "x", color="black")
        axes.set_yticks(range(len(rows)), [label(row.team, 24) for row in rows])
        axes.set_xticks(range(1, last + 1, -(-last // 15)))
        axes.set(xlim=(0.4, last + 0.6), ylim=(len(rows) - 0.4, -0.6), xlabel="Position")

    caption = (
        "A cross is the official position. A disc's area is how often the team would land there "
        "with other people in the test; the line covers at least 95% of those draws."
    )
    alt = "For each team, how often it takes each position when the people are resampled."
    return Chart(caption, draw, (5.4, 1.0 + 0.32 * len(rows)), alt, "ranges") if rows else None


def worst_groups(groups: list[GroupTreatment]) -> Chart | None:
    def draw(figure: "Figure") -> None:
        from matplotlib.ticker import MaxNLocator

        for axes, side in zip(figure.subplots(2, sharex=True), SIDES, strict=True):
            rows = [row for row in groups if row.side == side][:_DRAWN_GROUPS]
            axes.barh(range(len(rows)), [row.worst_in for row in rows], color=COLOURS[0])
            axes.set_yticks(range(len(rows)), [label(row.group, 24) for row in rows])
            axes.set(title=f"{side.capitalize()} pairs", xlim=(0, groups[0].entries))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.invert_yaxis()
        axes.set_xlabel("Entries in which it is worst")

    caption = "In how many of the ranked entries each group has the lowest AUC."
    return Chart(caption, draw, name="worst_groups") if groups else None
