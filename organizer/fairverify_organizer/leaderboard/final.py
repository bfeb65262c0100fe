"""The final: each finalist's code on the reserve, and the ranking of its scores there."""

import hashlib
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from fairverify import FairverifyError, FaultyReferenceError, Reference, SubmissionError
from fairverify.errors import few_quoted
from fairverify.io.baseline import Baseline
from fairverify.io.documents import read_json
from fairverify.io.outputs import check_empty, locked, sha256_of, write_json, write_text
from fairverify.io.pair_files import EMBEDDINGS
from fairverify.io.paths import BATCHES, RESERVE, Kit
from fairverify.io.photos import require_photos
from fairverify.io.terminal import note
from fairverify.io.text import tidy
from fairverify.io.zips import is_litter
from fairverify.scoring.submission import read_predictions

from ..building.reserve import read_batches
from ..verification.dealt import stand_ins
from ..verification.entry import Entry, digest_of
from ..verification.records import RECORD, Record
from ..verification.verifying import Confinement, Request, verify
from .admission import Admission, KitPhase
from .decisions import Decision
from .fact_sheets import credit_sheets, has_sheet
from .folders import TOOLS
from .judging import conclude, load_states, read_entries, unzipped
from .measuring import Measurer
from .output import ranking_page, write_ranking_csv
from .receipts import Receipt
from .results import Ranking
from .rule import Rule
from .teams import Contender

_MARK, _SEED = "final.json", 0


def _finalists(folder: Path, baseline: Path | None) -> tuple[dict[str, Path], list[str]]:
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
    passed_over = f"Passed over {few_quoted(others)}. A team's code is a folder or a .zip."
    return teams, [passed_over] * bool(others)


def _uploads(
    kit: Kit, source: Path, admission: Admission, scratch: Path
) -> tuple[dict[str, Path | None], list[str]]:
    """The test submission that counts for each team, as `rank` chooses it; and warnings."""
    folder = unzipped(source, scratch) if zipfile.is_zipfile(source) else source
    if not folder.is_dir():
        raise FairverifyError(f"{source} has no submissions. Give --uploads their folder or zip.")
    measurer = Measurer([Reference.load_with_groups(kit.reference("test"))], Rule("dense"), _SEED)
    entries, warnings = read_entries(folder, measurer, admission, set())
    return {e.team: folder / e.submission if e.merit else None for e in entries}, warnings


