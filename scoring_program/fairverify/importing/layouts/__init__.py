"""The layouts that `--format` names. Each module says what its own requires."""

from . import (
    bfw,
    bob,
    bt4vt,
    calfw,
    cfp,
    deepface,
    frvt,
    ijb,
    insightface_bin,
    kaldi,
    lfw,
    plain,
    pyeer,
    rfw,
    speechbrain,
    table,
    voxceleb,
)

LAYOUTS = {
    layout.name: layout
    for layout in (
        *(lfw.LAYOUT, calfw.LAYOUT, cfp.LAYOUT, rfw.LAYOUT, bfw.LAYOUT, ijb.LAYOUT),
        *(insightface_bin.LAYOUT, frvt.LAYOUT, bob.LAYOUT, pyeer.LAYOUT, pyeer.HISTOGRAM),
        *(deepface.LAYOUT, voxceleb.LAYOUT, voxceleb.VOXSRC, kaldi.LAYOUT, speechbrain.LAYOUT),
        *(bt4vt.LAYOUT, plain.OURS, plain.PAIRS, table.LAYOUT, table.SCORES),
    )
}
