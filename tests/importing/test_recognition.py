"""A layout is taken only on evidence, every row is accounted for, and advice can be followed."""

from pathlib import Path

import numpy as np
import pytest
from known_pairs import TABLE, TRIALS, advice, agrees, imported, literal, refused, scored, write

from support import edit, put

NOISY = [
    t | {"x": x} for t, x in zip(TRIALS, np.random.default_rng(1).random(len(TRIALS)), strict=True)
]


@pytest.mark.parametrize("last", ["fold", "index", "decision"])
@pytest.mark.parametrize("asked", [[], ["--format", "speechbrain"]])
def test_a_column_is_not_taken_for_what_its_title_says_it_is_not(last, asked):
    write("{a},{b},{l},{f}", f"img1,img2,label,{last}")
    error = refused("trials", "list.txt", *TABLE, *asked)
    assert ("does not have the layout" if asked else "names no score") in error
    assert f"(4) '{last}'" in error and "line 2: " in error


@pytest.mark.parametrize(
    ("header", "row"), [("a,b,label,quality", "{a},{b},{l},{x}"), ("", "{t} {u} {l} {x}")]
)
def test_an_unnamed_column_is_the_score_only_if_it_tells_people_apart(header, row):
    error = refused("trials", write(row, header, trials=NOISY))
    assert "hardly tells people apart" in error
    found = imported("trials", "list.txt", *advice(error, "--format")[0])
    assert scored(found)["accuracy"] == literal(NOISY, "x")["accuracy"]


def test_folds_with_no_header_are_no_scores():
    assert "hardly tells" in refused("trials", write("{a} {b} {l} {f}"), *TABLE)
    trials = [t | {"f": t["f"] * t["l"], "n": min(max(round(t["s"] + 2), 0), 6)} for t in TRIALS]
    assert "only repeats the label" in refused("trials", write("{a} {b} {l} {f}", trials=trials))
    assert agrees(imported("trials", write("{a} {b} {n}", trials=trials), *TABLE), trials, "n")


def test_unnamed_distances_are_not_read_upside_down():
    assert "give --distances" in refused("trials", write("{a} {b} {d}"), *TABLE)
    assert agrees(imported("trials", "list.txt", *TABLE, "--distances"))
    assert "upside down" in imported("trials", "list.txt", *TABLE, "--similarities")["warnings"][0]


@pytest.mark.parametrize("key", ["d", "s"])
def test_a_title_turns_distances_round_unless_the_pairs_gainsay_it(key):
    write(f"{{a}},{{b}},{{{key}}}", "a,b,cos_dist")
    found = imported("trials", "list.txt", "--columns", "a,b,cos_dist", *TABLE)
    assert agrees(found) and ("negated" in found["read_as"]["score"]) == (key == "d")


def test_positions_must_agree_with_the_header():
    write("{a},{b},{l},{s}", "a,b,label,score")
    assert "score is given two roles" in refused("trials", "list.txt", "--columns", "1,2,4,4")
    assert "the header calls it label" in refused("trials", "list.txt", "--columns", "1,2,3,4")
    assert agrees(imported("trials", "list.txt", "--columns", "1,2,4,3", *TABLE))


def test_a_refusal_fills_in_the_columns_that_the_header_names():
    error = refused("trials", write("{g},{a},{b},{s},{w},x", "g,model,test,score,target,room"))
    option = [word.replace("A,B", "model,test") for word in advice(error, "--columns")[0]]
    found = imported("trials", "list.txt", *option, *TABLE)
    assert agrees(found) and found["read_as"]["unused"] == ["g", "room"]
    assert (found["read_as"]["score"], found["read_as"]["label"]) == ("score", "target")


def test_a_layout_that_could_fit_is_named():
    write("P{p} {i} {j}", name="same.txt", trials=[t for t in TRIALS if t["l"]])
    write("P{p} {i} P{q} {j}", name="other.txt", trials=[t for t in TRIALS if not t["l"]])
    assert "--format lfw" in refused("pairs", "other.txt")
    option = advice(refused("pairs", "same.txt", "other.txt"), "--format")[0]
    assert imported("pairs", "same.txt", "other.txt", *option)["pairs"] == len(TRIALS)


