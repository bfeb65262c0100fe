"""A layout is taken only on evidence, every row is accounted for, and advice can be followed."""

import re
from pathlib import Path

import pytest
from known_pairs import (
    FORMS,
    OTHERS,
    SAMPLES,
    TABLE,
    TRIALS,
    Written,
    advice,
    agrees,
    imported,
    literal,
    offers,
    refused,
    right_pairs,
    run_import,
    scored,
    write,
)

from support import edit, put

DECIDED = [t | {"c": int(t["s"] > 1.5)} for t in TRIALS]
UNSHOWN = [form for form in (*FORMS, *OTHERS) if form.asked and form.layout != "calfw"]


@pytest.mark.parametrize("form", UNSHOWN, ids=[f"{f.layout} {f.row}" for f in UNSHOWN])
def test_cells_alone_show_no_layout_and_the_options_offered_can_be_pasted(form):
    made, pairs = run_import(form, Written.of(form))
    if form.row == "{a} {b} {w}":  # its labels agree with its people
        assert pairs == right_pairs(form)
        return
    assert pairs is None
    ways = offers(made["error"])
    right = [
        way for way in ways if run_import(form, Written.of(form), *way)[1] == right_pairs(form)
    ]
    assert "--format" in [way[0] for way in right], ways
    assert form.layout in ("bob", "lfw") or ways[-1] in right, ways


def test_a_systems_decisions_are_not_taken_for_the_truth():
    error = refused("trials", write("{s},{c}", name="my results", trials=DECIDED))
    beside, alone = offers(error)
    assert agrees(imported("trials", write("{a};{b};{l}"), *TABLE, *beside))
    assert "labels-like-decisions" in imported("trials", "my results", *alone)["warning_codes"]
    write("{s},{l}", name="my results")
    made = imported("trials", "my results", *alone)
    assert scored(made)["accuracy"] == literal()["accuracy"]
    assert "labels-like-decisions" not in made["warning_codes"]


def test_decisions_beside_the_ids_can_be_left_out():
    *_, without, as_label = offers(refused("trials", write("{a} {b} {s} {c}", trials=DECIDED)))
    assert agrees(imported("trials", "list.txt", *TABLE, *without))
    assert "contradicts the people" in refused("trials", "list.txt", *TABLE, *as_label)
    made = imported("trials", "list.txt", *TABLE, "--columns", "1,2,4")
    assert "scores-like-decisions" in made["warning_codes"]


def test_a_file_of_scores_with_several_columns():
    command = ["trials", write("{a};{b}"), "--scores", write("{s},{c}", "", "r.txt", DECIDED)]
    assert agrees(imported(*command, *TABLE, *advice(refused(*command), "--score")[0]))
    write("{c},{d}", "decision,distance", "r.txt", DECIDED)
    assert agrees(imported(*command, *TABLE))


def test_labels_that_no_people_confirm_need_an_option_beside_a_file_of_scores():
    command = ["trials", write("{t} {u} {l}"), "--scores", write("{s}", name="scores")]
    named, _, by_columns = offers(refused(*command))
    for way in (named, by_columns, SAMPLES):
        assert scored(imported(*command, *way))["accuracy"] == literal()["accuracy"]


@pytest.mark.parametrize("row", ["x{t} x{u} {s}", "{s},{c}"])
def test_pyeers_files_may_have_other_columns(row):
    files = [
        write(row, "", name, [t for t in DECIDED if t["l"] == label])
        for name, label in (("genuine.txt", 1), ("impostor.txt", 0))
    ]
    option = advice(refused("trials", *files), "--score")[0] if "{c}" in row else []
    assert scored(imported("trials", *files, *option))["accuracy"] == literal()["accuracy"]


def test_templates_show_that_two_numbers_and_a_label_are_ijbs():
    numbers = sorted({t[side] for t in TRIALS for side in "tu"})
    members = put(Path("members.txt"), "".join(f"{n}.jpg {n} {n}\n" for n in numbers))
    command = ["pairs", write("{t} {u} {l}"), "--templates", members]
    made = imported(*command)
    assert (made["read_as"]["format"], made["pairs"]) == ("ijb", len(TRIALS))
    write("{t} 9{u} {l}")
    assert "no image for the templates" in refused(*command)
    write("{l} {t} {u}")
    assert ["--format", "voxceleb"] in offers(refused(*command))


@pytest.mark.parametrize("option", ["--people=1,2", "--label-column=1", "--columns=1,2,3"])
def test_a_layout_with_no_columns_takes_no_option_for_them(option):
    files = [write("{a} {b} {s}", "", name) for name in ("genuine.txt", "impostor.txt")]
    assert "no columns to name" in refused("trials", *files, "--format=pyeer", option)


def test_a_column_has_one_role():
    command = ["trials", write("{a} {b} {s}"), "--columns", "1,2,3", "--protected", "3"]
    assert "two roles" in refused(*command)


