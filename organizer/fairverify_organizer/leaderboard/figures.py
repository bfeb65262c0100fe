"""The ranking's own figures."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fairverify.report.drawing import COLOURS, label

from .results import GroupTreatment, Standing

RANGES = (
    "A cross is the official position. A disc's area is how often the team would land there with "
    "other people in the test; the line covers at least 95% of those draws."
)
_DRAWN_GROUPS = 10


def draw_ranges(figure: Figure, teams: list[Standing]) -> None:
    last = max(row.rank_interval[1] for row in teams if row.rank_interval)
    axes = figure.subplots()
    for y, row in enumerate(teams):
        if not (row.position and row.rank_interval and row.position_shares):
            continue
        areas = [330 * share for share in row.position_shares[:last]]
        axes.plot(row.rank_interval, [y, y], color="#4f5b6b", lw=0.8, zorder=1)
        axes.scatter(range(1, last + 1), [y] * last, areas, COLOURS[5], linewidths=0)
        axes.plot(row.position, y, "x", color="black")
    axes.set_yticks(range(len(teams)), [label(row.team, 24) for row in teams])
    axes.set_xticks(range(1, last + 1, -(-last // 15)))
    axes.set(xlim=(0.4, last + 0.6), ylim=(len(teams) - 0.4, -0.6), xlabel="Position")


def draw_worst_groups(figure: Figure, rows: list[GroupTreatment]) -> None:
    for axes, side in zip(figure.subplots(2, sharex=True), ("positive", "negative"), strict=True):
        own = [row for row in rows if row.side == side][:_DRAWN_GROUPS]
        axes.barh(range(len(own)), [row.worst_in for row in own], color=COLOURS[0])
        axes.set_yticks(range(len(own)), [label(row.group, 24) for row in own])
        axes.set(title=f"{side.capitalize()} pairs", xlim=(0, rows[0].entries))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.invert_yaxis()
    axes.set_xlabel("Entries in which it is worst")
