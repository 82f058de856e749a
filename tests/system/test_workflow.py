"""The workflow as users run it, on a miniature COCO that is served on loopback."""

import hashlib
import io
import json
import os
import shutil
import zipfile

import pandas as pd
import pytest

from captionrl.data.scenes import write_scenes
from captionrl.errors import UserError
from captionrl.evaluation.official import official_scores
from captionrl.planning import preflight
from tests import stores
from tests.server import serving
from tests.stores import SIZES, TINY, job_counts, plan_of, snakemake

COLUMNS = "model,method,seed,Bleu_1,Bleu_2,Bleu_3,Bleu_4,METEOR,ROUGE_L,CIDEr,captions"


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coco")
    write_scenes(SIZES, 0, folder)
    (folder / "test2014").mkdir()
    for number, path in enumerate(sorted(folder.glob("val2014/*"))[:3], 900):
        shutil.copy(path, folder / f"test2014/COCO_test2014_{number:012}.jpg")
    return folder


@pytest.fixture(scope="module")
def server(coco):
    files = {path.relative_to(coco).as_posix(): path.read_bytes() for path in coco.glob("*/*.jpg")}
    for name in ("karpathy", "train2014", "val2014", "test2014"):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for path in coco.glob("dataset_coco.json" if name == "karpathy" else f"{name}/*"):
                archive.write(path, path.relative_to(coco))
            archive.writestr("../../escaped", "An archive is never unpacked.")
        files[name] = content.getvalue()
    with serving(files) as running:
        yield running


def served(server, folder, **more):
    stores.write_untrained_weights(folder / "store/weights" / f"{stores.NETWORK}.safetensors")
    archives = {
        name: {"url": f"{server.url}/{name}", "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        for name, content in server.files.items()
        if "/" not in name
    }
    downloads = {"archives": archives, "images_url": server.url}
    return TINY | {"name": "tiny", "data": {"sizes": SIZES}, "downloads": downloads} | more


@pytest.fixture(scope="module")
def finished(tmp_path_factory, server, java):
    folder = tmp_path_factory.mktemp("project")
    (folder / "my_rewards.py").write_text(
        "def short(captions, _):\n    return [1 / (1 + len(c.split())) for c in captions]"
    )
    settings = served(server, folder, scst_ppo=["att2in2/xe", "att2in2/scst"], official_scores=True, feature_shards=2)
    settings["rewards"] = {"mine": {"my_rewards:short": 2}}
    settings["methods"] = TINY["methods"] | {
        "scst": TINY["methods"]["scst"] | {"reward": "mine", "label": "<b>$x_1 & y$"}
    }
    return folder, settings, snakemake(folder, settings=settings).stdout


def test_one_command_goes_from_the_archives_to_tables_and_figures(finished):
    folder, _, output = finished
    assert "GB still needed" in output and "Device: CPU" in output and "| Att2in2 | XE" in output
    assert job_counts(output)["download_archive"] == 3 and not list(folder.parent.rglob("escaped"))
    assert (folder / "results/tiny/scores.csv").read_text().splitlines()[0] == COLUMNS
    (references,) = folder.glob("store/datasets/*/references_test.json")
    row = pd.read_csv(folder / "results/tiny/scores.csv").iloc[1]
    expected = official_scores(folder / row["captions"], references)
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6) and expected["Bleu_1"] > 0
    for name in ("figures/scst_ppo_att2in2.png", "figures/pretraining.pdf", "pictures/examples_scst_ppo.png"):
        assert (folder / "results/tiny" / name).stat().st_size > 5000
    assert r"\textless{}b\textgreater{}\$x\_1 \& y\$" in (folder / "results/tiny/tables/scst_ppo.tex").read_text()
    assert r"\<b\>\$x_1 \& y\$" in (folder / "results/tiny/tables/scst_ppo.md").read_text()


