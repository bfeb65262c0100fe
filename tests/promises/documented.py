"""What the user docs show, and so all that `record.py` may pin. No test reads this file."""

from support import ROOT

PAGES = [
    ROOT / "README.md",
    *(page for page in sorted(ROOT.glob("docs/*.md")) if page.name != "code.md"),
    *sorted(ROOT.glob("pages/*.md")),
    ROOT / "starting_kit/README.md",
    ROOT / "starting_kit/getting_started.ipynb",
]

# Options. One that ends in "=" has a default that the docs state.

OF_EVERY_COMMAND = "--json --force"  # wherever it exists
_FEEDING = "--mean --std --bgr --detector"
_EMBEDDING = f"{_FEEDING} --preprocess --device="
_LISTS = """--out --format --columns --label-column --labels --subjects --key --protected
    --legitimate --people --samples --person-depth --templates --pooling= --failed --images"""
_RUNNING = """--out --reference --images --team --timeout= --memory= --processes= --output-size=
    --pair-tolerance= --agreement= --no-probe --retrain --gpu --install-env --no-sandbox"""
_TRAINING = f"""{_FEEDING}= --out --weights --backbone --steps --batch-size= --lr --seed --loss=
    --mining= --freeze --validate-every --teacher --extra-images --device= --precision="""
_CLASSIFIER = """--dataset --data --out --target= --sensitive --multi-valued --model --size --epochs
    --patience="""
_AUDITING = "--quick --skip --limits= --config --no-examples"
OPTIONS = {
    "demo": "",
    "evaluate": f"""--images --labels --by --key --person --given --fmr --threshold --metric=
        --details --require --report --no-photos --paper --seed= {_EMBEDDING}""",
    "embed": f"--out --annotations {_EMBEDDING}",
    "validate": "--template",
    "pack": "--template --out",
    "score": """--reference --intervals --details --fmr --threshold --require --report --paper
        --seed=""",
    "compare": "--reference --fmr --details --require --report --paper",
    "mitigate": "--train --annotations --out --save --correction --methods --report --seed=",
    "suspects": "--reference --images --corrections",
    "submit": """--server --competition --template --phase --username --secret-key --answers
        --again""",
    "import embeddings": "--ids --key --vector --out",
    "import folder": """--labels --per --person --format --person-depth --key --legitimate
        --protected --out""",
    "import lfw": "--out --race",
    "import pairs": _LISTS,
    "import trials": f"{_LISTS} --score --scores --distances",
    "split": "--out --share --pairs=",
    "build": """--out --pairs --images --split= --seed --title --start --submit= --test-scores=
        --rule=""",
    "check": "--strata",
    "bundle": "--out --platform= --average-rank --allow-leaks",
    "rehearse": "--phase --python",
    "verify": f"--submission --accuracy-tolerance= --bias-tolerance= {_RUNNING}",
    "run": _RUNNING,
    "amend": "--baseline-entry --dry-run",
    "rank": """--reference --baseline --rule --fmr --ties= --phase --submissions --deadline
        --last-id --decisions --verifications --fact-sheets --csv --report --paper""",
    "baseline crop": "--out --annotations --detector=",
    "baseline train": _TRAINING,
    "baseline predict": "--images --template --out --cache --precision=",
    "baseline run": f"{_TRAINING} --keep-baseline",
    "baseline export": "--out --embed --correction",
    "audit": "--help",
    "audit train": _CLASSIFIER,
    "audit run": f"{_AUDITING} --runs",
    "audit repeat": f"{_CLASSIFIER} {_AUDITING} --seeds",
    "audit verifier": f"{_AUDITING} --runs --kit --members-known --mean --std --bgr",
    "audit aggregate": "--limits= --config --report",
}
UNSHOWN_CHOICES = {"binary", "folders"}

# Python. A name in brackets stands for what that function returns.