def test_a_score_under_an_unusual_title_must_be_named():
    write("{a},{b},{l},{s}", "a,b,label,arc face")
    (option,) = advice(refused("trials", "list.txt"), "--score")
    assert agrees(imported("trials", "list.txt", *TABLE, *option))


@pytest.mark.parametrize("last", ["fold", "index", "decision"])
@pytest.mark.parametrize("asked", [[], ["--format", "speechbrain"]])
def test_a_column_is_not_taken_for_what_its_title_says_it_is_not(last, asked):
    write("{a},{b},{l},{f}", f"img1,img2,label,{last}")
    error = refused("trials", "list.txt", *TABLE, *asked)
    assert ("does not have the layout" if asked else "names no score") in error
    assert f"(4) '{last}'" in error and "line 2: " in error


@pytest.mark.parametrize(
    ("title", "key", "negated"), [("score", "d", True), ("cos_dist", "s", False)]
)
def test_scores_that_run_the_other_way_are_refused_and_never_turned_unasked(title, key, negated):
    error = refused("trials", write(f"{{a}},{{b}},{{{key}}}", f"a,b,{title}"), *TABLE)
    turn, keep = re.findall(r"--\w+", error)
    made = imported("trials", "list.txt", *TABLE, turn)
    assert agrees(made) and ("negated" in made["read_as"]["score"]) == negated
    assert imported("trials", "list.txt", *TABLE, keep)["warning_codes"] == ["scores-upside-down"]


def test_a_title_turns_distances_round():
    made = imported("trials", write("{a},{b},{d}", "a,b,cos_dist"), *TABLE)
    assert agrees(made) and made["warning_codes"] == ["distances-negated"]


def test_positions_must_agree_with_the_header():
    write("{a},{b},{l},{s}", "a,b,label,score")
    assert "score is given two roles" in refused("trials", "list.txt", "--columns", "1,2,4,4")
    assert "the header calls it label" in refused("trials", "list.txt", "--columns", "1,2,3,4")
    assert agrees(imported("trials", "list.txt", "--columns", "1,2,4,3", *TABLE))


def test_a_refusal_fills_in_the_columns_that_the_header_names():
    error = refused("trials", write("{g},{a},{b},{s},{w},x", "g,model,test,score,target,room"))
    made = imported("trials", "list.txt", *offers(error)[-1], *TABLE)
    assert agrees(made) and made["read_as"]["unused"] == ["g", "room"]
    assert (made["read_as"]["score"], made["read_as"]["label"]) == ("score", "target")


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
    assert "1 row" in error and f": line {row + 1 + bool(header)} " in error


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
    made = imported("trials", write("{a} {b} {s}", top), *TABLE, "--format", "kaldi")
    assert (made["read"], made["used"]) == (len(TRIALS) + titles, len(TRIALS))


def test_pairs_of_a_sample_with_itself_are_left_out():
    selves = [t | {"b": t["a"], "s": 99} for t in TRIALS[:7]]
    made = imported("trials", write("{a} {b} {s}", trials=selves + TRIALS), *TABLE)
    assert made["left_out"] == {"a sample with itself": 7} and agrees(made)


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ("P{p} P{q} {l} {s}", []),
        ("{p} {i} {q} {i} {s}", ["--format", "bob"]),
        ("{p},{q},{s}", ["--person-depth", 1, "--format", "kaldi"]),
    ],
)
def test_ids_that_are_not_one_samples_make_no_self_pair(row, options):
    made = imported("trials", write(row), *options)
    assert made["left_out"] == {} and scored(made)["accuracy"] == literal()["accuracy"]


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
    assert "people who agree" in refused("pairs", write("{t},{u},{l}", "x,y,mask"))
    assert imported("pairs", write("{a},{b},{l}", "x,y,mask"))["read_as"]["label"] == "mask"
    (option,) = advice(refused("pairs", write("{t},{u},{l}", "a,b,mask")), "--label-column")
    assert imported("pairs", "list.txt", *option)["read_as"]["label"] == "mask"


def test_files_that_differ_are_named_in_the_users_words():
    write("{a} {b} {s}", "ref_file com_file sc", "one"), write("{a} {b} {s}", name="two")
    assert "one has the layout bt4vt, and two has not" in refused("trials", "one", "two")
    write("{a} {b} {l} {s}", name="one")
    assert "one has labels, and two has not" in refused("trials", "one", "two")


def test_labels_in_a_second_list_are_accounted_for():
    write("{b} {a} {w}", name="trials")
    made = imported("trials", write("{a} {b} {s}", trials=TRIALS[3:]), "--labels", "trials", *TABLE)
    assert made["left_out"] == {"labelled, but not in the list": 3} and agrees(made, TRIALS[3:])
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
    assert "line 1 " in refused("trials", write("{a} {b} {s}", first), "--format", "kaldi")


