"""`captionrl score`, as a user meets it."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from captionrl.cli import main
from captionrl.evaluation.scoring import score_files

REFERENCES = {1: ["A dog runs on the grass.", "A brown dog."], 2: ["Two cats on a couch."], 3: ["A man on a horse."]}
ANNOTATIONS = {"annotations": [{"image_id": i, "caption": text} for i, texts in REFERENCES.items() for text in texts]}
KARPATHY = {
    "images": [
        {"cocoid": image, "imgid": image + 1, "split": split, "sentences": [{"raw": text} for text in texts]}
        for (image, texts), split in zip(REFERENCES.items(), ("train", "restval", "test"), strict=True)
    ]
}
RESULTS = [{"image_id": 2, "caption": "two cats on a couch"}, {"image_id": 1, "caption": "a dog sleeps"}]
ROUGE_OF_THE_DOG = 2 / 3  # "a dog" is two of three words, here and in "a brown dog".

pytestmark = pytest.mark.filterwarnings("ignore:CIDEr's n-gram weights")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(results=RESULTS, references=ANNOTATIONS):
    for name, content in (("results.json", results), ("references.json", references)):
        Path(name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return ["score", "results.json", "--references", "references.json"]


@pytest.fixture
def run(monkeypatch, capsys):
    """Returns the printed scores, or the error message."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["captionrl", *arguments, "--json"])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or json.loads(capsys.readouterr().out)

    return run


def process(*arguments):
    """With an empty PATH, and so no Java."""
    command = [sys.executable, "-X", "importtime", "-c", "from captionrl.cli import main; main()", *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": ""}, check=False)
    lines = finished.stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines if line.startswith("import time:")}
    return finished, [line for line in lines if not line.startswith("import time:")], imported


def test_every_score_without_java_or_torch(tmp_path):
    finished, messages, imported = process(*write(), "--json", "--per-image", "images.csv")
    scores = json.loads(finished.stdout)
    assert list(scores) == ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "SPICE_approx"]
    assert scores == score_files("results.json", "references.json").corpus
    rows = list(csv.DictReader((tmp_path / "images.csv").read_text().splitlines()))
    assert [list(row) for row in rows] == [["image_id", *scores]] * 2
    assert {row["image_id"]: float(row["ROUGE_L"]) for row in rows} == pytest.approx({"2": 1, "1": ROUGE_OF_THE_DOG})
    assert len(messages) == 1 and messages[0].startswith("Warning: CIDEr's n-gram weights come from only 2 images")
    assert "torch" not in imported


def test_an_images_name_is_no_formula_in_the_table_of_images(run):
    results = [{"image_id": image, "caption": "a dog"} for image in ("=1+1", -3, "dog.jpg")]
    run(*write(results, {"annotations": results}), "--metrics", "bleu", "--per-image", "images.csv")
    assert [row[0] for row in csv.reader(Path("images.csv").read_text().splitlines())][1:] == ["'=1+1", "-3", "dog.jpg"]


def test_help_is_light():
    finished, _, imported = process("score", "--help")
    assert "--references" in finished.stdout
    assert "typer" in imported and not {"torch", "numba"} & imported


def test_an_error_is_one_line_and_status_1():
    finished, messages, _ = process(*write(b"[{"))
    assert (finished.returncode, finished.stdout, len(messages)) == (1, "", 1)


@pytest.mark.parametrize(
    ("results", "references"),
    [
        (RESULTS, ANNOTATIONS),
        (RESULTS, KARPATHY),
        ([entry | {"image_id": str(entry["image_id"])} for entry in RESULTS], KARPATHY),
        ([entry | {"image_id": float(entry["image_id"]), "extra": None} for entry in RESULTS], ANNOTATIONS),
        (json.dumps(RESULTS).encode("utf-8-sig"), json.dumps(ANNOTATIONS, indent=2).encode("utf-16")),
    ],
)
def test_forms_of_the_same_input(run, results, references):
    assert run(*write(results, references), "--metrics", "rouge_l") == {
        "ROUGE_L": pytest.approx((1 + ROUGE_OF_THE_DOG) / 2)
    }