@pytest.mark.parametrize("header", ["", "a,b,score", "0,1,2"])
@pytest.mark.parametrize("row", [0, 1, 50])
@pytest.mark.parametrize("cell", ["", "NA", "oops"])
def test_the_first_row_is_treated_as_any_other(header, row, cell):
    trials = [t | {"s": cell} if n == row else t for n, t in enumerate(TRIALS)]
    error = refused(
        "trials", write("{a},{b},{s}", header, trials=trials), "--columns", "1,2,3", *TABLE
    )
    assert f"on 1 row: line {row + 1 + bool(header)} " in error


def test_a_row_that_spells_the_columns_numbers_is_a_row():
    rows = "1 2 3\n1 3 1\n2 4 0\n3 4 7\n"
    owners = put(Path("who"), "1 a\n2 a\n3 b\n4 b\n")
    assert (
        imported("trials", put(Path("l"), rows), "--columns", "1,2,3", "--samples", owners)["pairs"]
        == 4
    )


@pytest.mark.parametrize(
    ("top", "titles"),
    [("88", 1), ("# made by our old script today\n\nA run of our ResNet", 2), ("# a b score", 0)],
)
def test_lines_above_the_rows_are_counted(top, titles):
    found = imported("trials", write("{a} {b} {s}", top), *TABLE)
    assert (found["read"], found["used"]) == (len(TRIALS) + titles, len(TRIALS))


def test_pairs_of_a_sample_with_itself_are_left_out():
    selves = [t | {"b": t["a"], "s": 99} for t in TRIALS[:7]]
    found = imported("trials", write("{a} {b} {s}", trials=selves + TRIALS), *TABLE)
    assert found["left_out"] == {"a sample with itself": 7} and agrees(found)


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ("P{p} P{q} {l} {s}", []),
        ("{p} {i} {q} {i} {s}", []),
        ("{p},{q},{s}", ["--person-depth", 1]),
    ],
)
def test_ids_that_are_not_one_samples_make_no_self_pair(row, options):
    found = imported("trials", write(row), *options)
    assert found["left_out"] == {} and scored(found)["accuracy"] == literal()["accuracy"]


def test_labels_of_several_values_need_people_who_agree():
    numbered = [t | {"l": t["l"] * t["f"]} for t in TRIALS]
    assert agrees(
        imported(
            "trials", write("{a} {b} {s} {l}", trials=numbered), "--columns", "1,2,3,4", *TABLE
        )
    )
    write("{t} {u} {s} {l}", trials=numbered)
    assert "In column 4, write 1" in refused("trials", "list.txt", "--columns", "1,2,3,4")


def test_labels_that_are_the_wrong_way_round():
    write("{a} {b} {l}", trials=[t | {"l": 1 - t["l"]} for t in TRIALS])
    assert "Turn the labels round" in refused("pairs", "list.txt")


def test_an_unnamed_flag_is_the_label_only_if_people_agree():
    assert "bear out mask as the label" in refused("pairs", write("{t},{u},{l}", "a,b,mask"))
    assert imported("pairs", write("{a},{b},{l}", "a,b,mask"))["read_as"]["label"] == "mask"


def test_files_that_differ_are_named_in_the_users_words():
    write("{a} {b} {l} {s}", name="one"), write("{a} {b} {s}", name="two")
    assert "one has the layout speechbrain, and two has kaldi" in refused("trials", "one", "two")
    write("{a} {b} {s} {w}", name="one")
    assert "one has labels, and two has not" in refused("trials", "one", "two")


