"""The trial of feedings, on a simulated model whose noise under each feeding is ours to set."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fairverify.faces.doubts import feeding_doubts, final_doubts, is_questioned, settled
from fairverify.faces.feeding import RAW, SIGNED, UNIT
from fairverify.faces.models import FaceModel, Feedings, Preprocessing
from fairverify.faces.results import Feeding
from fairverify.faces.sample import Sample, sample_order
from fairverify.faces.separation import Pairing, margin
from fairverify.faces.trial import try_feedings
from fairverify.io.provenance import ModelFile, ModelInput
from fairverify.metrics.cosines import unit_rows

USUAL, RIGHT, NEAR = SIGNED.feeding(), UNIT.feeding(bgr=True), UNIT.feeding()
FACES = np.random.default_rng(0).normal(size=(256, 128))


def simulated(noise, chooses=True, shown=(), present=USUAL, like=None):
    """A crop's colour says who it shows. A feeding that is not in `noise` gets a great deal."""

    def network(feeding):
        feeding = (like or {}).get(feeding, feeding)

        def run(views):
            person, photo, _ = views[0, 0, 0].tolist()
            seed = [person, photo, *map(int, (*feeding.mean, *feeding.std, feeding.bgr))]
            own = np.random.default_rng(seed).normal(size=(len(views), 128))
            return FACES[person] + noise.get(feeding, 5) * own

        return run

    feedings = Feedings.of(network, present, Preprocessing(), chooses, shown)
    fed = ModelInput(input="", zoom=1, runs_on="", **vars(present))
    assumed = ["zoom", "mean", "std", "bgr"] if chooses else ["zoom", "bgr"]
    return FaceModel(None, (32, 32), fed, ModelFile("", ""), assumed, feedings=feedings)


def outcome(model, people=64, each=2, folder=lambda person: person):
    photos = [(Path(f"{p}/{n}"), str(folder(p))) for p in range(people) for n in range(each)]
    with ThreadPoolExecutor(1) as pool:
        sample = Sample(photos, lambda path: np.full((32, 32, 3), [*path.parts, 0], np.uint8), pool)
        trial = try_feedings(model.feedings, sample)
    model = settled(model, trial)
    fed = Feeding(model.fed.mean, model.fed.std, model.fed.bgr)
    return trial, fed, model.assumed, feeding_doubts(model, trial, False)


@pytest.mark.parametrize(
    ("folder", "are_people"),
    [(lambda person: person, True), (lambda _: 0, False), (lambda person: person % 4, False)],
)
def test_the_best_is_chosen_and_folders_count_only_if_they_are_people(folder, are_people):
    trial, *found = outcome(simulated({RIGHT: 0.7, NEAR: 0.9}), folder=folder)
    assert found == [RIGHT, ["zoom"], []] and bool(trial.people) == are_people
    assert trial.rivals[0].feeding == NEAR and len(trial.rivals) == 9 and trial.photos < 128


def test_two_that_are_too_close_are_both_named():
    trial, fed, assumed, doubts = outcome(simulated({RIGHT: 0.7, NEAR: 0.7}))
    assert {fed, *trial.close} == {RIGHT, NEAR} and trial.photos == 128
    assert (assumed, doubts) == (["zoom", "bgr"], ["guessed"])


def test_feedings_that_give_the_same_vectors_are_no_rivals():
    _, *found = outcome(simulated({USUAL: 0.7}, like={RAW.feeding(): USUAL}))
    assert found == [USUAL, ["zoom"], []]


def test_a_feeding_that_overflows_drops_out():
    trial, *found = outcome(simulated({RIGHT: 0.7, USUAL: np.inf}))
    assert found == [RIGHT, ["zoom"], []] and trial.beaten(USUAL).behind is None


@pytest.mark.parametrize(
    ("noise", "people", "each"),
    [({RIGHT: 3}, 64, 2), ({RIGHT: 0.7}, 7, 1), ({RIGHT: 0.7}, 1, 40)],
    ids=["it hardly works", "too few photos", "one person"],
)
def test_without_evidence_the_usual_way_is_kept_as_a_guess(noise, people, each):
    _, *found = outcome(simulated(noise), people, each)
    assert found == [USUAL, ["zoom", "mean", "std", "bgr"], ["guessed"]]


def test_the_graph_confirms_a_close_leader_and_never_overrules_one():
    noise = {USUAL: 0.7, RIGHT: 0.7}
    _, leader, _, doubts = outcome(simulated(noise))
    assert doubts == ["guessed"]
    for shown, feeding in ((SIGNED, USUAL), (UNIT, RIGHT)):
        _, fed, _, doubts = outcome(simulated(noise, shown=[shown]))
        assert (fed, doubts) == (leader, [] if feeding == leader else ["guessed"])