def test_metrics_are_chosen_by_key_or_name(run):
    assert list(run(*write(), "--metrics", "cider, Bleu_4,rouge_n")) == [
        *("CIDEr", "Bleu_4", "ROUGE_1", "ROUGE_2", "ROUGE_3", "ROUGE_4")
    ]
    assert "no score named 'BLUE'" in run(*write(), "--metrics", "BLUE")


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([*RESULTS, {"image_id": "2", "caption": ""}], "entry 3: image 2 already has a caption, in entry 1"),
        ([*RESULTS, {"image_id": 9, "caption": ""}], "entry 3: image 9 has no references in references.json"),
        ([{"image_id": 1}], 'entry 1: no field "caption"'),
        ([{"id": 1, "caption": "a\nb"}], 'entry 1: no field "image_id"'),
        (["a dog"], 'entry 1: no field "image_id"'),
        ([{"image_id": 1, "caption": None}], 'entry 1: "caption" must be a string, not null'),
        ([{"image_id": True, "caption": ""}], 'entry 1: "image_id" must be a whole number or a string'),
        ([{"image_id": 1.5, "caption": ""}], 'entry 1: "image_id" must be a whole number or a string'),
        ([{"image_id": 1, "caption": "a" * 5_001}], "entry 1: the caption has 5,001 characters"),
        ([], "must be a list of one or more"),
        (ANNOTATIONS, "must be a list of one or more"),
        (b'[{"image_id": 1,\n "caption": "a dog"', "is not valid JSON: Expecting ',' delimiter: line 2"),
        (b"\xff\xd8\xff\xe0", "is not valid JSON"),
    ],
)
def test_bad_results(run, results, message):
    error = run(*write(results))
    assert error.startswith("Error: results.json") and message in error and "\n" not in error


@pytest.mark.parametrize(
    ("references", "message"),
    [
        (RESULTS, 'must have a list "annotations"'),
        ({"annotations": []}, "has no captions"),
        ({"annotations": [{"image_id": 1, "bbox": []}]}, 'annotation 1: no field "caption"'),
        ({"annotations": ANNOTATIONS["annotations"][:1] * 201}, "image 1 has 201 references"),
        ({"images": [{"id": 1}]}, 'image entry 1: no field "sentences"'),
        ({"images": [{"cocoid": 1, "sentences": [{"tokens": []}]}]}, 'image entry 1, sentence 1: no field "raw"'),
        ({"images": KARPATHY["images"] * 2}, "image entry 4: image 1 is listed twice"),
    ],
)
def test_bad_references(run, references, message):
    error = run(*write(references=references))
    assert error.startswith("Error: references.json") and message in error and "\n" not in error


def test_bad_paths(run):
    assert "absent.json: No such file" in run(*write(), "--references", "absent.json")
    assert "would overwrite the input" in run(*write(), "--per-image", "results.json")
    assert "Cannot write results.json/a.csv" in run(*write(), "--metrics", "bleu", "--per-image", "results.json/a.csv")


def test_one_image_needs_training_statistics(run):
    both = score_files(*write(references=KARPATHY)[1::2], metrics=["CIDEr"])
    arguments = [*write(RESULTS[1:], KARPATHY), "--metrics", "CIDEr"]
    error = run(*arguments)
    assert "only one image" in error and "--cider-corpus coco" in error
    # The file's training images are the two that were scored together.
    assert run(*arguments, "--cider-corpus", "references.json") == {"CIDEr": pytest.approx(both.per_image["CIDEr"][1])}


@pytest.mark.slow
def test_cocos_training_statistics_are_built_in(run):
    # A caption that equals its only reference has cosine 1 at every order.
    assert run(*write(RESULTS[:1]), "--metrics", "CIDEr", "--cider-corpus", "coco") == {"CIDEr": pytest.approx(10)}
