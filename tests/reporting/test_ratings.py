import json

import pandas as pd
import pytest
from scipy.stats import binomtest

from captionrl.errors import UserError
from captionrl.files import write_json
from captionrl.rating.agreement import ordinal_alpha
from captionrl.rating.chart import draw_ratings

STUDY = "0123456789ab"


def test_alpha_is_that_of_krippendorffs_own_example():
    """From "Computing Krippendorff's Alpha-Reliability" (2011): four raters, with grades missing."""
    raters = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [[int(grade) - 1 for grade in unit if grade != "."] for unit in zip(*raters, strict=True)]
    assert ordinal_alpha(units, 5) == pytest.approx(0.815, abs=5e-4)
    assert ordinal_alpha([[1], [2]], 4) is None and ordinal_alpha([[1, 1]], 4) is None


def returned(folder, file, **changes):
    content = {"format": 1, "study": STUDY, "rater": "one", "grades": {"0": 3, "1": 0, "2": 1}} | changes
    (folder / "returned" / file).write_text(json.dumps(content))


@pytest.fixture
def folder(tmp_path):
    owners = [["people"], ["fc/xe"], ["people", "fc/xe"]]
    items = [{"image": image, "caption": "", "runs": runs} for image, runs in zip((1, 1, 2), owners, strict=True)]
    key = {"format": 1, "title": "Test", "labels": {"fc/xe": "FC", "people": "People"}, "items": items}
    write_json(tmp_path / "keys" / f"{STUDY}.json", key)
    (tmp_path / "returned").mkdir()
    returned(tmp_path, "one.json")
    return tmp_path


def test_images_count_equally_and_a_rater_counts_once(folder):
    returned(folder, "one (1).JSON", rater=" One", grades={"0": 3})
    returned(folder, "two.txt", rater="two", grades={"0": 0})
    (folder / "returned/.DS_Store").write_bytes(b"\0")
    assert "Raters: 2. Grades: 4." in draw_ratings(folder)
    shares = pd.read_csv(folder / "ratings.csv", index_col="run")
    assert shares.loc["people", ["Bad", "Okay", "Good", "Excellent"]].tolist() == [0.25, 0.5, 0, 0.25]
    interval = binomtest(1, 2).proportion_ci(method="wilson")
    assert shares.loc["fc/xe", ["not_bad", "low", "high"]].tolist() == pytest.approx([0.5, *interval], abs=1e-4)
    assert (folder / "ratings.pdf").stat().st_size > 5000


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grades": {"0": 2}}, "disagrees with another file"),
        ({"grades": {"3": 2}}, "has only 3"),
        ({"grades": {"0": 4}}, "less than 4"),
        ({"study": "f" * 12}, "different pages"),
        ({"study": "../../secret"}, "study"),
        ({"format": 2}, "format version 2"),
    ],
)
def test_a_file_that_does_not_fit_is_named(folder, changes, message):
    returned(folder, "second.json", **changes)
    with pytest.raises(UserError, match=message) as raised:
        draw_ratings(folder)
    assert "second.json" in str(raised.value)