def test_a_run_is_validated_on_the_users_own_reward(finished):
    curves = pd.read_csv(finished[0] / "results/tiny/curves.csv")
    xe, last = curves[curves["method"] == "xe"], curves.iloc[-1]
    assert xe["reward"].tolist() == pytest.approx(xe["CIDEr"].tolist())
    captions = json.loads(next(finished[0].glob(f"store/runs/*scst*/validation/{last['step']}.json")).read_text())
    assert last["reward"] == pytest.approx(sum(2 / (1 + len(c["caption"].split())) for c in captions) / len(captions))


def test_only_what_is_new_or_changed_runs_again(finished):
    folder, settings, _ = finished
    for path in folder.glob("store/downloads/*/*.zip"):
        path.touch()

    def jobs(**changes):
        return job_counts(snakemake(folder, "-n", settings=settings | changes).stdout)

    evaluation = {"caption_images": 1, "score_test": 1, "score_validations": 1, "all": 1}
    assert jobs(title="Another", threads=2, feature_shards=3) == {"all": 1}
    assert jobs(runs=["fc/xe"]) == {"train": 1, **evaluation}
    assert jobs(seeds=[0, 1])["train"] == 2
    assert jobs(rewards={"mine": {"my_rewards:short": 3}}) == {"train": 1, **evaluation}
    unused = snakemake(folder, "unused", settings=settings | {"scst_ppo": ["att2in2/xe"]}).stdout
    assert "runs/att2in2-scst" in unused and "runs/att2in2-xe" not in unused


def test_publishing_fewer_rows_drops_their_files_and_keeps_the_users_own(finished):
    folder, settings, _ = finished
    results = shutil.copytree(folder / "results/tiny", folder / "results/fewer")
    own = [results / name for name in ("captions/theirs-seed0.json", "pictures/examples_chosen.pdf")]
    for path in own:
        path.write_text("mine")
    snakemake(folder, settings=settings | {"name": "fewer", "scst_ppo": [], "runs": ["att2in2/xe"]})
    left = {path.name for path in (*results.glob("captions/*-seed*"), *results.glob("pictures/*.pdf"))}
    assert left == {"att2in2-xe-seed0.json", "examples_runs.pdf", *(path.name for path in own)}


def test_committed_results_redraw_without_data_and_never_stand_in_for_a_run(tmp_path):
    for name in ("results/coco-small", "workflow/presets"):
        shutil.copytree(stores.ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("models", "pictures"))
    drawn = sorted(path for part in ("tables", "figures") for path in tmp_path.glob(f"results/coco-small/{part}/*"))
    tables = [path.read_text() for path in drawn if path.parent.name == "tables"]
    preset = ["--configfile", "workflow/presets/coco-small.yaml"]
    assert job_counts(snakemake(tmp_path, "-n", *preset).stdout)["train"] == 17
    for path in drawn:
        path.unlink()
    assert job_counts(snakemake(tmp_path, "figures", *preset).stdout) == {"figures": 1}
    assert all(path.exists() for path in drawn) and len(drawn) > 10
    assert [path.read_text() for path in drawn if path.parent.name == "tables"] == tables


def test_the_full_reproductions_dry_run_lists_every_job(tmp_path):
    output = snakemake(tmp_path, "-n").stdout
    assert job_counts(output) == {
        **{"download_archive": 3, "split_dataset": 1, "check_images": 1, "prepare_reward": 5, "fetch_weights": 2},
        **{"extract_features": 16, "join_features": 2, "measure_variance": 1, "all": 1},
        **dict.fromkeys(("train", "caption_images", "score_test", "score_validations"), 17),
    }
    assert output.count("gpu=1") == 17 + 16 + 1
    assert [
        job_counts(snakemake(tmp_path, name, "-n").stdout)["train"] for name in ("scst_ppo", "policy_gradient")
    ] == [8, 9]


