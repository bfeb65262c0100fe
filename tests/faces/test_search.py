"""The preprocessing search, on a simulated model whose noise under each way is ours to set."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fairverify.faces.caveats import final_warnings, search_warnings, settled
from fairverify.faces.d_prime import DPrimeLead, SamplePairs
from fairverify.faces.models import FaceModel, SearchSpace
from fairverify.faces.preprocessing import RAW, SIGNED, UNIT, InputOptions, Preprocessing
from fairverify.faces.search import Sample, sample_order, search_preprocessing
from fairverify.faces.vectors import Photo
from fairverify.io.provenance import ModelFile, ModelInput
from fairverify.metrics.cosines import unit_rows

USUAL, RIGHT, NEAR = SIGNED, replace(UNIT, bgr=True), UNIT
FACES = np.random.default_rng(0).normal(size=(256, 128))


def simulated(noise, chooses=True, shown=(), present=USUAL, like=None):
    """A crop's colour says who it shows. A way that is not in `noise` gets a great deal."""

    def network(way):
        way = (like or {}).get(way, way)

        def run(views):
            person, photo, _ = views[0, 0, 0].tolist()
            seed = [person, photo, *map(int, (*way.mean, *way.std, way.bgr))]
            draws = np.random.default_rng(seed).normal(size=(len(views), 128))
            return FACES[person] + noise.get(way, 5) * draws

        return run

    space = SearchSpace(network, InputOptions().alternatives(present), chooses, shown)
    fed = ModelInput(input="", zoom=1, runs_on="", **vars(present))
    assumed = ["zoom", "mean", "std", "bgr"] if chooses else ["zoom", "bgr"]
    return FaceModel(None, (32, 32), fed, ModelFile("", ""), assumed, space=space)


def crop(path):
    return Photo("", "face", np.full((32, 32, 3), [*path.parts, 0], np.uint8))


def outcome(model, people=64, each=2, folder=lambda person: person):
    photos = [(Path(f"{p}/{n}"), str(folder(p))) for p in range(people) for n in range(each)]
    with ThreadPoolExecutor(1) as pool:
        search = search_preprocessing(model.space, Sample(photos, crop, pool))
    model = settled(model, search)
    fed = Preprocessing(model.fed.mean, model.fed.std, model.fed.bgr)
    return search, fed, model.assumed, [notice.code for notice in search_warnings(model, search)]


@pytest.mark.parametrize(
    ("folder", "are_people"),
    [(lambda person: person, True), (lambda _: 0, False), (lambda person: person % 4, False)],
)
def test_the_best_is_chosen_and_folders_count_only_if_they_are_people(folder, are_people):
    search, *settled_on = outcome(simulated({RIGHT: 0.7, NEAR: 0.9}), folder=folder)
    assert settled_on == [RIGHT, ["zoom"], []] and bool(search.people) == are_people
    assert search.rivals[0].feeding == NEAR and len(search.rivals) == 9 and search.photos < 128


def test_two_that_are_too_close_are_both_named():
    search, fed, assumed, codes = outcome(simulated({RIGHT: 0.7, NEAR: 0.7}))
    assert {fed, *search.leaders} == {RIGHT, NEAR} and search.photos == 128
    assert (assumed, codes) == (["zoom", "bgr"], ["guessed"])


def test_ways_that_give_the_same_vectors_are_no_rivals():
    _, *settled_on = outcome(simulated({USUAL: 0.7}, like={RAW: USUAL}))
    assert settled_on == [USUAL, ["zoom"], []]


def test_a_way_that_overflows_drops_out():
    search, *settled_on = outcome(simulated({RIGHT: 0.7, USUAL: np.inf}))
    assert settled_on == [RIGHT, ["zoom"], []] and search.beaten(USUAL)
    assert (search.rivals[-1].feeding, search.rivals[-1].behind) == (USUAL, None)