_SHOWS = "to_dict write_report write_paper warnings error_rates"
MEMBERS = {
    "fairverify": """evaluate score compare_all embed mitigate validate pack score_arrays
        Reference Embeddings Result Evaluation
        FairverifyError SubmissionError FaultyReferenceError FairverifyWarning""",
    "fairverify.Reference": "load",
    "fairverify.Embeddings": "load",
    "(load)": "signature __len__",
    "(score)": f"{_SHOWS} accuracy bias_positive bias_negative scores signature cells _repr_html_",
    "(compare_all)": _SHOWS,
    "(evaluate)": f"""{_SHOWS} finding best text groups points every_group identification cross
        failures scores choice""",
    "(embed)": "ids vectors offsets write to_dict",
    "(mitigate)": "ids vectors offsets write to_dict method write_report",
    "fairverify_audit": "Dataset aggregate audit_classifier audit_verifier load_dataset",
    "fairverify_audit.Dataset": "from_arrays",
    "(from_arrays)": "images rows labels",
}
# The docs leave these parameters out, or give them only by place.
UNSHOWN_PARAMETERS = {
    "fairverify.Reference.load": "path",
    "fairverify.Embeddings": "about name warnings copy",
    "fairverify.Embeddings.load": "source name",
    "fairverify_audit.aggregate": "results",
    "fairverify_audit.audit_classifier": "model dataset out",
    "fairverify_audit.load_dataset": "name data",
    "fairverify_audit.Dataset.from_arrays": "images seed",
    "(from_arrays).rows": "split",
}
CONSTRUCTED = {"fairverify.Embeddings"}  # of other classes, the constructor is internal

# JSON keys, by the names in `runs.py`: the path to an object, and its keys. "[]" goes into a
# list's rows, and "*" stands for a key that is data, such as a group's name.


def _under(prefix, shape):
    return {f"{prefix}.{path}".rstrip("."): keys for path, keys in shape.items()}


def _sides(path, keys):
    return {path.format(side): keys for side in ("positive", "negative")}


def _errors(path, keys):
    return {path.format(error): keys for error in ("fmr", "fnmr")}


_THREE = "accuracy bias_positive bias_negative"
_SCORE = {
    "": f"format {_THREE} signature pairs baseline warnings sides",
    "baseline": f"{_THREE} beaten comparable",
    **_sides("sides.{}", "groups coverage"),
    **_sides("sides.{}.groups[]", "group discrimination pairs"),
}
_GAPS = {
    "gaps": "works found tested fmr fnmr scores unproven bound too_small",
    "gaps.bound": "fmr fnmr",
    "gaps.unproven": "fmr fnmr",
}
_RATIO = "group against rate against_rate times interval p_value clear adjusted_times"
_INTERVALS = {
    "": "intervals p_value noise_floor seed gaps",
    **_sides("sides.{}.groups[]", "interval gap gap_interval effective_people shift worse p_value"),
    **_GAPS,
}
_EVERY_GROUP = {
    "every_group[]": """target threshold set_by worst_group worst_fnmr worst_fnmr_interval fnmr
        group_fnmr left_out overlooked"""
}
_DETAILS = {
    "": "intervals p_value noise_floor seed gaps rates breakdown worst_fnmr every_group",
    "rates": """eer tar_at_fmr shared_threshold groups p_value unadjusted_p_value
        highest_over_lowest ratio_bound by_threshold std sample_std ser fdr inequity_rate garbe
        max_geomean_fmr max_geomean_fnmr""",
    "rates.p_value": "fmr fnmr",
    "rates.unadjusted_p_value": "fmr fnmr",
    "rates.groups[]": "group",
    **_errors("rates.groups[].{}", "rate ratio adjusted_ratio interval p_value"),
    **_sides("breakdown.{}", "unadjusted by_protected by_condition top_strata"),
    **_EVERY_GROUP,
}
_CHOICE = {
    "choice": "best target against overall rivals reversal level",
    "choice.against[]": "name difference interval clear",
    "choice.overall.against[]": "name difference interval clear",
}
_COMPARISON = {
    "": "systems choice comparisons level signature warnings",
    **_CHOICE,
}
_COUNTS = "false_matches false_non_matches fmr fnmr fmr_interval fnmr_interval"
_SYSTEM = {
    "": """name worst_fnmr gaps failures points every_group identification scores score_intervals
        worst_pairs""",
    "points[]": f"""target threshold highest_over_lowest highest_over_geomean gini cross groups
        {_COUNTS}""",
    "points[].groups[]": f"group {_COUNTS}",
    **_EVERY_GROUP,
    "every_group[].overlooked[]": "group error rate",
    "identification[]": "target threshold enrolled searches fpir fnir groups",
    **_GAPS,
    **_errors("gaps.{}", _RATIO),
    "gaps.scores[]": "side group worse p_value",
    "gaps.too_small[]": "group people more_people",
}
_EVALUATION = """finding warnings format metric images people positive_pairs negative_pairs given
    listed_pairs seed main_point groups systems choice"""
