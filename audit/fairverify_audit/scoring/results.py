"""`results.json`: an audit's raw values, which every score and report is made from."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fairverify import FairverifyError
from fairverify.io.documents import check_format, is_number, read_json
from fairverify.io.outputs import PathLike

from .catalogue import DIMENSIONS, METRICS
from .scores import Config, correlations, score_audit

RESULTS, EXAMPLES = "results.json", "examples.jpg"
# What two audits must share, if their scores are to be compared.
_SETTINGS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "budgets": lambda audit: audit["budgets"],
    "kind of model": lambda audit: audit["kind"],
    "number of classes": lambda audit: len(audit["classes"]),
    "number of groups": lambda audit: len(audit.get("groups", ())),
}


def results_file(path: Path) -> Path:
    """A results file, an audit's folder, or a run that has been audited."""
    places = [path / RESULTS, path / "audit" / RESULTS, path / "audit-quick" / RESULTS]
    return next((place for place in places if place.exists()), places[0]) if path.is_dir() else path


def read_results(path: Path) -> dict[str, Any]:
    stored = read_json(path)
    check_format(stored, path)
    try:
        values = [value for run in stored["runs"] for value in run["raw"].values()]
        sound = all(
            map(is_number, [*values, stored["accuracy"], stored["budgets"]["clever_radius"]])
        )
        sound &= (
            all(isinstance(run["undefined"], dict) for run in stored["runs"])
            and len(stored["classes"]) > 1
        )
        sound &= {"name", "kind", "quick", "fingerprint"} <= set(stored)
    except (KeyError, TypeError, AttributeError):
        sound = False
    if not sound:
        raise FairverifyError(
            f"{path} is not an audit's {RESULTS}. Give the folder that an audit wrote."
        )
    return stored


def aggregate(
    results: Sequence[PathLike], *, limits: str = "theoretical", config: PathLike | None = None
) -> dict[str, Any]:
    """Score stored audits again, side by side. No model is run."""
    settings = Config.load(Path(config) if config else None, limits)
    audits = [score_audit(read_results(results_file(Path(path))), settings) for path in results]
    if len({audit["name"] for audit in audits}) < len(audits):
        for audit, path in zip(audits, results, strict=True):
            audit["name"] = str(path)
    # One audit given twice would count its runs twice.
    distinct = {
        (audit["fingerprint"], audit.get("seed"), str(audit["budgets"])): audit for audit in audits
    }
    runs = [run for audit in distinct.values() for run in audit["runs"]]
    warnings = [f"{audit['name']}: {text}" for audit in audits for text in audit["warnings"]]
    if unlike := [
        what for what, of in _SETTINGS.items() if any(of(a) != of(audits[0]) for a in audits)
    ]:
        warnings.append(
            f"These audits differ in their {' and '.join(unlike)}, so their scores are not "
            "directly comparable."
        )
    if any(
        a["budgets"].get(key) != value for key, value in settings.budgets.items() for a in audits
    ):
        warnings.append(f"The budgets in {config} apply only to a new audit, not to stored ones.")
    pooled = {
        "metrics": correlations(runs, list(METRICS)),
        "dimensions": correlations(runs, DIMENSIONS),
    }
    return {
        "format": 1,
        "audits": audits,
        "correlations": pooled if len(audits) > 1 else audits[0]["correlations"],
        "warnings": warnings,
    }
