"""How every report opens: the finding, and one picture."""

from collections.abc import Sequence
from functools import partial

from ..metrics.shapes import PerError
from ..stats.finding import Finding
from .finding import Wording
from .formats import share
from .group_rates import GroupRow, worst_served
from .latex import Drawing
from .markup import Html, tag


def finding_box(words: Wording | None) -> Html:
    if words is None:
        return Html()
    text = tag("p", tag("strong", words.headline), " ", words.detail, cls="gap" * words.gap)
    return tag("div", text, cls="finding")


def picture(drawing: Drawing, cls: str = "") -> Html:
    from .drawing import as_image, canvas

    with canvas(*drawing.size) as figure:
        drawing.draw(figure)
        return as_image(figure, drawing.alt or drawing.caption, drawing.caption, cls)


def shown_groups(rows: Sequence[GroupRow], finding: Finding | None) -> list[GroupRow]:
    """They include all that the finding names."""
    if finding is None:
        return worst_served(rows)
    named = [own.group for own in (*finding.scores[:1], *finding.unproven.values()) if own]
    for ratio in finding.ratios.values():
        if ratio and ratio.clear:
            named += [ratio.group, ratio.against]
    return worst_served(rows, named)


def rates_drawing(
    rows: Sequence[GroupRow], overall: PerError[float], finding: Finding | None
) -> Drawing:
    from .group_figures import draw_group_rates

    shown, ratios = shown_groups(rows, finding), finding.ratios if finding else PerError(None, None)
    named = PerError.of(lambda kind: own.group if (own := ratios[kind]) and own.clear else "")
    caption = (
        "Further right is worse. The bars are 95% intervals, the dashed line is the overall rate, "
        "and a diamond marks a group that the finding names."
    )
    if len(shown) < len(rows):
        caption += f" These are {len(shown)} of {len(rows):,} groups."
    alt = "; ".join(
        f"{row.group}: FMR {share(row.rates.fmr)}, FNMR {share(row.rates.fnmr)}" for row in shown
    )
    draw = partial(draw_group_rates, rows=shown, overall=overall, named=named)
    return Drawing(caption, draw, (7.5, 0.9 + 0.38 * len(shown)), alt)