def test_another_snakefile_loads_the_workflow_as_a_module(tmp_path):
    (tmp_path / "Snakefile").write_text(
        "from captionrl.project import SNAKEFILE\n"
        "module captionrl:\n    snakefile: SNAKEFILE\n    config: {'scst_ppo': ['fc/scst'], 'policy_gradient': []}\n"
        "use rule * from captionrl as captionrl_*\n"
    )
    output = snakemake(tmp_path, "captionrl_all", "-n", snakefile="Snakefile").stdout
    assert job_counts(output)["captionrl_train"] == 2


def test_a_wrong_setting_or_a_failed_check_starts_no_job(tmp_path, server):
    done = snakemake(tmp_path, "--config", "seed=3", check=False)
    assert done.returncode and "nearest valid one is 'seeds'" in done.stdout and "Traceback" not in done.stdout
    settings = served(server, tmp_path, runs=["fc/xe"])
    settings["downloads"]["archives"]["val2014"]["url"] += "-gone"
    done = snakemake(tmp_path, settings=settings, check=False)
    assert done.returncode and "HTTP 404" in done.stdout and "make demo" in done.stdout
    assert not (tmp_path / "store/downloads").exists()


def test_the_check_states_the_disk_of_the_full_run_and_names_every_fault(tmp_path, server, monkeypatch):
    plan = plan_of({"store": tmp_path})
    shards = [shard for run in plan.runs.values() for shard in plan.shards(run.features.parent)]
    assert preflight.bytes_needed(plan, set(shards)) == pytest.approx(123_287 * 198 * 2048 * 2)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(2e9, 1e9, 1e9))
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(UserError, match=r"(?s)100.0 GB still needed.*not enough disk.*need Java.*coco-small"):
        preflight.preflight(plan, [*shards, plan.rows["scst_ppo"][0].scores], local=False)


@pytest.mark.slow
def test_a_subset_downloads_only_its_images(tmp_path, server):
    entries = json.loads(zipfile.Path(io.BytesIO(server.files["karpathy"]), "dataset_coco.json").read_bytes())[
        "images"
    ][::3]
    (tmp_path / "subset.csv").write_text("".join(f"{entry['cocoid']},{entry['split']}\n" for entry in entries))
    sizes = {split: sum(entry["split"] == split for entry in entries) for split in SIZES}
    server.requests.clear()
    snakemake(
        tmp_path,
        "jobs",
        settings=served(server, tmp_path, runs=["fc/xe"], data={"subset": "subset.csv", "sizes": sizes}),
    )
    wanted = {f"/{entry['filepath']}/{entry['filename']}" for entry in entries}
    assert {path for path, _ in server.requests} == {"/", "/karpathy", *wanted}
    assert len(list(tmp_path.glob("store/runs/*/job.json"))) == 1


@pytest.mark.slow
def test_the_slides_split_writes_the_test_servers_files_and_leaves_a_local_copy_alone(tmp_path, server, coco):
    local = shutil.copytree(coco, tmp_path / "copy", ignore=shutil.ignore_patterns("test2014"))
    before = {path: path.stat().st_mtime_ns for path in (local, *local.rglob("*"))}
    data = {"split": "slides", "sizes": {"train": 32, "val": 3, "test": 2}}
    settings = served(server, tmp_path, runs=["show_tell/xe"], data=data, coco="copy", gpus_per_run=2)
    snakemake(tmp_path, settings=settings)
    assert {path: path.stat().st_mtime_ns for path in (local, *local.rglob("*"))} == before
    for part, ids in (("val2014", {*range(1, 6), *range(32, 38)}), ("test2014", {900, 901, 902})):
        path = tmp_path / f"results/tiny/test_server/captions_{part}_show-tell-xe-seed0_results.json"
        assert sorted(entry["image_id"] for entry in json.loads(path.read_text())) == sorted(ids)
    (record,) = json.loads((tmp_path / "results/tiny/runs.json").read_text()).values()
    assert record["environments"][0]["processes"] == 2
