"""Our use of pycocoevalcap: the same scores as its own wrappers, without their traps."""

import json
import os
import sys

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
from pycocotools.coco import COCO

from captionrl.data.official_files import official_file
from captionrl.errors import UserError
from captionrl.evaluation import official
from captionrl.evaluation.official import CORENLP_JARS, OfficialMeteor, check_agreement, official_scores
from captionrl.evaluation.scoring import score_files

AWKWARD = {
    1: ("a dog\ron\vthe\fgrass", ["A dog\non the\u2028grass.", "A brown\x85dog\u2029runs."]),
    "2": ("a cat ||| a sofa <a b='|||'>", ["A cat ||| on a sofa.", "a cat <a b='|||'>"]),
    "three": ("a 😀 man \ud83d", ["A happy man 😀"]),
    4: ("猫が好き привет café", ["猫が 好き", "Привет, café!"]),
    5: ("", ["A red bus.", "..."]),
    6: ("1 1/2 pizzas", [f"{count} 1/2 pizzas on a plate" for count in range(50)]),
    7: ("a zebra in a field", ["A zebra in a field."]),
    8: ("", ["A train."]),
}


def write(folder, images):
    results, references = folder / "results.json", folder / "references.json"
    results.write_text(json.dumps([{"image_id": image, "caption": text} for image, (text, _) in images.items()]))
    annotations = [{"image_id": image, "caption": text} for image, (_, texts) in images.items() for text in texts]
    references.write_text(json.dumps({"annotations": annotations}))
    return results, references


def fake_java(folder, monkeypatch, program):
    (folder / "java").write_text(f"#!{sys.executable}\nimport json, sys\n{program}\n")
    (folder / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


@pytest.mark.filterwarnings("ignore:CIDEr's n-gram weights")
def test_awkward_captions_in_a_decimal_comma_locale(java, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE")
    monkeypatch.setenv("LC_ALL", "C")
    folders = [official_file("tokenizer"), official_file("meteor")]
    changed = [folder.stat().st_mtime_ns for folder in folders]
    files = write(tmp_path, AWKWARD)
    scores = official_scores(*files)
    ours = score_files(*files, metrics=list(scores))
    assert scores == pytest.approx(ours.corpus, abs=1e-9)
    assert ours.per_image["METEOR"][6] == 1  # Still beside its own reference, after all those line breaks.
    assert [folder.stat().st_mtime_ns for folder in folders] == changed


@pytest.mark.slow
def test_scores_equal_those_of_pycocoevalcaps_own_wrappers(java, shared, tmp_path):
    if not os.access(official_file("tokenizer"), os.W_OK):
        pytest.skip("pycocoevalcap's tokenizer writes beside its jar")
    references = shared / "coco-sample" / "annotations" / "captions_val2014.json"
    coco = COCO(references)
    images = coco.getImgIds()[:300]
    # The first half of a reference, so that the brevity penalty counts.
    entries = [{"image_id": image, "caption": coco.imgToAnns[image][0]["caption"][:30]} for image in images]
    (tmp_path / "results.json").write_text(json.dumps(entries))
    truths = PTBTokenizer().tokenize({image: coco.imgToAnns[image] for image in images})
    candidates = PTBTokenizer().tokenize({entry["image_id"]: [entry] for entry in entries})
    bleu, *others = (scorer.compute_score(truths, candidates)[0] for scorer in (Bleu(4), Meteor(), Rouge(), Cider()))
    assert list(official_scores(tmp_path / "results.json", references).values()) == [*bleu, *others]


def test_a_crash_in_java_is_reported_and_does_not_hang(tmp_path, monkeypatch):
    fake_java(tmp_path, monkeypatch, "sys.exit('Could not reserve enough space')")
    with pytest.raises(UserError, match="tokenizer failed in Java: Could not reserve"):
        official_scores(*write(tmp_path, AWKWARD))
    with pytest.raises(UserError, match="METEOR failed in Java: Could not reserve"), OfficialMeteor() as meteor:
        meteor.compute_score({1: ["a dog"]}, {1: ["a dog"]})
    assert meteor.meteor_p.returncode is not None


def test_missing_java_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="need Java"):
        official_scores(*write(tmp_path, AWKWARD))


def test_one_image_is_refused(tmp_path):
    with pytest.raises(UserError, match="has one image"):
        official_scores(*write(tmp_path, {7: AWKWARD[7]}))


def test_spice_without_corenlp_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("CORENLP_HOME", str(tmp_path))
    with pytest.raises(UserError, match=r"stanford-corenlp-3\.6\.0\.jar.*CORENLP_HOME"):
        official_scores(*write(tmp_path, AWKWARD), spice=True)


def test_spice_is_averaged_from_its_output_file(tmp_path, monkeypatch):
    """With a stand-in for Java, which scores a caption by its length."""
    for jar in CORENLP_JARS:
        (tmp_path / jar).touch()
    monkeypatch.setenv("CORENLP_HOME", str(tmp_path))
    program = """
given, _, scored = sys.argv[sys.argv.index("-out") - 1 :][:3]
scores = [{"scores": {"All": {"f": len(entry["test"]) / 10}}} for entry in json.load(open(given))]
json.dump(scores, open(scored, "w"))
"""
    fake_java(tmp_path, monkeypatch, program)
    truths, candidates = {1: ["a dog"], "b": ["a cat"]}, {1: ["a"], "b": ["cat"]}
    assert official._spice(truths, candidates, official.spice_class_path()) == pytest.approx(0.2)


def test_disagreement_shows_both_scores():
    check_agreement({"CIDEr": 1.0009, "SPICE_approx": 0.3}, {"CIDEr": 1.0, "SPICE": 0.1})
    for ours in (1.0011, float("nan")):
        with pytest.raises(UserError, match=f"CIDEr is {ours:.6f} here and 1.000000 there"):
            check_agreement({"CIDEr": ours, "METEOR": 0.2}, {"CIDEr": 1.0, "METEOR": 0.2})
