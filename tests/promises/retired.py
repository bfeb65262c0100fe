"""What the current release documents, and today's code has dropped on purpose.

Each entry gives the words by which CHANGELOG.md names it in an upgrade step.
"""

_TWO_SYSTEMS = "`a`, `b`, `differences` or `verdict`"
_TWO_SYSTEM_KEYS = dict.fromkeys((".a", ".b", ".verdict", ".differences"), _TWO_SYSTEMS)
_DIFFERENCES = {
    f"differences.{score}.{key}": _TWO_SYSTEMS
    for score in ("accuracy", "bias_positive", "bias_negative")
    for key in ("difference", "interval", "better", "basis")
}

_LEFT_OUT = "`overlooked` or `reversal`"
_OVERLOOKED = [
    f"systems[].every_group[].overlooked{k}" for k in ("", "[].group", "[].error", "[].rate")
]
_REVERSAL = ["choice.reversal", "choice.reversal.group", "choice.reversal.best"]

NAMES = {"fairverify.compare": "`fairverify.compare`", "(compare)": "`fairverify.compare`"}
REPEATS = dict.fromkeys([("score", "--fmr"), ("compare", "--fmr")], "an option twice")
KEYS = {
    "score --details": {"every_group[].overlooked": _LEFT_OUT},
    "evaluate": dict.fromkeys(_OVERLOOKED + _REVERSAL, _LEFT_OUT),
    "compare": _TWO_SYSTEM_KEYS | _DIFFERENCES | {"choice.reversal": _LEFT_OUT},
    "(compare_all).to_dict()": _TWO_SYSTEM_KEYS,
    "rank": {"teams[].rerun_position": "`rerun_position`"},
}