@pytest.mark.parametrize(
    ("first", "is_header"), [("score", True), ("0.7x", False), ("timeout", False)]
)
def test_the_first_line_of_scores_alone(first, is_header):
    files = ["trials", write("{s}", first, "genuine.txt"), write("{d}", "", "impostor.txt")]
    assert imported(*files)["left_out"] == {} if is_header else first in refused(*files)


def test_lists_whose_scores_run_opposite_ways_are_not_joined():
    write("{a},{b},{s}", "a,b,similarity", "one"), write("{a},{b},{d}", "a,b,distance", "two")
    assert "two has distances, and one has not" in refused("trials", "one", "two", *TABLE)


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
    assert agrees(imported("trials", "list.txt", "--protected", "sex", *offers(error)[-1]))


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
    command = ["trials", write("{a},{b},{s},{l}", header), *TABLE]
    assert agrees(imported(*command, *([] if "a,b" in header else offers(refused(*command))[-1])))


def test_a_flag_for_the_same_group_is_not_the_label():
    write(
        "{t},{u},{s},{x},{l}",
        "img1,img2,score,same_gender,mate",
        trials=[t | {"x": t["i"] % 2} for t in TRIALS],
    )
    assert imported("trials", "list.txt")["read_as"]["label"] == "mate"


def test_bobs_model_and_probe_may_share_a_number():
    made = imported(
        "trials",
        write("{p} {j} {q} {j} {s}", trials=TRIALS[:40]).as_posix(),
        write("{p} {i} {q} {j} {s}", name="more", trials=TRIALS[40:]),
        "--format=bob",
    )
    assert made["left_out"] == {}


def test_a_table_must_name_the_people_of_both_sides():
    assert "nothing shows who" in refused("pairs", write("{a} x{u}.jpg"), *TABLE)


@pytest.mark.parametrize("ids", ["{a},{b}", "{t},{u}", "all/{a},all/{b}", "{t}.0,{u}.0"])
def test_scores_beside_ids_must_be_in_the_order_of_the_list(ids):
    labels = write(ids.replace("all/", "").replace(".0", "") + ",{l}", "img1,img2,label")
    command = ["trials", labels, "--scores", "scores.csv"]
    write(ids + ",{s}", "img1,img2,score", "scores.csv", TRIALS[1:] + TRIALS[:1])
    assert "not in the order" in refused(*command)
    write(ids + ",{s}", "img1,img2,score", "scores.csv")
    assert scored(imported(*command))["accuracy"] == literal()["accuracy"]


@pytest.mark.parametrize("other", ["ok", "pair-{t}-{u}", "{i}", "said-{l}"])
def test_other_columns_beside_the_scores_show_no_order(other):
    labels = write("{t},{u},{l}", "img1,img2,label")
    write(other + ",{s}", "note,score", "scores.csv")
    made = imported("trials", labels, "--scores", "scores.csv")
    assert scored(made)["accuracy"] == literal()["accuracy"]


def test_under_a_header_the_last_column_of_pyeers_files_is_no_score():
    for name, is_mated in (("genuine.csv", 1), ("impostor.csv", 0)):
        trials = [t for t in TRIALS if t["l"] == is_mated]
        write("{a},{b},{s},{d}", "ref,other,arcface,quality", name, trials)
    command = ["trials", "genuine.csv", "impostor.csv"]
    assert "--score arcface" in refused(*command)
    assert scored(imported(*command, "--score", "arcface"))["accuracy"] == literal()["accuracy"]


def test_in_a_tools_own_table_another_flag_is_no_label():
    write("{t},{u},{c},{d}", "file_x,file_y,match,distance", trials=DECIDED)
    assert "--label-column match" in refused("trials", "list.txt")
    write("{a},{b},{s},{l},{c}", "ref_file,com_file,sc,lab,match", trials=DECIDED)
    assert agrees(imported("trials", "list.txt", *TABLE))


def test_a_format_that_does_not_fit_is_refused_with_options_that_do():
    command = ["trials", write("{l} {s}")]
    (*_, options) = offers(refused(*command, "--format", "scores"))
    assert scored(imported(*command, *options))["accuracy"] == literal()["accuracy"]


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ("{g}/{p},{i},{g}/{q},{j}", "Class_ID_s1,img_id_s1,Class_ID_s2,img_id_s2"),
        ("{a},{b}", "TEMPLATE_ID1,TEMPLATE_ID2"),
    ],
)
def test_a_table_with_no_title_of_its_own_for_the_label_takes_a_usual_one(line, header):
    made = imported("trials", write(line + ",{l},{s}", header + ",issame,score"))
    assert made["read_as"]["label"] == "issame"


def test_labels_that_are_the_wrong_way_round_for_one_of_several_readings():
    write("{p}/v{i}/{t} {q}/v{j}/{u} {l}", trials=[t | {"l": 1 - t["l"]} for t in TRIALS])
    assert "Turn the labels round" in refused("pairs", "list.txt")