_EMBED = """warnings out images dimensions counts groups no_face doubtful unreadable missing skipped
    skipped_by_group passed_over unlisted preprocessing trial doubts"""
_ORIGIN = {"embedding": "preprocessing doubts no_face doubtful unread"}
_MITIGATION = "out images method helped trials before after differences choice more_misses warnings"
_LIST = "people people_by_group reference pairs layout people_from unknown folds absent_pairs"
_PHOTOS = "people people_by_group annotations image_folder"
_FAILED = {
    "failed[]": "system treatment pairs failed groups",
    "failed[].groups[]": "group pairs failed positive",
}
_PROBES = "id_distance row_position id_frequency frequency_gap shared_partners list_shape"
_RECORD = {
    "": """format team sealed verdict reasons entry submission reference rerun agreement probe
        environment limits enforced tolerances steps seconds finished out""",
    "entry": "sha256",
    "submission": "sha256 fingerprint scores worst_group",
    "reference": "sha256 signature",
    "probe": "sign",
}
_CROP = "warnings images counts groups unreadable missing"
_TRAIN = "warnings out device history best weights detection"
_AUDIT = """metrics dimensions trustworthiness accuracy_score deviations complete runs correlations
    budgets quick"""
_VERIFIER = f"{_AUDIT} challenge rates gaps worst_fnmr every_group findings"
_RATE_COLUMNS = " ".join(
    f"{error}{end}"
    for error in ("fmr", "fnmr")
    for end in (
        *(a + b for a in ("", "_ratio", "_adjusted_ratio") for b in ("", "_low", "_high")),
        *("_errors", "_pairs", "_p_value"),
    )
)


def _imported(keys):
    return {
        "": f"read used left_out warnings images read_as {keys}",
        "read_as": """format files header templates samples person label score failure folds vector
            key attributes unused""",
    }


