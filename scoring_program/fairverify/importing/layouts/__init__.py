"""The layouts that `--format` names. Where a list shows two, the earlier one is taken."""

from . import calfw, cfp, insightface_bin, lfw, pyeer, rfw, tables

LAYOUTS = {
    layout.name: layout
    for layout in (
        *(insightface_bin.LAYOUT, rfw.LAYOUT, lfw.LAYOUT, calfw.LAYOUT, cfp.LAYOUT),
        *(*tables.TABLES, pyeer.LAYOUT, pyeer.HISTOGRAM),
    )
}