def test_labels_in_a_second_list_are_accounted_for():
    write("{b} {a} {w}", name="trials")
    found = imported(
        "trials", write("{a} {b} {s}", trials=TRIALS[3:]), "--labels", "trials", *TABLE
    )
    assert found["left_out"] == {"labelled, but not in the list": 3} and agrees(found, TRIALS[3:])
    edit(write("{a} {b} {l} {s}"), " 1 ", " 0 ")
    assert "trials has another label" in refused(
        "trials", "list.txt", "--labels", "trials", "--columns", "1,2,4,3"
    )


def test_files_of_a_folder_that_are_not_read_are_named():
    write("{a} {b} {l}", name="lists/one.txt"), write("{a} {b} {l}", name="lists/old/two.txt")
    assert (
        "1 file not read as a list: 'lists/old/two.txt'"
        in imported("pairs", "lists")["warnings"][0]
    )


@pytest.mark.parametrize("first", ["Ann_Lee/Ann_Lee_1.jpg Ann_Lee/Ann_Lee_2.jpg ERR", "x/1 y/2"])
def test_a_damaged_first_row_with_unusual_names_is_no_header(first):
    assert "line 1 " in refused("trials", write("{a} {b} {s}", first), "--person-depth", 1)


@pytest.mark.parametrize(
    ("first", "is_header"), [("score", True), ("0.7x", False), ("timeout", False)]
)
def test_the_first_line_of_scores_alone(first, is_header):
    files = ["trials", write("{s}", first, "genuine.txt"), write("{d}", "", "impostor.txt")]
    assert imported(*files)["left_out"] == {} if is_header else first in refused(*files)


def test_lists_whose_scores_run_opposite_ways_are_not_joined():
    write("{a},{b},{s}", "a,b,similarity", "one"), write("{a},{b},{d}", "a,b,distance", "two")
    assert "two has distances, and one has not" in refused("trials", "one", "two", *TABLE)


def test_a_distance_that_runs_the_other_way_is_pointed_out():
    assert (
        "it was not negated"
        in imported("trials", write("{l},{s}", "label,distance"))["warnings"][0]
    )


def test_a_column_named_target_may_hold_ids():
    assert agrees(
        imported(
            "trials", write("{a},{b},{s}", "source,target,score"), "--columns", "1,2,3", *TABLE
        )
    )
    assert imported("pairs", write("{a},{b}", "source,target"), *TABLE)["pairs"] == len(TRIALS)


def test_an_attribute_is_not_a_sample():
    error = refused(
        "trials", write("{a},{g},{l},{s}", "name,sex,label,score"), "--protected", "sex"
    )
    assert agrees(
        imported("trials", "list.txt", "--protected", "sex", *advice(error, "--format")[0])
    )


def test_a_list_whose_only_positives_are_files_with_themselves():
    trials = [t | {"u": t["t"]} if t["l"] else t for t in TRIALS]
    assert "a file with itself" in refused(
        "trials", write("x/{t}.jpg x/{u}.jpg {s}", trials=trials), "--person-depth", 2
    )


@pytest.mark.parametrize(
    "header",
    [
        ",,score,label",
        "img,img,score,label",
        "index,query,score,label",
        "threshold,0.4\na,b,score,label",
    ],
)
def test_untidy_headers(header):
    assert agrees(imported("trials", write("{a},{b},{s},{l}", header), *TABLE))


def test_a_flag_for_the_same_group_is_not_the_label():
    write(
        "{t},{u},{s},{x},{l}",
        "img1,img2,score,same_gender,mate",
        trials=[t | {"x": t["i"] % 2} for t in TRIALS],
    )
    assert imported("trials", "list.txt")["read_as"]["label"] == "mate"


def test_bobs_model_and_probe_may_share_a_number():
    found = imported(
        "trials",
        write("{p} {j} {q} {j} {s}", trials=TRIALS[:40]).as_posix(),
        write("{p} {i} {q} {j} {s}", name="more", trials=TRIALS[40:]),
    )
    assert found["left_out"] == {}


def test_a_table_must_name_the_people_of_both_sides():
    assert "nothing shows who" in refused("pairs", write("{a} x{u}.jpg"), *TABLE)
