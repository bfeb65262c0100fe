"""A verification record in words."""

from typing import Any

from fairverify.errors import first_few, quote
from fairverify.kit.terminal import text_table, wrapped
from fairverify.metric.scores import SCORES
from fairverify.report.formats import TITLES, number

from .changes import SIGNS
from .probe import FINDINGS, PASSING


def _scores(record: dict[str, Any]) -> list[str]:
    again = (record["rerun"] or {}).get("scores")
    if record["sealed"]:
        rows = ([TITLES[key], number(again[key], 10)] for key in SCORES) if again else None
        return [text_table(["", "Score"], rows)] if rows else []
    claimed = record["submission"]["scores"]
    both = (
        [TITLES[key], number(claimed[key], 10), number(again[key], 10) if again else "none"]
        for key in SCORES
    )
    parts = [text_table(["", "Submitted", "Re-run"], both)]
    if found := record["agreement"]:
        parts.append(
            f"{found['share']:.2%} of pairs agree, and {found['identical']:.2%} are identical. "
            f"The largest difference is {found['largest_difference']:.3g}."
        )
    return parts


def _probe(probe: dict[str, Any]) -> str:
    outcome = "passed" if probe["finding"] in PASSING else "FAILED, so it can win no prize"
    text = f"The probe {outcome}: {FINDINGS[probe['finding']]}"
    if "reason" in probe:
        return wrapped(f"{text} ({probe['reason']}).")
    text += f" ({SIGNS[probe['sign']]})." if probe["sign"] else "."
    text += f" It looked at {probe['pairs']:,} pairs, in {probe['seconds']:.1f} s."
    text += f" The largest change was {probe['largest_difference']:.2g}"
    if probe["rounding"] is not None:
        text += f", and the entry's own rounding explains up to {probe['rounding']:.2g}"
    return wrapped(f"{text}.")


def describe(record: dict[str, Any]) -> str:
    verdict = record["verdict"].replace("_", " ")
    if record["sealed"] and record["submission"]:
        verdict = f"the sealed run wrote {record['submission']['name']}"
    parts = [f"Verdict: {verdict}" + "".join(f"\n- {reason}" for reason in record["reasons"])]
    if record["probe"]:
        parts.append(_probe(record["probe"]))
    parts += _scores(record)
    steps = (
        [
            s["step"],
            f"{s['seconds']:.1f}",
            f"{s['peak_mb']:.0f}" if s["peak_mb"] else "unseen",
            s["log"],
        ]
        for s in record["steps"]
    )
    parts.append(text_table(["Step", "Seconds", "Peak MB", "Log"], steps))
    parts += [
        f"Training wrote {first_few(map(quote, step['wrote']), len(step['wrote']))}."
        for step in record["steps"]
        if step.get("wrote")
    ]
    sandbox = record["environment"]["sandbox"]
    facts = [
        "Tolerances: "
        + ", ".join(f"{name} {value:g}" for name, value in record["tolerances"].items()),
        "Limits held by: "
        + ", ".join(f"{how} ({name})" for name, how in record["enforced"].items()),
        "NO SANDBOX: the code could have read the labels."
        if sandbox == "none"
        else f"Sandbox: {sandbox}",
    ]
    return "\n\n".join([*parts, "\n".join(facts)])
