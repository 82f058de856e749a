"""Seeds, sweeps, the control, ensembles, another system, a gallery and both pages, as users run them."""

import json
import shutil
import subprocess
import zipfile

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from captionrl import Captioner
from captionrl.config.layers import merged
from captionrl.data.scenes import write_scenes
from tests import stores
from tests.stores import SCENES, SHORT, SIZES, TINY, job_counts, snakemake

pytestmark = pytest.mark.slow
MARKUP = r'<img src=x onerror="document.title=1"></script><b>50% & $x_1$ \input{a} {{ 7*7 }} **so**'
RATES = [1e-9, 0.01]
SETTINGS = merged(
    TINY | SCENES,
    {
        "title": f"Scenes {MARKUP}",
        "precision": "fp32",
        "seeds": [0, 1, 2],
        "control": ["fc/matched_scst"],
        "runs": ["fc/xe", "fc/rloo"],
        "methods": {
            "matched_scst": SHORT | {"learning_rate": RATES, "label": "<i>x_1</i> & 5%"},
            "rloo": SHORT | {"epochs": 1, "entropy_bonus": [0, 0.1]},
        },
        "ensembles": {"xe": {"runs": ["fc/xe"], "across_seeds": True}},
        "systems": {"theirs": {"file": "theirs.json", "against": "fc/xe"}},
        "decoding": {"n_best": 2, "length_penalty": 0.5},
        "gallery": "my gallery",
        "rating": {"images": 3},
    },
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evidence")
    stores.write_untrained_weights(folder / "store/weights" / f"{stores.NETWORK}.safetensors")
    write_scenes(SIZES, 0, folder / "scenes")
    (folder / "my gallery").mkdir()
    for path in sorted(folder.glob("scenes/val2014/*"))[:2]:
        shutil.copy(path, folder / "my gallery" / f"<{path.name}")
    (folder / "my gallery/broken.jpg").write_text("not a photo")
    (folder / "theirs.json").write_text(json.dumps([{"image_id": n, "caption": MARKUP} for n in range(100)]))
    output = snakemake(folder, "rating_page", settings=SETTINGS).stdout
    assert "broken.jpg is left out" in output
    return folder


@pytest.fixture(scope="module")
def results(project):
    return project / "results/scenes"


@pytest.fixture(params=[360, 1280])
def page(request):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page, faults = browser.new_page(viewport={"width": request.param, "height": 740}, offline=True), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda asked: (
                asked.url.endswith(".html") or asked.url.startswith(("data:", "blob:")) or faults.append(asked.url)
            ),
        )
        yield page
        assert not faults
        browser.close()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_only_the_first_seed_tries_a_grid_and_only_its_choice_is_tested(project, results):
    tried = pd.read_csv(results / "sweeps.csv").query("method == 'matched_scst' and step > 0")
    best = tried.loc[tried["reward"].idxmax(), "setting"]
    assert set(tried["seed"]) == {0} and tried["setting"].nunique() == 2
    records = json.loads((results / "runs.json").read_text())
    rates = {records[f"fc-matched_scst-seed{seed}"]["settings"]["method"]["learning_rate"] for seed in range(3)}
    assert {f"learning_rate={rate:g}" for rate in rates} == {best}
    assert len(list(project.glob("store/runs/fc-matched_scst-*"))) == 4
    assert len(list(project.glob("store/runs/fc-matched_scst-*/*/test.json"))) == 3
    assert job_counts(snakemake(project, "-n", settings=SETTINGS).stdout) == {"all": 1}


def test_a_plain_sweep_never_sees_the_test_images(project, results):
    assert len(list(project.glob("store/runs/fc-rloo-*/run.json"))) == 6 and not list(
        project.glob("store/runs/fc-rloo-*/beam*")
    )
    assert "entropy_bonus=0.1" in (results / "tables/sweep_fc-rloo.md").read_text()
    assert (results / "figures/sweep_fc-rloo_curves.pdf").exists() and "rloo" not in (
        results / "scores.csv"
    ).read_text()