@pytest.mark.parametrize(
    ("noise", "assumed", "doubts"),
    [(0.5, ["zoom"], []), (0.7, ["zoom", "bgr"], []), (0.9, ["zoom", "bgr"], ["outdone"])],
)
def test_the_users_way_is_obeyed_and_checked(noise, assumed, doubts):
    _, *found = outcome(simulated({RIGHT: 0.7, NEAR: noise}, chooses=False, present=NEAR))
    assert found == [NEAR, assumed, doubts]


@pytest.mark.parametrize(("people", "telling"), [(5, False), (16, True)])
def test_a_few_unknown_people_give_a_choice_but_no_proof(people, telling):
    trial, fed, _, doubts = outcome(simulated({RIGHT: 0.7}), people, 12, lambda _: 0)
    assert (fed, trial.telling, doubts) == (RIGHT, telling, ["guessed"] * (not telling))
    assert trial.separation > 5  # one person's pairs were not taken for strangers


def test_a_clear_lead_proves_nothing_where_the_model_hardly_works():
    trial, *_, doubts = outcome(simulated({RIGHT: 2.6}, chooses=False))
    assert trial.best == RIGHT and not (trial.telling or trial.close or doubts)


@pytest.mark.parametrize(
    ("noise", "present", "people", "expected"),
    [
        (0.7, USUAL, 5, True),
        (0.7, RIGHT, 5, False),
        (0.7, USUAL, 16, False),
        (2.6, USUAL, 5, False),
    ],
)
def test_a_few_people_can_question_the_users_way(noise, present, people, expected):
    model = simulated({RIGHT: noise}, chooses=False, present=present)
    assert is_questioned(model, outcome(model, people, 12, lambda _: 0)[0]) == expected


def test_a_check_ends_early_only_while_the_users_way_leads():
    models = (simulated({RIGHT: 0.7, NEAR: 0.7}, False, present=own) for own in (RIGHT, NEAR))
    fewer, more = sorted(outcome(model)[0].photos for model in models)
    assert fewer == 32 < more


@pytest.mark.parametrize(
    ("shared", "faceless", "people", "doubts"),
    [(0, 10, 0, []), (0, 11, 0, ["faceless"]), (1.2, 0, 0, ["alike"]), (1.2, 0, 8, [])],
)
def test_doubts_that_show_only_in_all_the_photos(shared, faceless, people, doubts):
    detection = SimpleNamespace(images=100, no_face=["a"] * faceless)
    vectors = unit_rows(FACES[:100] + shared)
    assert final_doubts([], SimpleNamespace(people=people), vectors, detection) == doubts


def test_people_take_turns_two_photos_at_a_time():
    people = np.array([0] * 9 + [1] + [2] * 2 + [3] * 4)
    order = people[sample_order(people)].tolist()
    assert order[0:6:2] == order[1:6:2] and sorted(order[:7]) == [0, 0, 1, 2, 2, 3, 3]
    assert sorted(sample_order(people)) == list(range(16))


def literal_separation(vectors, people, rows):
    def of(a, b, is_match):
        pairs = [(i, j, vectors[i, a] @ vectors[j, b]) for i in rows for j in rows]
        strangers = [cosine for i, j, cosine in pairs if people[i] != people[j]]
        matches = [cosine for i, j, cosine in pairs if is_match(i, j)]
        return (np.mean(matches) - np.mean(strangers)) / np.std(strangers)

    copies = np.mean([of(a, b, lambda i, j: i == j) for a, b in combinations(range(3), 2)])
    return (copies + of(0, 0, lambda i, j: i != j and people[i] == people[j])) / 2


@pytest.mark.parametrize("seed", range(3))
def test_the_margin_is_the_literal_one(seed):
    rng = np.random.default_rng(seed)
    people = np.r_[np.arange(6).repeat(2), rng.integers(0, 8, 4)]
    noisy = FACES[people, None] + rng.normal(size=(2, 16, 3, 128))
    first, second = unit_rows(noisy.reshape(-1, 128)).reshape(noisy.shape)
    parts = [range(16), *(np.flatnonzero(people != person) for person in set(people))]
    whole, *rest = (
        literal_separation(first, people, rows) - literal_separation(second, people, rows)
        for rows in parts
    )
    error = np.sqrt((len(rest) - 1) / len(rest) * sum((own - np.mean(rest)) ** 2 for own in rest))
    pairing = Pairing.of(people, [first, second])
    found = margin(pairing.separations(first), pairing.separations(second))
    assert tuple(found) == pytest.approx((whole, error, len(rest) - 1))
