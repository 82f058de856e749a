"""Verdicts and marks, on copies of the committed results with their numbers changed."""

import json
import shutil

import pandas as pd
import pytest

from captionrl.files import spreadsheet_text
from captionrl.reporting.control import effort
from captionrl.reporting.draw import draw_results
from captionrl.reporting.published import DOCUMENTS, published_table, verdicts
from captionrl.reporting.results import Results
from captionrl.reporting.tables import score_table
from captionrl.reporting.variance import variance_figure
from tests.stores import ROOT


@pytest.fixture
def small():
    return Results(ROOT / "results/coco-small")


def as_published(results, scale):
    results.scale = scale
    for document in DOCUMENTS.values():
        for run, scores in document.scores.items():
            results.scores.loc[results.scores["model"] + "/" + results.scores["method"] == run, document.keys] = scores
    return results


def test_a_small_preset_is_never_a_reproduction_even_with_the_published_numbers(small):
    small.server_scores = {"show_tell/xe": {"CIDEr": 0.947}}
    as_published(small, "sample")
    for group in DOCUMENTS:
        assert set(verdicts(small, group).values()) == {"not judged"}
        assert "no reproduction" in published_table(small, group).caption
    assert published_table(as_published(small, None), "scst_ppo") is None


def test_at_full_size_each_row_is_judged_within_the_tolerance(small):
    as_published(small, "karpathy")
    small.scores.loc[:2, "CIDEr"] += [0.02, -0.021, 0.021]
    small.scores.loc[3, "METEOR"] -= 0.011
    assert list(verdicts(small, "scst_ppo").values()) == ["reproduced", *["not reproduced"] * 3, *["reproduced"] * 4]
    assert set(verdicts(as_published(small, "slides"), "scst_ppo").values()) == {"other test"}


def test_the_slides_rows_are_judged_only_by_the_test_servers_scores(small):
    slides = DOCUMENTS["policy_gradient"]
    exact = dict(zip(slides.keys, slides.scores["show_tell/xe"], strict=True))
    small.server_scores = {"show_tell/xe": exact, "show_tell/pg_bcmr": exact, "show_tell/pg_cider": {"CIDEr": 0.995}}
    found = verdicts(as_published(small, "slides"), "policy_gradient")
    assert [found.pop(run) for run in small.server_scores] == ["reproduced", "not reproduced", "incomplete"]
    assert set(found.values()) == {"other test"}


@pytest.mark.parametrize(
    ("seeds", "p", "ahead", "bold"),
    [(3, 0.002, 0.1, True), (2, 1e-9, 0.1, False), (3, 0.003, 0.1, False), (3, 1e-9, -0.1, False)],
)
def test_bold_needs_three_seeds_a_lead_and_the_corrected_test(small, seeds, p, ahead, bold):
    """The table has 24 tests."""
    evidence = small.evidence.assign(seeds=seeds, paired_seeds=seeds, p=small.evidence["p"] * 0 + 0.5)
    evidence.loc[evidence.eval("model == 'fc' and method == 'scst' and metric == 'CIDEr'"), ["p", "lead"]] = p, ahead
    small.evidence = evidence
    table = score_table(small, "scst_ppo")
    assert [(n, m) for n, row in enumerate(table.cells) for m, cell in enumerate(row) if cell.bold] == [(2, 2)] * bold
    assert ("images only" in table.caption) == (seeds < 3)


def test_effort_is_the_first_validation_that_matches_the_same_seeds_best(small):
    scores = {
        ("scst", 0): [0.9, 0.5, 0.8],
        ("scst", 1): [0.1, 0.6, 0.5],
        ("ppo4", 0): [0.9, 0.7, 0.79],
        ("ppo4", 1): [0.1, 0.6, 0.9],
    }
    small.groups["control"] = ["fc/scst", "fc/ppo4"]
    small.curves = pd.DataFrame(
        {
            "model": "fc",
            "method": method,
            "seed": seed,
            "step": n,
            "images": 10 * n,
            "updates": n,
            "seconds": n,
            "reward": score,
        }
        for (method, seed), curve in scores.items()
        for n, score in enumerate(curve)
    )
    assert effort(small, "fc/scst")["images"].to_dict() == {0: 20, 1: 10}
    assert effort(small, "fc/ppo4")["images"].to_dict() == {1: 10}


def test_results_of_format_1_are_drawn_whole(tmp_path):
    folder = shutil.copytree(ROOT / "tests/reporting/format_1", tmp_path / "old")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert "| FC    | SCST   | 0.785 |  0.208 |  0.341 |   0.487 |" in draw_results(folder)
    caption = json.loads((folder / "captions/fc-scst-seed0.json").read_text())[0]["caption"]
    assert caption in (folder / "report.html").read_text() and (folder / "figures/scst_ppo_fc.pdf").exists()
    assert all(path.read_bytes() == content for path, content in before.items())


def test_redrawing_drops_stale_files_and_keeps_the_users_own(tmp_path):
    folder = shutil.copytree(ROOT / "tests/reporting/format_1", tmp_path / "results")
    draw_results(folder)
    own = [folder / name for name in ("tables/scst_ppo_notes.md", "tables/cost.xlsx", "figures/control_mine.png")]
    for path in own:
        path.write_text("mine")
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(json.dumps(summary | {"groups": {"runs": summary["groups"]["scst_ppo"]}}))
    draw_results(folder)
    assert sorted(folder.glob("*/scst_ppo*")) == own[:1] and (folder / "figures/runs_fc.pdf").exists()
    assert [path.read_text() for path in own] == ["mine"] * 3


def test_the_variance_figure_shows_labels_as_they_were_given(small):
    labels = ["=1+1", "'Plain' rollouts", "-"]
    measured = pd.DataFrame({"label": map(spreadsheet_text, labels), "variance": 1.0, "seconds": 1.0})
    assert [tick.get_text() for tick in variance_figure(small, measured).axes[0].get_yticklabels()] == labels