def test_rows_are_paired_by_seed_where_both_have_seeds(results):
    evidence = pd.read_csv(results / "evidence.csv").query("metric == 'CIDEr'").set_index(["model", "method"])
    scores = pd.read_csv(results / "scores.csv").groupby(["model", "method"])["CIDEr"].mean()
    assert evidence["mean"].to_dict() == pytest.approx(scores.to_dict(), abs=1e-5)
    tests = evidence.dropna()
    assert tests["paired_seeds"].to_dict() == {("fc", "matched_scst"): 3, ("ensemble", "xe"): 1, ("other", "theirs"): 1}
    assert tests["lead"].to_dict() == pytest.approx((scores[tests.index] - scores["fc", "xe"]).to_dict(), abs=1e-5)
    assert "3 of 3" in (results / "tables/control_effort.md").read_text()


def test_an_exported_ensemble_captions_as_it_was_tested(project, results):
    tested = json.loads((results / "captions/ensemble-xe-seed0.json").read_text())
    photos = [next(project.glob(f"scenes/*/*{entry['image_id']:012}.jpg")) for entry in tested]
    members = [results / f"models/fc-xe-seed{seed}" for seed in range(3)]
    for model in (results / "models/ensemble-xe-seed0", members):
        found = [(each.caption, each.alternatives) for each in Captioner.load(model).each(photos)]
        assert found == [(entry["caption"], entry["alternatives"]) for entry in tested]
    assert Image.open(results / "pictures/examples_runs.png").height < 600  # The gallery's two images.


def test_the_latex_tables_compile_and_fit_a_page(results, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    tables = [*results.glob("tables/*.tex"), *stores.ROOT.glob("results/coco-small*/tables/*.tex")]
    body = "\\clearpage\n".join(path.read_text() for path in tables)
    preamble = r"\documentclass{article}\usepackage{booktabs}\setlength{\textwidth}{6.5in}"
    (tmp_path / "all.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL
    )
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0 and "Overfull" not in log and "too large" not in log and len(tables) > 10, log


def test_snakemakes_own_report_holds_ours(project):
    snakemake(project, "--report", "all.zip", settings=SETTINGS)
    names = [name.rpartition("/")[2] for name in zipfile.ZipFile(project / "all.zip").namelist()]
    assert names.count("report.html") == 2 and "control_curves.png" in names and "evidence.csv" in names


@pytest.mark.parametrize(("name", "photos"), [("report.html", False), ("pictures/report.html", True)])
def test_the_report_shows_markup_as_text_and_needs_nothing_else(results, page, tmp_path, name, photos):
    page.goto(shutil.copy(results / name, tmp_path / "alone.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.locator("h2").all_inner_texts() == ["Findings", "Tables", "Curves", "Captions", "Cost", "Provenance"]
    assert page.title() == f"Scenes {MARKUP}" and MARKUP in page.locator("dd").all_inner_texts() and fits(page)
    assert page.evaluate("document.images.length > 2 && [...document.images].every(image => image.naturalWidth > 0)")
    assert ("image/jpeg" in page.content()) == photos


def test_rating_is_blind_survives_a_reload_and_comes_back_as_a_chart(project, results, page):
    (key,) = (json.loads(path.read_text()) for path in results.glob("ratings/keys/*"))
    page.goto((results / "ratings/page.html").as_uri())
    assert not [word for word in ("fc/xe", "references", "People", "theirs", "Ensemble") if word in page.content()]
    page.get_by_label("Your name").fill("<b>Rater 1")
    page.get_by_role("button", name="Start").click()
    people, seen = {item["caption"] for item in key["items"] if "references/first" in item["runs"]}, []
    for number in range(len(key["items"])):
        seen.append(page.inner_text("#caption"))
        if number == 2:
            page.reload()
            assert page.inner_text("#caption") == seen[-1] and "<b>rater 1: 2 of" in page.inner_text("#status")
            page.keyboard.press("2")  # A slip.
            page.get_by_role("button", name="Back").click()
        assert fits(page) and page.locator("#caption *").count() == 0
        page.get_by_role("button", name="Excellent" if seen[-1] in people else "Bad").click()
    listed = [item["caption"] for item in key["items"]]
    assert sorted(seen) == sorted(listed) and seen != listed and any("<b>" in caption for caption in seen)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save file").click()
    download.value.save_as(results / "ratings/returned" / download.value.suggested_filename)
    assert "Raters: 1" in snakemake(project, "ratings", settings=SETTINGS).stdout
    shares = pd.read_csv(results / "ratings/ratings.csv", index_col="run")
    assert shares.loc["references/first", "Excellent"] == 1 and shares.loc["other/theirs", "Bad"] == 1
