"""From a CSV file and a folder of pictures to an exported model, and from that to captions."""

import json
import shutil

import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from typer.testing import CliRunner

from captionrl import Captioner
from captionrl.cli import app
from captionrl.config.layers import merged
from captionrl.errors import UserError
from captionrl.inference import captioner
from captionrl.tensor_files import load_tensors, save_tensors
from tests import stores
from tests.stores import TINY, plan_of, snakemake, write_own_data

pytestmark = pytest.mark.slow

MODEL = "results/own-captions/models/att2in2-xe-seed0"
XE = {"epochs": 30, "dropout": 0, "sampling_max": 0, "decay": 1}
SETTINGS = merged(TINY, {"runs": ["att2in2/xe"], "precision": "fp32", "methods": {"xe": XE}})
SETTINGS["encoders"] = {"resnet": {"weights": stores.NETWORK, "size": 96}}
SETTINGS["models"] = merged(TINY["models"], {"att2in2": {"width": 32, "beam": 1}})
CHINESE = {
    "one": "一个",
    "two": "两个",
    "three": "三个",
    "red": "红色",
    "green": "绿色",
    "blue": "蓝色",
    "yellow": "黄色",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    assert CliRunner().invoke(app, ["init", str(folder)]).exit_code == 0
    write_own_data(folder, 120)
    stores.write_untrained_weights(folder / "store/weights" / f"{stores.NETWORK}.safetensors")
    snakemake(folder, "--config", "images=my photos", settings=SETTINGS, snakefile="Snakefile")
    return folder


@pytest.fixture(scope="module")
def model(project, tmp_path_factory):
    return shutil.copytree(project / MODEL, tmp_path_factory.mktemp("elsewhere") / "model")


def test_init_overwrites_nothing(project):
    assert "already has Snakefile" in str(CliRunner().invoke(app, ["init", str(project)]).exception)


@pytest.mark.parametrize("group", [4, 48])  # With the compiled loops, and without.
def test_a_test_image_gets_the_caption_that_evaluation_gave_it(project, model, monkeypatch, group):
    monkeypatch.setattr(captioner, "DECODED_AT_ONCE", group)
    scores = pd.read_csv(project / "results/own-captions/scores.csv")
    evaluated = {
        entry["image_id"]: entry["caption"] for entry in json.loads((project / scores["captions"][0]).read_text())
    }
    loaded, paths = Captioner.load(model), [project / "my photos" / name for name in evaluated]
    next(iter(loaded._encoders.values())).batch = 2
    assert loaded.caption(paths) == list(evaluated.values()) and len(set(evaluated.values())) > 2
    assert loaded.caption(Image.open(paths[0])) == loaded.caption(str(paths[0])) == [evaluated[paths[0].name]]
    assert f"{scores['CIDEr'][0]:.3f}" in (model / "README.md").read_text()


def test_one_unreadable_file_is_reported_and_the_rest_are_captioned(project, model, tmp_path):
    for name in ("a b.PNG", "sub/a b.PNG", "wrong.JPEG"):
        (tmp_path / "in" / name).parent.mkdir(exist_ok=True)
        shutil.copy(project / "my photos/scene 0.png", tmp_path / "in" / name)
    for name in ("broken.jpg", "notes.txt", "._a.jpg"):
        (tmp_path / "in" / name).write_text("not a photo")
    arguments = ["caption", str(model), str(tmp_path / "in"), "--json", "--attention", str(tmp_path / "out")]
    done = CliRunner().invoke(app, arguments)
    records = json.loads(done.stdout)
    assert done.exit_code == 1 and "broken.jpg cannot be read" in done.stderr
    assert ["error" in record for record in records] == [False, True, False, False]
    assert len({record.get("caption") for record in records}) == 2 and len(list((tmp_path / "out").iterdir())) == 3
    with pytest.raises(UserError, match=r"broken\.jpg cannot be read"):
        Captioner.load(model).caption(tmp_path / "in/broken.jpg")


def test_the_command_prints_n_best_captions_samples_and_ensembles(project, model):
    def captions(*options):
        done = CliRunner().invoke(app, ["caption", str(model), str(project / "my photos/scene 1.png"), *options])
        return [line.split("\t")[1] for line in done.stdout.splitlines()] or str(done.exception)

    best = captions("--n-best", "4")
    assert len(set(best)) == 4 and best[:1] == captions("--beam", "4") == captions("--beam", "4", "--with", str(model))
    sampling = ["--top-p", "0.99", "--temperature", "2", "--n-best", "4"]
    assert captions(*sampling) == captions(*sampling) != captions(*sampling, "--seed", "1")
    assert "temperature is for sampling" in captions("--temperature", "2")


def test_a_model_without_the_later_keys_opens(model, project, tmp_path):
    path = shutil.copytree(model, tmp_path / "model") / "model.json"
    path.write_text(
        json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k not in ("options", "decoding")})
    )
    weights, header = load_tensors(path.with_name("decoder.safetensors"), 1)
    del header["options"]
    save_tensors(path.with_name("decoder.safetensors"), weights, header, 1)
    photo = project / "my photos/scene 1.png"
    assert Captioner.load(path.parent).caption(photo) == Captioner.load(model).caption(photo)