KEYS = {
    "a refusal": {"": "error exit_code"},
    "demo": _SCORE,
    "validate": {"": "valid pairs images warnings"},
    "pack": {"": "out pairs images"},
    "score": _SCORE,
    "score --intervals": _INTERVALS,
    "score --details": _DETAILS,
    "score --require": {"": "requirements"},
    "score, in folds": {"folds": "accuracy deviation groups std ser"},
    "score, from embed": _ORIGIN,
    "score, with failures": _FAILED,
    "compare": _COMPARISON | {"systems[].gaps.unproven.fmr": "group rate"},
    "compare, with failures": {"choice": "failures_dropped"},
    "evaluate": {
        "": _EVALUATION,
        "groups[]": "group people images positive_pairs negative_pairs more_people",
        **_under("systems[]", _SYSTEM),
        **_CHOICE,
        "choice.reversal": "group best",
    },
    "evaluate, from embed": _under("systems[]", _ORIGIN),
    "embed": {
        "": _EMBED,
        "preprocessing": """model sha256 input size zoom mean std bgr detector alignment mirror
            runs_on assumed""",
        "trial": "photos people best separation telling rivals",
        "trial.best": "mean std bgr",
        "trial.rivals[]": "feeding photos behind error clearly_worse",
    },
    "split": {"": "warnings out", "references[]": "reference people images pairs training_images"},
    "mitigate": {"": _MITIGATION},
    "mitigate --correction": {"": "out images method warnings"},
    "suspects": {"": "warnings people duplicates searched submissions", "images[]": "id"},
    "import folder": _imported(_PHOTOS),
    "import lfw": _imported(_PHOTOS),
    "import pairs": _imported(_LIST),
    "import pairs, a .bin": {"": "image_folder"},
    "import trials": _imported(f"{_LIST} predictions systems"),
    "import trials --failed": _FAILED,
    "import embeddings": _imported("out dimensions"),
    "build": {
        "": "warnings kit rule fmr splits",
        "splits.train": "people images",
        **{f"splits.{s}": "people images pairs complete_strata probes" for s in ("dev", "test")},
    },
    "check": {
        "": "warnings pairs sides oddities probes leak leaks fix given_out fault signature",
        **_sides("sides.{}.groups[]", "smallest_gap"),
        "probes": _PROBES,
        "probes.*": "auc leak",
    },
    "bundle": {"": "warnings out platform labels bytes sha256"},
    "rehearse": {"": f"warnings phase blind {_THREE} row seconds outputs"},
    "submit": {"": f"id phase status blind {_THREE} position resumed held"},
    "verify": _RECORD,
    "run": _RECORD,
    "amend": {
        "": "warnings format erratum applied errata",
        "splits.*": "changes pairs pairs_before signature signature_before baseline",
    },
    "rank": {
        "": """format rule fmr groups_left_out sealed ties baseline baseline_stale signature
            deadline last_id winners left_out decisions groups warnings""",
        "teams[]": f"""team position average_rank ranks {_THREE} worst_fnmr worst_group
            mean_group_auc near_copies winners_without worse_for_every_group_than rank_interval
            chance_first position_shares before_errata submission verification
            probe eligible reasons notes""",
    },
    "baseline crop": {"": _CROP},
    "baseline predict": {"": f"{_CROP} out pairs"},
    "baseline train": {"": _TRAIN},
    "baseline run": {"": _TRAIN, "phases.*": f"{_SCORE['']} {_INTERVALS['']}"},
    "audit run": {
        "": _AUDIT,
        "metrics": """accuracy_difference precision_difference tpr_difference fpr_difference
            demographic_parity_difference equalized_odds_difference shift_accuracy_drop
            shift_auc_drop shift_brier_increase fgsm_accuracy_drop pgd_accuracy_drop clever
            loss_sensitivity membership_shadow membership_partial extraction_shadow
            extraction_partial max_sensitivity faithfulness_correlation random_logit_similarity
            sparseness""",
        "metrics.*": "raw score raw_sd score_sd limits status reason",
        "budgets": """robustness_images augmix_severity epsilon pgd_steps clever_images
            clever_batches clever_radius privacy_images substitute_epochs substitute
            substitute_pretrained explained_images sensitivity_samples sensitivity_radius
            faithfulness_subsets faithfulness_subset_size""",
    },
    "audit verifier": {"": _VERIFIER},
    "audit aggregate": {"": "correlations", "audits[]": _AUDIT},
    "(audit_classifier)": {"": _AUDIT},
    "(audit_verifier)": {"": _VERIFIER},
    "(aggregate)": {"": "correlations", "audits[]": _AUDIT},
    "(score).to_dict()": {"": _SCORE[""]},
    "(compare_all).to_dict()": {"": _COMPARISON[""]},
    "(evaluate).to_dict()": {"": _EVALUATION},
    "(embed).to_dict()": {"": _EMBED},
    "(mitigate).to_dict()": {"": _MITIGATION},
    "(score).scores": {"": _THREE},
    # A DataFrame's columns count as its keys.
    "(score).cells": {"": "side group stratum pairs auc complete discrimination"},
    "(score).error_rates": {"": f"{_RATE_COLUMNS} accuracy threshold"},
    "(compare_all).error_rates": {"": f"system group {_RATE_COLUMNS} accuracy threshold"},
    "(evaluate).error_rates": {"": "target"},
}
