"""`results.json`: an audit's raw values, which every score and report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, InstanceOf, TypeAdapter, ValidationError

from fairverify import FairverifyError
from fairverify.encoding import Hidden, IfAny, Inline, to_json
from fairverify.errors import Notice
from fairverify.io.documents import check_format, read_json
from fairverify.io.provenance import stored_warnings
from fairverify.metrics.shapes import Interval, PerError, Scores
from fairverify.report.document import Wording

from .config import Budgets

RESULTS, EXAMPLES = "results.json", "examples.jpg"
Finite = Annotated[float, Field(strict=True, gt=-1e300, lt=1e300)]
_SCORER_KEYS = ("challenge", "findings", "rates", "gaps", "worst_fnmr", "every_group")


@dataclass(frozen=True)
class _StoredRates:
    highest_over_lowest: PerError[float | None]
    p_value: PerError[float | None]


@dataclass(frozen=True)
class _StoredGap:
    times: float | None
    interval: tuple[float, float | None]
    p_value: float


@dataclass(frozen=True)
class _StoredWorstGroup:
    target: float
    worst_fnmr: float | None
    worst_fnmr_interval: Interval | None


@dataclass(frozen=True)
class VerifierRates:
    """The scorer's JSON for a verifier's test pairs, and the parts of it that reports show.

    It is kept as it was written, because each release's scorer has other keys.
    """

    written: Inline[dict[str, Any]]
    challenge: Hidden[Scores]
    findings: Hidden[Sequence[Wording]] = ()
    rates: Hidden[_StoredRates | None] = None
    gaps: Hidden[PerError[_StoredGap | None] | None] = None
    every_group: Hidden[Sequence[_StoredWorstGroup]] = ()

    @classmethod
    def of(cls, document: dict[str, Any]) -> "VerifierRates":
        written = {key: document[key] for key in _SCORER_KEYS if key in document}
        return TypeAdapter(cls).validate_python(written | {"written": written})


@dataclass(frozen=True, kw_only=True)
class AuditedModel:
    kind: str  # classifier or verifier
    classes: Annotated[list[str], Field(min_length=2)]
    groups: IfAny[list[str]] = None
    test_size: IfAny[int] = None
    fingerprint: str  # of the model and its data
    threshold: IfAny[float] = None  # this and the next two are a verifier's
    members_known: IfAny[bool] = None
    verifier: Inline[VerifierRates | None] = None


@dataclass(frozen=True)
class RawValues:
    """Of one run. A metric that is in neither was skipped, or is still to come."""

    raw: dict[str, Finite]
    undefined: dict[str, str]  # with the reason


@dataclass(frozen=True, kw_only=True)
class AuditResults:
    format: int = 1
    others: Inline[dict[str, Any] | None] = None  # stored keys that this release does not know
    name: str
    model: Inline[AuditedModel]
    accuracy: Finite
    accuracies: IfAny[list[float]] = None  # where each run has a model of its own
    quick: bool
    budgets: Budgets
    seed: IfAny[int] = None
    witness: IfAny[list[list[float]]] = None  # the model's logits for a few test cases
    warnings: list[InstanceOf[Notice]]
    seconds: float = 0
    runs: list[RawValues]

    @property
    def findings(self) -> Sequence[Wording]:
        return self.model.verifier.findings if self.model.verifier else ()

    @property
    def has_gap(self) -> bool:
        return any(finding.gap for finding in self.findings)


def results_file(path: Path) -> Path:
    """A results file, an audit's folder, or a run that has been audited."""
    places = [path / RESULTS, path / "audit" / RESULTS, path / "audit-quick" / RESULTS]
    return next((place for place in places if place.exists()), places[0]) if path.is_dir() else path


def read_results(path: Path) -> AuditResults:
    stored = read_json(path)
    check_format(stored, path)
    try:
        verifier = VerifierRates.of(stored) if "challenge" in stored else None
        warnings = stored_warnings(stored, "from-audit")
        inner = {"model": stored | {"verifier": verifier}, "warnings": warnings, "others": None}
        results = TypeAdapter(AuditResults).validate_python(stored | inner)
    except (ValidationError, TypeError):
        raise FairverifyError(
            f"{path} is not an audit's {RESULTS}. Give the folder that an audit wrote."
        ) from None
    known = to_json(results)
    return replace(results, others={key: stored[key] for key in stored if key not in known})
