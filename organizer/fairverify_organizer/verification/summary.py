"""A verification record in words."""

from dataclasses import asdict

from fairverify.errors import few_quoted
from fairverify.io.terminal import text_table, wrapped
from fairverify.metrics.shapes import SCORES
from fairverify.report.formats import TITLES, number

from .changes import SIGNS
from .probe import FINDINGS, PASSING
from .results import Probe, StepRun, Verification


def _scores(record: Verification) -> list[str]:
    claimed, again = record.judgement.submission, record.judgement.rerun
    if record.sealed or not claimed:
        rows = [[TITLES[key], number(again.scores[key], 10)] for key in SCORES] if again else []
        return [text_table(["", "Score"], rows)] if rows else []
    rows = []
    for key in SCORES:
        found = number(again.scores[key], 10) if again else "none"
        rows.append([TITLES[key], number(claimed.scores[key], 10), found])
    parts = [text_table(["", "Submitted", "Re-run"], rows)]
    if agreement := record.judgement.agreement:
        parts.append(
            f"{agreement.share:.2%} of pairs agree, and {agreement.identical:.2%} are identical. "
            f"The largest difference is {agreement.largest_difference:.3g}."
        )
    return parts


def _probe(probe: Probe) -> str:
    outcome = "passed" if probe.finding in PASSING else "FAILED, so it is not ranked"
    text = f"The probe {outcome}: {FINDINGS[probe.finding]}"
    if not (figures := probe.figures):
        return wrapped(f"{text} ({probe.reason}).")
    text += f" ({SIGNS[figures.sign]})." if figures.sign else "."
    text += f" It looked at {probe.pairs:,} pairs, in {figures.seconds:.1f} s."
    return wrapped(f"{text} The largest change was {figures.agreement.largest_difference:.2g}.")


def _step(run: StepRun) -> list[str]:
    peak = f"{run.outcome.peak_mb:.0f}" if run.outcome.peak_mb else "unseen"
    return [run.step, f"{run.outcome.seconds:.1f}", peak, run.log]


def describe(record: Verification) -> str:
    found = record.judgement
    verdict = found.verdict.replace("_", " ")
    if record.sealed and found.submission:
        verdict = f"the sealed run wrote {found.submission.name}"
    parts = [f"Verdict: {verdict}" + "".join(f"\n- {reason}" for reason in found.reasons)]
    if found.probe:
        parts.append(_probe(found.probe))
    parts += _scores(record)
    parts.append(text_table(["Step", "Seconds", "Peak MB", "Log"], map(_step, record.steps)))
    parts += [f"Training wrote {few_quoted(run.wrote)}." for run in record.steps if run.wrote]
    tolerances = (f"{name} {value:g}" for name, value in asdict(record.tolerances).items())
    holders = (f"{how} ({name})" for name, how in record.enforced.items())
    sandbox = f"Sandbox: {record.environment.sandbox}"
    if record.environment.sandbox == "none":
        sandbox = "NO SANDBOX: the code could have read the labels."
    lines = [
        f"Tolerances: {', '.join(tolerances)}",
        f"Limits held by: {', '.join(holders)}",
        sandbox,
    ]
    return "\n\n".join([*parts, "\n".join(lines)])
