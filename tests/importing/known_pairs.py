"""One simulated list of known pairs, written in each layout, and ways to damage it."""

import json
import re
import shlex
import shutil
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from fairverify.cli import root
from support import literal_scores, put, run_json

PEOPLE = range(3, 15)
TABLE = ("--subjects", "people.csv", "--protected", "sex")
SAMPLES = ("--samples", "samples.txt", *TABLE)


def _trials():
    rng = np.random.default_rng(0)
    photos = [(person, n) for person in PEOPLE for n in (1, 2, 3)]
    for (p, i), (q, j) in rng.permutation(list(combinations(photos, 2))).tolist():
        if p == q or (p % 2 == q % 2 and rng.random() < 0.2):
            s, same = round(rng.normal(3 * (p == q)), 5), int(p == q)
            yield {
                **{
                    "p": p,
                    "i": i,
                    "q": q,
                    "j": j,
                    "l": same,
                    "s": s,
                    "d": -s,
                    "n": round(1e5 * s) + 10**6,
                },
                **{"a": f"{p}/{i}.jpg", "b": f"{q}/{j}.jpg", "t": 7 * p + i, "u": 7 * q + j},
                **{
                    "w": "target" if same else "nontarget",
                    "g": "fm"[p % 2],
                    "f": 1 + (p + q + i) % 5,
                },
            }


TRIALS = list(_trials())


@dataclass(frozen=True)
class Form:
    """Cells are parted by spaces here, and by `separator` in the file."""

    layout: str
    header: str
    row: str
    options: tuple = TABLE
    separator: str = " "
    score: str = "s"  # the key of what the predictions must hold
    samples: str = "{a} {b}"  # as the reference must name them
    is_shown: bool = False  # with no header, by labels that agree with the people

    @property
    def asked(self):
        """The option that it needs."""
        return () if self.header or self.is_shown else ("--format", self.layout)


FORMS = [
    Form("kaldi", "", "{a} {b} {s}"),
    Form("kaldi", "", "{t} {u} {s}", SAMPLES, samples="{t} {u}"),
    Form("kaldi", "", "{a} {b} {n}", separator=",", score="n"),
    Form("kaldi", "", "{a} {b} {s} {w}"),
    Form("kaldi", "", "{a} {b} {w}", (), score=""),
    Form("speechbrain", "", "{a} {b} {l} {s}"),
    Form("speechbrain", "", "{t} {u} {l} {n}", (), score="n", samples="{t} {u}"),
    Form("voxceleb", "", "{l} {a} {b}", score="", is_shown=True),
    Form("voxceleb", "", "{l} {t} {u} {s}", (), "\t", samples="{t} {u}"),
    Form("voxsrc", "", "{s} {a} {b}"),
    Form("ijb", "", "{t} {u} {l}", (), score="", samples="{t} {u}"),
    Form("pairs", "", "{a} {b} {l}", (), score="", is_shown=True),
    Form("pairs", "", "{a} {b}", score="", is_shown=True),
    Form("bob", "", "{p} {q} {b} {s}", samples="{p} {b}"),
    Form("bob", "", "{p} {t} {q} {u} {s}", (), samples="{t} {u}"),
    Form(
        "bob",
        "probe_template_id probe_subject_id bio_ref_template_id bio_ref_subject_id score",
        "{t} {p} {u} {q} {s}",
        separator=",",
        samples="{t} {u}",
    ),
    Form(
        "frvt",
        "enrollTempl verifTempl simScore returnCode",
        "{t}.template {u}.template {s} 0",
        SAMPLES,
        samples="{t}.template {u}.template",
    ),
    Form("bt4vt", "ref_file com_file sc lab", "{a} {b} {s} {l}", separator=","),
    Form("deepface", "file_x file_y decision VGG_cosine", "{a} {b} {l} {d}", separator=","),
    Form("fairverify", "TEMPLATE_ID1 TEMPLATE_ID2 SCORE", "{a} {b} {s}", separator=","),
    Form(
        "bfw",
        "fold p1 p2 label id1 id2 att1 att2 vgg16",
        "{f} {a} {b} {l} {p} {q} {g} {g} {s}",
        (),
        ",",
    ),
    Form(
        "rfw",
        "Class_ID_s1 img_id_s1 Class_ID_s2 img_id_s2 issame cos_dist",
        "{g}/{p} {i} {g}/{q} {j} {l} {d}",
        (),
        ",",
        samples="{g}/{p}/{i} {g}/{q}/{j}",
    ),
    Form("table", "img1 img2 label fold score", "{a} {b} {l} {f} {s}", separator=","),
    Form("table", "img1 img2 label fold", "{a} {b} {l} {f}", separator=";", score=""),
    Form("table", "left right distance same", "{t} {u} {d} {l}", (), ",", samples="{t} {u}"),
    Form("scores", "label similarity", "{l} {s}", (), ",", samples=""),
]
_LFW = "P{p}/P{p}_000{i} P{q}/P{q}_000{j}"
OTHERS = [
    Form("lfw", "", "P{p} {i} P{q} {j}", (), "\t", "", _LFW),
    Form("lfw", "name imagenum1 name imagenum2", "P{p} {i} P{q} {j}", (), ",", "", _LFW),
    Form(
        "calfw", "", "P{p}_{i}.jpg {l}|P{q}_{j}.jpg {l}", (), " ", "", "P{p}_{i}.jpg P{q}_{j}.jpg"
    ),
]


