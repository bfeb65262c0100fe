"""The final: each finalist's code on the reserve, and the ranking of its scores there."""

import hashlib
import shutil
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fairverify import FairverifyError, FaultyReferenceError, SubmissionError
from fairverify.errors import Notice, few_quoted
from fairverify.io.baseline import Baseline
from fairverify.io.documents import read_json
from fairverify.io.outputs import check_empty, locked, sha256_of, write_json
from fairverify.io.paths import BATCHES, EMBEDDINGS, RESERVE, Kit
from fairverify.io.terminal import note
from fairverify.io.text import tidy
from fairverify.io.zips import is_litter, is_zip
from fairverify.scoring.submission import read_predictions

from ..verification.entry import Entry, digest_of
from ..verification.inputs import PhaseInputs
from ..verification.records import RECORD, Record
from ..verification.verifying import Confinement, Request, verify
from .admission import Admission
from .folders import TOOLS, credit_sheets, has_sheet, score_folder, unzipped
from .judging import Jury, load_states
from .measuring import Measurer
from .ranking import Ranking
from .receipts import Receipt
from .results import Contender
from .standings import Rule

_MARK, _SEED = "final.json", 0


def _finalists(folder: Path, baseline: Path | None) -> tuple[dict[str, Path], list[Notice]]:
    """Each team's code, and a warning of the other files."""
    teams, others = dict[str, Path](), []
    for path in sorted(folder.iterdir()):
        is_baseline = baseline and path.resolve() == baseline.resolve()
        if is_baseline or is_litter(path.name) or path.name in TOOLS:
            continue
        if not (path.is_dir() or path.suffix.lower() == ".zip"):
            others.append(path.name)
            continue
        team = tidy(path.name if path.is_dir() else path.stem)
        if teams.setdefault(team, path) != path:
            raise FairverifyError(f"{teams[team]} and {path} are one team's. Keep one.")
    if not teams or "entry.yaml" in others:
        raise FairverifyError(f"{folder} must hold a folder or a zip for each team, named for it.")
    text = f"Passed over {few_quoted(others)}. A team's code is a folder or a .zip."
    return teams, [Notice("entries-passed-over", text)] if others else []