def test_attention_has_a_map_for_each_word(project, model):
    (result,) = Captioner.load(model).each([project / "my photos/scene 1.png"], attention=True)
    words, maps = zip(*result.attention, strict=True)
    assert list(words) == result.caption.split() and not torch.equal(maps[0], maps[-1])
    assert all(each.shape == (3, 3) and each.sum().item() == pytest.approx(1) for each in maps)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "format version 2"),
        ({"width": 8}, "differ in: width"),
        ({"decoder": "os:system"}, "not a subclass"),
    ],
)
def test_a_model_folder_that_does_not_fit_is_refused(model, tmp_path, change, message):
    path = shutil.copytree(model, tmp_path / "model") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=message):
        Captioner.load(path.parent)


def test_fine_tuning_on_chinese_extends_the_vocabulary(model, tmp_path):
    write_own_data(tmp_path, 40, lambda caption: "".join(CHINESE.get(word, "") for word in caption.split()) + "图形。")
    own = {"captions": str(tmp_path / "captions.csv"), "start_from": str(model), "runs": ["fc/xe"]}
    settings = merged(SETTINGS, own | {"methods": {"xe": {"epochs": 1, "learning_rate": 1e-6}}})
    assert "as they are for English" in snakemake(tmp_path, settings=settings).stdout
    tuned = tmp_path / "results/own-captions/models/finetuned-xe-seed0"
    old, new = (json.loads((folder / "model.json").read_text())["words"] for folder in (model, tuned))
    assert new[: len(old)] == old and set(new[len(old) :]) == set("".join(CHINESE.values()) + "图形")
    before, after = (load_file(folder / "decoder.safetensors") for folder in (model, tuned))
    torch.testing.assert_close(after["words"][: len(old)], before["words"], atol=1e-4, rtol=0)
    torch.testing.assert_close(after["output.weight"][:, : len(old)], before["output.weight"], atol=1e-4, rtol=0)
    assert " " not in Captioner.load(tuned).caption(tmp_path / "my photos/scene 0.png")[0]
    assert pd.read_csv(tmp_path / "results/own-captions/scores.csv")["METEOR"].isna().all()
    assert plan_of(settings).runs.keys().isdisjoint(plan_of(settings, {"start_from": tuned}).runs)
    named = plan_of(settings, {"ensembles": {"all": {"runs": ["fc/xe", "updown/xe", "fc/scst"], "against": "fc/xe"}}})
    assert (named.rows["runs"][-1].against, len(named.rows["runs"][-1].system.runs)) == ("finetuned/xe", 2)
    with pytest.raises(UserError, match="METEOR is for English"):
        plan_of(settings, {"runs": ["fc/pg_bcmr"]})
