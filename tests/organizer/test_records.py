"""A stored record counts for the submission that it is about, however that is packed."""

import json
import shutil

import numpy as np
import pytest

from fairverify import Embeddings, Reference
from fairverify.io.signature import fingerprint
from fairverify.metrics.cosines import unit_rows
from fairverify_organizer.building.leaks import earlier_states
from support import ROOT, put, run_json

STORED = ROOT / "tests/promises/acddaf2/challenge"


def unrounded_scores(embeddings, template):
    """As the releases that did not round took them. The last bits depend on the processor."""
    units, offsets = unit_rows(embeddings.vectors), embeddings.offsets
    rows = np.array([embeddings.ids.index(template.ids[code]) for code in template.used])
    first, second = rows[np.searchsorted(template.used, [template.first, template.second])]
    cosines = (units[first][:, None, :] @ units[second][:, :, None]).ravel()
    return cosines if offsets is None else cosines - (offsets[first] + offsets[second])


@pytest.mark.parametrize("has_offsets", [False, True])
@pytest.mark.parametrize("is_amended_since", [False, True])
def test_a_record_of_unrounded_cosines_fits_a_repacked_copy(
    has_offsets, is_amended_since, tmp_path
):
    stored = shutil.copytree(STORED, tmp_path / "stored")
    test, run = stored / "blind/reference_data/test", stored / "runs/ours"
    then = Reference.load(earlier_states(test)[0] if is_amended_since else test)
    given = Embeddings.load(run / "embeddings.npz")
    offsets = np.linspace(0, 0.1, len(given.ids)) if has_offsets else None
    ours = Embeddings(given.ids, given.vectors, offsets)
    record = json.loads((run / "verification.json").read_text())
    record["submission"]["fingerprint"] = fingerprint(unrounded_scores(ours, then.template))
    record["reference"]["signature"] = then.signature
    path = put(tmp_path / "record/verification.json", json.dumps(record))
    (teams := tmp_path / "teams").mkdir()
    ours.select(ours.ids[::-1]).write(teams / "same.zip")
    Embeddings(ours.ids, ours.vectors * (1 + 1e-4 * ours.vectors), offsets).write(
        teams / "near.zip"
    )
    ranking = run_json("rank", teams, "--verifications", path, "--reference", test)
    verdicts = {row["team"]: row["verification"] for row in ranking["teams"]}
    assert verdicts == {"same": "reproduced", "near": None}
