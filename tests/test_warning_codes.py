"""Each warning has a code, the docs list them all, and the code survives every way out."""

import copy
import re

import pandas as pd
import pytest

import fairverify
from fairverify.encoding import to_json
from fairverify.errors import Notice
from support import DEV, ROOT, SAMPLE

PACKAGES = ("scoring_program", "organizer", "baseline", "audit")


def test_the_docs_list_exactly_the_codes_of_the_source():
    source = "".join(path.read_text() for name in PACKAGES for path in (ROOT / name).rglob("*.py"))
    listed = re.findall(r"^\| `(.+?)` \|", (ROOT / "docs/warnings.md").read_text(), re.M)
    assert len(listed) == len(set(listed)) > 100
    assert set(re.findall(r'(?:Notice|\.note)\(\s*"([^"]+)",', source)) - set(listed) == set()
    assert [code for code in listed if f'"{code}"' not in source] == []


def test_a_code_reaches_the_result_the_json_and_the_warning():
    upside_down = pd.read_csv(SAMPLE).assign(SCORE=lambda frame: -frame.SCORE)
    with pytest.warns(fairverify.FairverifyWarning) as caught:
        result = fairverify.score(upside_down, DEV)
    (notice,), document = copy.deepcopy(result.warnings), result.to_dict()
    assert (
        [notice.code] == [caught[0].message.code] == document["warning_codes"] == ["below-chance"]
    )
    assert document["warnings"] == [notice] and type(document["warnings"][0]) is str


def test_a_stored_document_is_written_again_as_it_was():
    coded = to_json({"warnings": [Notice("a-code", "Some text.")]})
    for stored in (coded, {"warnings": ["From an earlier release."]}, {"warnings": 0.5}):
        assert to_json(stored) == stored