@dataclass(frozen=True)
class Final:
    kit: Kit
    entries: Path
    out: Path
    confinement: Confinement
    baseline: Path | None
    uploads: Path | None
    fact_sheets: Path | None
    decisions: Path | None

    @cached_property
    def _reserve(self) -> PhaseInputs:
        return PhaseInputs(self.kit.reserve, self.kit.photos_of(RESERVE))

    @cached_property
    def _test(self) -> PhaseInputs:
        return PhaseInputs(self.kit.reference("test"), self.kit.photos_of("test"))

    def _uploads(
        self, admission: Admission, scratch: Path
    ) -> tuple[dict[str, Path | None], list[Notice]]:
        """The test submission that counts for each team, as `rank` chooses it; and warnings."""
        if not (source := self.uploads):
            return {}, []
        folder = unzipped(source, scratch) if is_zip(source) else source
        if not folder.is_dir():
            fix = "Give --uploads their folder or zip."
            raise FairverifyError(f"{source} has no submissions. {fix}")
        measurer = Measurer([self._test.reference], Rule("dense"), _SEED)
        entries, warnings = score_folder(folder, measurer, admission, ())
        return {e.team: folder / e.submission if e.merit else None for e in entries}, warnings

    def _run(self, code: Path, staged: Entry, folder: Path, upload: Path | None) -> Record:
        """On the reserve or, to reproduce an upload, on the test phase.

        A run's folder is named by all that it depends on, so none is done twice or overwritten.
        """
        phase, settings = self._test if upload else self._reserve, self.confinement
        variables = sorted(settings.install_variables) if staged.requirements else []
        inputs = staged.digest, upload and digest_of(upload), phase.photos_digest, variables
        key = repr((inputs, settings.limits, settings.gpu, settings.sandbox))
        out = folder / f"{phase.folder.name}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
        if not (out / RECORD).exists():
            shutil.rmtree(out, ignore_errors=True)  # the logs of a run that was stopped
            saved = out.with_suffix(".batches")
            verify(Request(code, phase, out, settings, upload, probe=not upload, saved=saved))
            shutil.rmtree(saved, ignore_errors=True)
        return Record(out / RECORD)

    def _enter(
        self, entry: Contender, code: Path, folder: Path, upload: Path | None, measurer: Measurer
    ) -> Record:
        with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
            staged = Entry(code, Path(scratch, "entry"))
            entry.fact_sheet |= has_sheet(staged.folder) or has_sheet(Path(scratch, "entry"))
        if not staged.embeds:
            raise SubmissionError(f"{code} has no embed command, which the final needs.")
        if upload and (record := self._run(code, staged, folder, upload)).verdict != "reproduced":
            entry.barred.append("it does not reproduce its test submission")
        elif (record := self._run(code, staged, folder, None)).verdict == "reproduced":
            vectors = record.path.with_name(EMBEDDINGS)
            measurer.fill(entry, vectors, read_predictions(vectors, measurer.reference.template))
        return record

    def _bar(self, code: Path, rule: Rule) -> Baseline:
        note("The baseline")
        measurer = Measurer([self._reserve.reference], rule, _SEED)
        record = self._enter(entry := Contender(""), code, self.out / "baseline", None, measurer)
        if not entry.scores:
            raise FairverifyError(f"The baseline failed, so no team was run. See {record.path}.")
        return Baseline(entry.scores)

    def _check(self) -> dict[str, object]:
        """Returns the mark by which `out` is known as this final's."""
        if not self.kit.reserve.is_dir():
            raise FaultyReferenceError(
                f"{self.kit.root} has no private/{RESERVE}, so it can hold no final. Give a kit "
                "that was built with a reserve, or use `verify` and `rank`."
            )
        if self.out.resolve().is_relative_to(self.entries.resolve()):
            raise FairverifyError(f"{self.out} lies among the entries. Choose another --out.")
        mark = {"format": 1, "batches": sha256_of(self.kit.reserve / BATCHES)}
        if not (self.out / _MARK).exists() or read_json(self.out / _MARK) != mark:
            check_empty(self.out)
        reserve = self._reserve.reference
        if not (self.baseline or (reserve.baseline and reserve.baseline.fits(reserve.signature))):
            raise FairverifyError(
                "The baseline has no scores on the reserve as it now is. Run `fairverify baseline "
                "run`, or give an entry as --baseline."
            )
        return mark

    def hold(self, scratch: Path) -> Ranking:
        """All that can be refused is refused before any code runs."""
        mark, reserve = self._check(), self._reserve.reference
        rule = Rule.choose(None, None, "dense", reserve)
        states = load_states(self.kit.reserve, reserve)
        teams, warnings = _finalists(self.entries, self.baseline)
        admission = Admission(self.kit.reference("test") if self.uploads else None, self.decisions)
        sent, caveats = self._uploads(admission, scratch)
        entries = [Contender(team, submission=teams[team].name, is_sealed=True) for team in teams]
        admitted = [e for e in entries if admission.admits(e, e.submission, Receipt(), True)]
        warnings += caveats + admission.close(list(teams | sent))
        warnings += credit_sheets(entries, self.fact_sheets) if self.fact_sheets else []
        undecided, uploads = [], self.uploads
        write_json(self.out / _MARK, mark, force=True)
        (runs := self.out / "runs").mkdir(mode=0o700, exist_ok=True)
        with locked(self.out, self.out):
            bar = self._bar(self.baseline, rule) if self.baseline else None
            measurer = (jury := Jury(states, bar, rule, _SEED)).measurer
            assert measurer
            for number, entry in enumerate(admitted, 1):
                team, upload = entry.team, sent.get(entry.team)
                note(f"Team {number} of {len(admitted)}: {team}")
                try:
                    if uploads and not upload:  # a slip in a name, or a deadline that moved
                        raise FairverifyError(f"{uploads} has no submission that counts for it.")
                    record = self._enter(entry, teams[team], runs / team, upload, measurer)
                    entry.take_record(record)
                    warnings += record.caveats
                except SubmissionError as problem:
                    entry.barred.append("its code cannot be run")
                    entry.note("code-refused", str(problem))
                except Exception as problem:  # perhaps not the team's fault, and no other's
                    entry.barred.append("not run yet")
                    entry.note("not-run", f"{problem} Mend that, or exclude it in --decisions.")
                    undecided.append(team)
            ranking = jury.conclude(entries, admission, warnings)
            winners, page = [] if undecided else ranking.winners, self.out / "ranking.html"
            ranking = replace(ranking, winners=winners, undecided=undecided, final_page=page)
            write_json(self.out / "ranking.json", ranking, force=True)
            ranking.write_csv(self.out / "ranking.csv", force=True)
            ranking.write_report(page, force=True)
        return ranking