@dataclass(frozen=True)
class Written:
    header: list
    rows: list

    @classmethod
    def of(cls, form):
        def lines(trial):
            is_short = form.layout == "lfw" and trial["l"]
            return ("P{p} {i} {j}" if is_short else form.row).format(**trial).split("|")

        return cls(form.header.split(), [line.split() for trial in TRIALS for line in lines(trial)])

    def moved(self, first, second):
        def swap(cells):
            order = {first: second, second: first} if max(first, second) < len(cells) else {}
            return [cells[order.get(n, n)] for n in range(len(cells))]

        return Written(swap(self.header), list(map(swap, self.rows)))

    def headless(self):
        return replace(self, header=[])

    def counted(self, place, start, title):
        def add(cells, cell):
            return [*cells[:place], cell, *cells[place:]]

        rows = [add(row, str(n)) for n, row in enumerate(self.rows, start)]
        return Written(self.header and add(self.header, title), rows)

    def blanked(self, row, place):
        rows = [list(cells) for cells in self.rows]
        rows[row][min(place, len(rows[row]) - 1)] = ""
        return replace(self, rows=rows)

    def text(self, separator):
        return "".join(separator.join(row) + "\n" for row in [self.header, *self.rows] if row)


def damages(form):
    """Every single damage, with the header and without, by name."""
    clean = Written.of(form)
    width = max(map(len, clean.rows))
    for kind, start in {
        "": clean,
        **({"headless ": clean.headless()} if form.header else {}),
    }.items():
        yield kind or "clean", start
        for a, b in combinations(range(width), 2):
            # With no header, nothing could show that LFW's two names or two numbers changed places.
            if not (form.layout == "lfw" and not start.header and b - a == 2):
                yield f"{kind}moved {a} {b}", start.moved(a, b)
        for place in range(width + 1):
            for first, title in ((0, ""), (0, "index"), (1, "n")):
                yield f"{kind}counter {place} {title!r}", start.counted(place, first, title)
        for row in (0, 1, 40):
            for place in range(width):
                yield f"{kind}blank {row} {place}", start.blanked(row, place)


def write_tables():
    put(Path("people.csv"), "person,sex\n" + "".join(f"{p},{'fm'[p % 2]}\n" for p in PEOPLE))
    owners = (
        f"{7 * p + n}{end} {p}\n" for end in ("", ".template") for p in PEOPLE for n in (1, 2, 3)
    )
    put(Path("samples.txt"), "".join(owners))


def right_pairs(form):
    return sorted(
        (sorted(form.samples.format(**t).split()), bool(t["l"]), float(t.get(form.score, 0)))
        for t in TRIALS
    )


def run_import(form, written, *more):
    """The JSON, and the pairs in the form of `right_pairs`, or None if it was refused."""
    shutil.rmtree("o", ignore_errors=True)
    put(Path("list.txt"), written.text(form.separator))
    words = ["import", "trials" if form.score else "pairs", "list.txt", *form.options, *more]
    result = CliRunner().invoke(root, [*words, "--out", "o", "--json"], catch_exceptions=False)
    made = json.loads(result.stdout)
    if result.exit_code:
        return made, None
    person = pd.read_csv("o/reference/images.csv", dtype=str).set_index("TEMPLATE_ID").SUBJECT_ID
    rows = pd.read_csv(made.get("predictions", "o/reference/pairs.csv"), dtype=str)
    scores = rows.SCORE.map(float) if form.score else [0.0] * len(rows)
    ends = zip(rows.TEMPLATE_ID1, rows.TEMPLATE_ID2, scores, strict=True)
    named = bool(form.samples)
    return made, sorted((sorted([a, b] * named), person[a] == person[b], s) for a, b, s in ends)


def write(row, header=None, name="list.txt", trials=TRIALS):
    """Two ids, perhaps a label, and a score get a header that says so, unless another is given."""
    if header is None:
        titles = {("{s}",): "a b score", ("{l}", "{s}"): "a b label score"}
        header = titles.get(tuple(row.split()[2:]), "")
    return put(
        Path(name), header + "\n" * bool(header) + "".join(row.format(**t) + "\n" for t in trials)
    )


def imported(*words, out="o"):
    """Every import must add up."""
    shutil.rmtree(out, ignore_errors=True)
    made = run_json("import", *words, "--out", out)
    assert made["read"] == made["used"] + sum(made["left_out"].values())
    return made


def refused(*words, out="refused"):
    error = run_json("import", *words, "--out", out, status=2)["error"]
    assert not Path(out).exists() and not re.search(r"person:a|score:\w|set \d|\.part\b", error)
    return error


def advice(error, option):
    """Each way in which a refusal gives this option."""
    values = re.findall(rf"{option} ('[^']*'|[^\s;]*[^\s;.,])", error)
    assert values, error
    return [[option, *shlex.split(value)] for value in values]


def offers(error):
    """The options on each line of a refusal, as a user would paste them."""
    return [shlex.split(line) for line in re.findall(r"^  (--.*?) if ", error, re.M)]


def scored(made, *more, entry=None):
    return run_json("score", entry or made["predictions"], "--reference", made["reference"], *more)


def literal(trials=TRIALS, key="s"):
    return literal_scores([(bool(t["l"]), t[key], t["g"], 0) for t in trials])


def agrees(made, trials=TRIALS, key="s"):
    got = scored(made)
    return all(abs(got[name] - value) < 1e-12 for name, value in literal(trials, key).items())