@dataclass(frozen=True)
class Final:
    kit: Kit
    out: Path
    confinement: Confinement
    _photos: Callable[[Path], str] = field(default_factory=lambda: cache(digest_of))

    def _run(self, code: Path, staged: Entry, folder: Path, upload: Path | None) -> Record:
        """On the reserve or, to reproduce an upload, on the test phase.

        A run's folder is named by all that it depends on, so none is done twice or overwritten.
        """
        split, settings = "test" if upload else RESERVE, self.confinement
        phase = self.kit.reference(split), self.kit.photos_of(split)
        variables = sorted(settings.install_variables) if staged.requirements else []
        inputs = staged.digest, upload and digest_of(upload), self._photos(phase[1]), variables
        key = repr((inputs, settings.limits, settings.gpu, settings.sandbox))
        out = folder / f"{split}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
        if not (out / RECORD).exists():
            shutil.rmtree(out, ignore_errors=True)  # the logs of a run that was stopped
            saved = out.with_suffix(".batches")
            verify(Request(code, upload, *phase, out, settings, probe=not upload, saved=saved))
            shutil.rmtree(saved, ignore_errors=True)
        return Record.load(out / RECORD)

    def _enter(
        self, entry: Contender, code: Path, folder: Path, upload: Path | None, measurer: Measurer
    ) -> Record:
        with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
            staged = Entry.stage(code, Path(scratch, "entry"))
            entry.fact_sheet |= has_sheet(staged.folder) or has_sheet(Path(scratch, "entry"))
        if not staged.embeds:
            raise SubmissionError(f"{code} has no embed command, which the final needs.")
        if upload and (record := self._run(code, staged, folder, upload)).verdict != "reproduced":
            entry.barred.append("it does not reproduce its test submission")
        elif (record := self._run(code, staged, folder, None)).verdict == "reproduced":
            vectors = record.path.with_name(EMBEDDINGS)
            measurer.fill(entry, vectors, read_predictions(vectors, measurer.reference.template))
        return record

    def _baseline(self, code: Path, measurer: Measurer) -> Baseline:
        note("The baseline")
        record = self._enter(entry := Contender(""), code, self.out / "baseline", None, measurer)
        if not entry.scores:
            raise FairverifyError(f"The baseline failed, so no team was run. See {record.path}.")
        return Baseline(entry.scores)

    def hold(
        self,
        folder: Path,
        baseline: Path | None,
        uploads: Path | None,
        fact_sheets: Path | None,
        decisions: list[Decision],
        scratch: Path,
    ) -> Ranking:
        """All that can be refused is refused before any code runs."""
        if not self.kit.reserve.is_dir():
            raise FaultyReferenceError(
                f"{self.kit.root} has no private/{RESERVE}, so it can hold no final. Give a kit "
                "that was built with a reserve, or use `verify` and `rank`."
            )
        if self.out.resolve().is_relative_to(folder.resolve()):
            raise FairverifyError(f"{self.out} lies among the entries. Choose another --out.")
        mark = {"format": 1, "batches": sha256_of(self.kit.reserve / BATCHES)}
        if not (self.out / _MARK).exists() or read_json(self.out / _MARK) != mark:
            check_empty(self.out)
        reserve = Reference.load_with_groups(self.kit.reserve)
        rule = Rule.choose(None, None, "dense", reserve)
        require_photos(self.kit.photos_of(RESERVE), reserve.images.ids)
        read_batches(self.kit.reserve, reserve)
        stand_ins(self.kit)
        if not (baseline or (reserve.baseline and reserve.baseline.fits(reserve.signature))):
            raise FairverifyError(
                "The baseline has no scores on the reserve as it now is. Run `fairverify baseline "
                "run`, or give an entry as --baseline."
            )
        teams, warnings = _finalists(folder, baseline)
        test = KitPhase.of(self.kit.reference("test"), None) if uploads else None
        admission = Admission(test.end if test else None, kit_phase=test, decisions=decisions)
        sent, doubts = _uploads(self.kit, uploads, admission, scratch) if uploads else ({}, [])
        entries = [Contender(team, submission=teams[team].name, is_sealed=True) for team in teams]
        for entry in entries:
            admission.admits(entry, entry.submission, Receipt(), is_sealed=True)
        warnings += doubts + admission.close(list(teams | sent))
        warnings += credit_sheets(entries, fact_sheets) if fact_sheets else []
        records, undecided = dict[str, Record](), []
        write_json(self.out / _MARK, mark, force=True)
        (runs := self.out / "runs").mkdir(mode=0o700, exist_ok=True)
        with locked(self.out, self.out):
            bar = self._baseline(baseline, Measurer([reserve], rule, _SEED)) if baseline else None
            measurer = Measurer(load_states(self.kit.reserve, bar), rule, _SEED)
            bar = measurer.reference.baseline
            for number, entry in enumerate(admitted := [e for e in entries if not e.barred], 1):
                team = entry.team
                note(f"Team {number} of {len(admitted)}: {team}")
                try:
                    if uploads and not sent.get(team):  # a slip in a name, or a deadline that moved
                        raise FairverifyError(f"{uploads} has no submission that counts for it.")
                    records[team] = self._enter(
                        entry, teams[team], runs / team, sent.get(team), measurer
                    )
                except SubmissionError as problem:
                    entry.barred.append("its code cannot be run")
                    entry.notes.append(str(problem))
                except Exception as problem:  # perhaps not the team's fault, and no other's
                    entry.barred.append("not run yet")
                    entry.notes.append(f"{problem} Mend that, or exclude it in --decisions.")
                    undecided.append(team)
            warnings += [doubt for record in records.values() for doubt in record.doubts]
            ranking = conclude(entries, records, measurer, bar, rule, admission, _SEED)
            ranking = replace(ranking, warnings=ranking.warnings + warnings, is_final=True)
            if undecided:
                ranking = replace(ranking, winners=[], undecided=undecided)
            write_json(self.out / "ranking.json", ranking, force=True)
            write_ranking_csv(ranking, self.out / "ranking.csv", force=True)
            write_text(self.out / "ranking.html", ranking_page(ranking), force=True)
        return ranking