@pytest.mark.parametrize(
    ("noise", "people", "each"),
    [({RIGHT: 3}, 64, 2), ({RIGHT: 0.7}, 7, 1), ({RIGHT: 0.7}, 1, 40)],
    ids=["it hardly works", "too few photos", "one person"],
)
def test_without_evidence_the_usual_way_is_kept_as_a_guess(noise, people, each):
    _, *settled_on = outcome(simulated(noise), people, each)
    assert settled_on == [USUAL, ["zoom", "mean", "std", "bgr"], ["guessed"]]


def test_the_graph_confirms_a_close_leader_and_never_overrules_one():
    noise = {USUAL: 0.7, RIGHT: 0.7}
    _, leader, _, codes = outcome(simulated(noise))
    assert codes == ["guessed"]
    for shown, way in ((SIGNED, USUAL), (UNIT, RIGHT)):
        _, fed, _, codes = outcome(simulated(noise, shown=[shown]))
        assert (fed, codes) == (leader, [] if way == leader else ["guessed"])


@pytest.mark.parametrize(
    ("noise", "assumed", "codes"),
    [(0.5, ["zoom"], []), (0.7, ["zoom", "bgr"], []), (0.9, ["zoom", "bgr"], ["outdone"])],
)
def test_the_users_way_is_obeyed_and_checked(noise, assumed, codes):
    _, *settled_on = outcome(simulated({RIGHT: 0.7, NEAR: noise}, chooses=False, present=NEAR))
    assert settled_on == [NEAR, assumed, codes]


@pytest.mark.parametrize(("people", "telling"), [(5, False), (16, True)])
def test_a_few_unknown_people_give_a_choice_but_no_proof(people, telling):
    search, fed, _, codes = outcome(simulated({RIGHT: 0.7}), people, 12, lambda _: 0)
    assert (fed, search.telling, codes) == (RIGHT, telling, ["guessed"] * (not telling))
    assert search.separation > 5  # one person's pairs were not taken for strangers


def test_a_clear_lead_proves_nothing_where_the_model_hardly_works():
    search, *_, codes = outcome(simulated({RIGHT: 2.6}, chooses=False))
    assert search.leaders == [RIGHT] and not (search.telling or codes)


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
    assert ("perhaps-outdone" in outcome(model, people, 12, lambda _: 0)[-1]) == expected


def test_a_check_ends_early_only_while_the_users_way_leads():
    models = (simulated({RIGHT: 0.7, NEAR: 0.7}, False, present=way) for way in (RIGHT, NEAR))
    fewer, more = sorted(outcome(model)[0].photos for model in models)
    assert fewer == 32 < more


@pytest.mark.parametrize(
    ("shared", "faceless", "people", "codes"),
    [(0, 10, 0, []), (0, 11, 0, ["faceless"]), (1.2, 0, 0, ["alike"]), (1.2, 0, 8, [])],
)
def test_caveats_that_show_only_in_all_the_photos(shared, faceless, people, codes):
    detection = SimpleNamespace(images=100, no_face=["a"] * faceless)
    vectors = unit_rows(FACES[:100] + shared)
    notices = final_warnings([], SimpleNamespace(people=people), vectors, detection, "yunet")
    assert [notice.code for notice in notices] == codes


def test_people_take_turns_two_photos_at_a_time():
    people = np.array([0] * 9 + [1] + [2] * 2 + [3] * 4)
    order = people[sample_order(people)].tolist()
    assert order[0:6:2] == order[1:6:2] and sorted(order[:7]) == [0, 0, 1, 2, 2, 3, 3]
    assert sorted(sample_order(people)) == list(range(16))


def literal_d_prime(vectors, people, rows):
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
        literal_d_prime(first, people, rows) - literal_d_prime(second, people, rows)
        for rows in parts
    )
    error = np.sqrt((len(rest) - 1) / len(rest) * sum((part - np.mean(rest)) ** 2 for part in rest))
    pairing = SamplePairs.of(people, [first, second])
    lead = DPrimeLead.of(pairing.d_primes(first), pairing.d_primes(second))
    assert tuple(lead) == pytest.approx((whole, error, len(rest) - 1))
