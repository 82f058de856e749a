"""Wrong settings are refused by name, and each setting reruns exactly what depends on it."""

import shutil
import sys
import tomllib
from unittest.mock import Mock

import pytest
import yaml

from captionrl.config.layers import read_yaml
from captionrl.config.methods import OBJECTIVES
from captionrl.config.settings import Data, Encoder, Model, Settings, Variance
from captionrl.errors import UserError
from captionrl.planning.preflight import check_own_code
from captionrl.training.setup import build_learner
from tests.stores import ROOT, plan_of


def nested(key, value):
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("seed", [1], "unknown key 'seed'; the nearest valid one is 'seeds'"),
        ("methods.scst.learning_rat", 1, "methods.scst: unknown key 'learning_rat'.*'learning_rate'"),
        ("methods.scst.updates", 4, "methods.scst: unknown key 'updates'"),
        ("methods.scst.objective", "scts", "methods.scst.objective: .*'scst'"),
        ("methods.scst.objective", "nowhere:Mine", "Cannot load nowhere:Mine"),
        ("methods.scst.reward", "cyder", "methods.scst.reward: .*'cider'"),
        ("methods.scst.epochs", {"FC": 2}, "methods.scst.epochs: unknown model 'FC'"),
        ("methods.xe.start", "scst", "which is a circle"),
        ("methods.xe.batch", 0, "methods.xe.batch: .*greater than 0"),
        ("methods.xe.learning_rate", float("nan"), "methods.xe.learning_rate"),
        ("models.att2in2.encoder", "inception", "attention needs encoders.inception.spatial"),
        ("models.fc.decoder", "up_down", "models.fc.decoder: .*'updown'"),
        ("models.transformer.options", {"layer": 2}, "models.transformer.options: .*'layers'"),
        ("models.transformer.options", {"heads": 7}, "7 does not divide the width 512"),
        ("methods.rloo.samples", 1, "methods.rloo.samples: .*2"),
        ("methods.xe.kl_weight", 1, "methods.xe.kl_weight"),
        ("methods.scst.batch", [8, 0], "methods.scst.batch: .*greater than 0"),
        ("methods.scst.batch", [], "its lists give 0 runs"),
        ("methods.scst.batch", list(range(1, 300)), "its lists give 299 runs"),
        ("methods.scst.reward", ["cider", "bcmr"], "methods.scst.reward: .*string"),
        ("methods.xe", {"batch": [8, 9], "choose": True}, "'xe' has `choose`"),
        ("methods.ppo4.against", "scts", "methods.ppo4.against: .*'scst'"),
        ("ensembles.both", {"runs": ["fc/xe", "show_tell/xe"]}, "differ in min_count"),
        ("ensembles.both", {"runs": ["fc/ex"]}, "ensembles.both.runs: .*'fc/xe'"),
        ("systems.theirs", {"file": "absent.json"}, "there is no file absent.json"),
        ("server_scores", {"show_tell/xe": {"CIDEr-D": 1}}, "nearest valid one is 'CIDEr'"),
        ("methods.xe.sharpen", 2, "methods.xe.sharpen: .*`start`"),
        ("methods.xe.sharpen", [1, 2], "methods.xe.sharpen: .*`start`"),
        ("gallery", "/no/such/folder", "gallery: .*must be a folder"),
        ("based_on", "coco_small", "based_on: .*'coco-small'"),
        ("rewards.cider", {"CIDER": 1}, "rewards.cider: .*'CIDEr'"),
        ("runs", ["fc/ppo_4"], "runs: .*'fc/ppo4'"),
        ("device", "gpu", "device: .*'cpu'"),
        ("name", "../elsewhere", "name: "),
        ("coco", "/no/such/folder", "coco: .*neither the folder train2014"),
        ("images", ".", "your own data needs `captions`"),
        ("start_from", ".", "has no model.json"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_key(key, value, message):
    with pytest.raises(UserError, match=message):
        plan_of(nested(key, value))


RUNS = ["fc/xe", "fc/scst", "fc/ppo4", "fc/mixer_bcmr", "fc/pg_cider", "att2in2/xe", "show_tell/xe", "transformer/xe"]
BASE = {"scst_ppo": [], "policy_gradient": ["show_tell/xe"], "runs": RUNS}
FC = {run for run in RUNS if run.startswith("fc/")}
RESNET, TRAINED = FC | {"att2in2/xe", "transformer/xe", "resnet"}, {*RUNS, "variance"}
FEATURES = TRAINED | {"resnet", "inception"}
EVERYTHING = FEATURES | {"dataset"}
TESTED = {f"{run} test" for run in RUNS}
METHOD = {
    **{"objective": "reinforce", "start": "ppo4", "reward": "bleu4", "epochs": 3, "batch": 7, "samples": 2},
    **{"optimizer": "sgd", "learning_rate": 0.3, "decay": 0.5, "decay_every": 9, "dropout": 0.1, "clip": None},
    **{"average": "captions", "validations": 2},
    **dict.fromkeys(("warmup", "weight_decay", "moving_average", "entropy_bonus", "kl_weight", "sharpen"), 0.5),
}
ROLLOUTS = {"baseline": "none", "constant": 2, "baseline_learning_rate": 1, "baseline_warmup": 1, "continuations": 1}
# For each key: another value, and what must be made anew.
CHANGES = {
    **{f"methods.scst.{key}": (value, {"fc/scst"}) for key, value in METHOD.items()},
    **{f"methods.pg_cider.{key}": (value, {"fc/pg_cider"}) for key, value in (ROLLOUTS | {"top_words": 2}).items()},
    **{f"methods.mixer_bcmr.prefix_{key}": (1, {"fc/mixer_bcmr"}) for key in ("start", "step", "every")},
    **{f"methods.ppo4.{key}": (3, {"fc/ppo4"}) for key in ("updates", "epsilon")},
    **{f"methods.xe.sampling_{key}": (1, TRAINED) for key in ("step", "every", "max")},
    "methods.xe.label_smoothing": (0.1, TRAINED),
    "methods.scst.against": ("ppo4", set()),
    "methods.scst.choose": (True, set()),
    "encoders.resnet.grid": (7, RESNET),
    "decoding.top_k": (5, TESTED),
    "score_on": ("val", TESTED),
    "control": (["fc/matched_scst"], set()),
    "ensembles": ({"both": {"runs": ["fc/xe", "att2in2/xe"]}}, set()),
    "systems": ({"theirs": {"file": ROOT / "LICENSE"}}, set()),
    "gallery": (ROOT / "results/coco-small/figures", set()),
    "server_scores": ({"show_tell/xe": {"CIDEr": 1}}, set()),
    "rating.images": (9, set()),
    "based_on": ("slides", EVERYTHING),
    "models.transformer.options": ({"layers": 2}, {"transformer/xe"}),
    "methods.xe.batch": ({"fc": 3}, FC),
    **{f"models.fc.{key}": (3, FC) for key in ("width", "min_count", "max_length", "beam")},
    **{f"models.fc.{key}": (True, FC) for key in ("normalize", "quick_start")},
    "models.fc.decoder": ("show_tell", FC),
    "models.fc.encoder": ("inception", FC),
    "encoders.resnet.weights": ("resnet50.a1_in1k", RESNET),
    "encoders.resnet.size": (224, RESNET),
    "encoders.inception.spatial": (True, {"inception", "show_tell/xe", "variance"}),
    "rewards.bcmr.METEOR": (4, {"fc/mixer_bcmr"}),
    "data.source": ("scenes", EVERYTHING),
    "data.split": ("slides", EVERYTHING),
    "data.subset": (ROOT / "workflow/presets/coco-small.csv", EVERYTHING),
    "data.sizes.val": (9, EVERYTHING),
    "data.seed": (1, set()),  # The Karpathy split draws nothing.
    "data.held_out": (0.2, set()),
    "data.language": ("words", set()),
    "karpathy": (ROOT / "LICENSE", EVERYTHING),
    "downloads.archives.val2014.sha256": ("0" * 64, FEATURES),
    "downloads.archives.val2014.url": ("http://127.0.0.1/mirror.zip", set()),
    "precision": ("fp32", FEATURES),
    "seeds": ([0, 1], set()),
    "test_beam": (7, TESTED),
    "official_scores": (False, TESTED),
    "official_spice": (True, TESTED),
    **{f"variance.{key}": (3, {"variance"}) for key in ("images", "repeats", "samples")},
    "variance.model": ("fc", {"variance"}),
    "variance.estimators.constant.constant": (1, {"variance"}),
    **dict.fromkeys(("name", "title", "store", "models.fc.label", "methods.scst.label"), ("other", set())),
    **dict.fromkeys(("methods.scst.micro_batch", "methods.pg_cider.max_rows"), (3, set())),
    **dict.fromkeys(("threads", "gpus_per_run", "feature_shards"), (3, set())),
    "device": ("cpu", set()),
    "runs": ([*RUNS, "att2in2/scst"], set()),
    "scst_ppo": (["fc/ppo8"], set()),
    "policy_gradient": (["show_tell/pg_spider"], set()),
}
NEED_FILES = {"coco", "captions", "images", "features", "start_from"}  # Tested below, and with fine-tuning.


def stored(plan):
    """The place in the store of each thing that is made."""
    rows = {row.name: row for row in plan.rows["runs"] if row.run.seed == 0 and row.curves}
    return {
        "dataset": plan.sources.dataset.name,
        "resnet": rows["att2in2/xe"].run.features.parent.name,
        "inception": rows["show_tell/xe"].run.features.parent.name,
        "variance": plan.variance.name,
        **{name: row.run.folder.name for name, row in rows.items()},
        **{f"{name} test": row.scores.relative_to(row.run.folder) for name, row in rows.items()},
    }


def remade(before, after):
    changed = {name for name, place in before.items() if after[name] != place}
    return changed - {f"{name} test" for name in changed}


@pytest.mark.parametrize("key", CHANGES)
def test_a_setting_remakes_exactly_what_depends_on_it(key):
    value, expected = CHANGES[key]
    assert remade(stored(plan_of(BASE)), stored(plan_of(BASE, nested(key, value)))) == expected


def test_that_covers_every_key():
    parts = [key.split(".") for key in CHANGES]
    assert {each[0] for each in parts} | NEED_FILES == set(Settings.model_fields)
    sections = [("data", 1, Data), ("variance", 1, Variance), ("encoders", 2, Encoder), ("models", 2, Model)]
    for section, depth, kind in sections + [("methods", 2, kind) for kind in OBJECTIVES.values()]:
        assert {each[depth] for each in parts if each[0] == section} >= set(kind.model_fields)


def test_lists_multiply_down_a_chain_and_a_fixed_value_reuses_its_run():
    lists = {"xe": {"batch": {"fc": [8, 16]}}, "ppo4": {"updates": [1, 2], "epsilon": [None, 0.1, "1e-1"]}}
    plan = plan_of(BASE, {"runs": ["fc/ppo4"], "methods": lists})
    tried = dict(plan.families["fc/ppo4"].tried)
    assert len(tried) == len({run.folder for run in tried.values()}) == 8 and not plan.rows["runs"]
    fixed = plan_of(
        BASE, {"runs": ["fc/ppo4"], "methods": {"xe": {"batch": 16}, "ppo4": {"updates": 2, "epsilon": None}}}
    )
    assert tried["xe: batch=16, updates=2, epsilon=null"] == fixed.rows["runs"][0].run


def test_a_table_by_model_keeps_the_value_below_it_and_a_preset_is_found_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = plan_of({"based_on": "coco-small", "methods": {"xe": {"learning_rate": {"att2in2": 0.5}}}})
    rates = {row.name: row.run.method.learning_rate for row in plan.rows["scst_ppo"]}
    assert (rates["fc/xe"], rates["att2in2/xe"]) == (2e-3, 0.5)


def test_models_that_no_run_uses_need_not_fit_the_other_settings():
    only_fc = {"scst_ppo": ["fc/xe"], "policy_gradient": []}
    assert plan_of(only_fc, {"encoders": {"resnet": {"spatial": False}}}).runs


def test_validation_in_place_of_the_test_captions_no_test_image():
    files = plan_of({"based_on": "slides", "score_on": "val"}).target_files("policy_gradient")
    assert not [path for path in files if "2014" in path.name or path.name == "test.json"]


def test_a_control_needs_one_setting_of_each_run():
    with pytest.raises(UserError, match="control: fc/matched_scst is a sweep"):
        plan_of({"based_on": "control", "methods": {"matched_scst": {"choose": False}}})


def test_on_own_data_rl_starts_sharpened_as_it_would_otherwise_harm_a_small_set():
    methods = read_yaml(ROOT / "workflow/presets/own-data.yaml")["methods"]
    assert methods["scst"]["sharpen"] == methods["rloo"]["sharpen"] == 2


def test_on_own_data_every_model_takes_its_limits_from_the_captions():
    models = read_yaml(ROOT / "workflow/presets/own-data.yaml")["models"]
    assert {name for name, entry in models.items() if entry["max_length"] == "auto"} == set(plan_of().settings.models)


def test_a_list_that_ones_own_setting_expects_is_no_sweep(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "listy.py").write_text(
        "from captionrl.config.methods import Method\nclass S(Method): steps: list[int]\nclass O: settings = S"
    )
    plan = plan_of(BASE, {"runs": ["fc/scst"], "methods": {"scst": {"objective": "listy:O", "steps": [1, 2]}}})
    assert plan.rows["runs"][0].run.method.steps == [1, 2]


def test_the_users_files_are_part_of_what_a_run_depends_on(tmp_path):
    for name in ("a.jpg", "a.npy", "coco/train2014/x", "coco/val2014/x"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("first")
    assert remade(stored(plan_of(BASE)), stored(plan_of(BASE, {"coco": tmp_path / "coco"}))) == FEATURES
    (tmp_path / "coco.csv").write_text("image,caption\na.jpg,the dog\n")
    own = {"captions": tmp_path / "coco.csv", "features": tmp_path}
    assert plan_of(own).results.name == "own-coco"
    for name, expected in (("coco.csv", EVERYTHING), ("a.jpg", EVERYTHING), ("a.npy", FEATURES), ("unused.jpg", set())):
        before = stored(plan_of(BASE, own))
        with (tmp_path / name).open("a") as file:
            file.write("a.jpg,the cat\n")
        assert remade(before, stored(plan_of(BASE, own))) == expected
    before = stored(plan_of(BASE, own))
    for key, value in (("seed", 1), ("held_out", 0.2)):
        assert remade(before, stored(plan_of(BASE, own, {"data": {key: value}}))) == EVERYTHING


@pytest.mark.parametrize(
    ("key", "value", "source", "expected"),
    [
        ("rewards.bcmr", {"mine:thing": 1}, "def thing(captions, references): ...", {"fc/mixer_bcmr"}),
        ("methods.scst.objective", "mine:Thing", "class Thing: ...", {"fc/scst"}),
        ("models.fc.decoder", "mine:Thing", "class Thing: ...", FC),
    ],
)
def test_editing_ones_own_code_reruns_just_its_runs(tmp_path, monkeypatch, key, value, source, expected):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(source)
    before = stored(plan_of(BASE, nested(key, value)))
    planned = plan_of(BASE, nested(key, value))
    (tmp_path / "mine.py").write_text(f"{source}\nEDITED = True")
    with pytest.raises(UserError, match="edited after this run was planned"):
        build_learner(Mock(run=next(run for run in planned.runs.values() if run.own_code)), None)
    assert remade(before, stored(plan_of(BASE, nested(key, value)))) == expected
    sys.modules.pop("mine", None)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("rewards.bcmr", {"json:dupms": 1}, "Cannot load the reward"),
        ("models.fc.decoder", "json:JSONDecoder", "not a subclass"),
    ],
)
def test_a_wrong_name_in_ones_own_module_is_found_before_any_job(key, value, message):
    with pytest.raises(UserError, match=message):
        check_own_code(plan_of(BASE, nested(key, value)))


def test_imported_features_never_write_under_a_presets_name(tmp_path):
    (tmp_path / "1.npy").touch()
    assert plan_of({"features": tmp_path}).results.name == "coco-imported"


def test_presets_share_no_output_and_refuse_other_captions(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    presets = [read_yaml(ROOT / f"workflow/presets/{name}.yaml") for name in ("demo", "coco-small", "slides")]
    plans = [plan_of(preset) for preset in ({}, *presets)]
    outputs = [place for plan in plans for place in (plan.results, plan.sources.dataset, *plan.runs, *plan.encoders)]
    assert len(set(outputs)) == len(outputs)
    for preset in presets:
        with pytest.raises(UserError, match=r"preset's data|this is for COCO"):
            plan_of(preset, {"captions": shutil.copy(ROOT / "LICENSE", tmp_path)})


def test_the_conda_environment_has_the_packages_requirements():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = yaml.safe_load((ROOT / "envs/captionrl.yaml").read_text())["dependencies"][-1]["pip"]
    assert listed == [each for each in required if not each.startswith("snakemake")]
