import csv
import io
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

from captionrl.cli import app
from captionrl.config.settings import Data
from captionrl.data.language import TOKENIZERS, detect_language
from captionrl.data.own.collection import Collection
from captionrl.data.own.formats import read_entries
from captionrl.errors import UserError

A, B, C = "A dog, running.", 'The "stop" sign', "Café; with chairs"
PAIRS = [("a.jpg", A), ("a.jpg", B), ("b 1.png", C)]
CSV = 'image,caption\na.jpg,"A dog, running."\na.jpg,"The ""stop"" sign"\nb 1.png,Café; with chairs\n'
FILES = {
    "clean.csv": CSV,
    "windows.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "titled.csv": "My captions, 2026\n\n"
    + CSV.replace("image,caption", " File Name , CAPTION").replace("\nb", "\n,\n\nb"),
    "semicolons.csv": f'sep=;\ntext;notes;image\n{A};x;a.jpg\n{B};;a.jpg\n"{C}";;b 1.png\n',
    "wide.csv": f'image,caption_1,caption_2\na.jpg,"{A}",{B}\nb 1.png,"Café;\nwith chairs",\n',
    "headless.csv": CSV.partition("\n")[2],
    "plain.tsv": f"filename\tcaption\na.jpg\t{A}\na.jpg\t{B}\nb 1.png\t{C}\n",
    "Flickr8k.token.txt": f"a.jpg#0\t{A}\na.jpg#1\t{B}\n2258277193_586949ec62.jpg.1#0\tx\nb 1.png#0\t{C}\n",
    "results.csv": f"image_name| comment_number| comment\na.jpg| 0| {A}\na.jpg| 4   {B}\nb 1.png| 0| {C}\n",
    "metadata.jsonl": "\n".join(
        map(json.dumps, [{"file_name": "a.jpg", "text": [A, B]}, {"file_name": "b 1.png", "text": C}])
    ),
    "records.json": json.dumps([{"image": name, "caption": text} for name, text in PAIRS]),
    "coco.json": json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b 1.png"}],
            "annotations": [{"image_id": n, "caption": text} for n, text in ((1, A), (1, B), (2, C))],
        }
    ),
    "karpathy.json": json.dumps({"images": [{"filename": name, "sentences": [{"raw": text}]} for name, text in PAIRS]}),
}


def written(folder, text, name="captions.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def collection(folder, rows, header="image,caption"):
    return Collection(written(folder, "\n".join([header, *rows])), None, Data(source="own"))


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_captions(tmp_path, name):
    assert [(each.name, each.caption) for each in read_entries(written(tmp_path, FILES[name], name))] == PAIRS


@given(st.lists(st.text('ab,;|"\t\né ', min_size=1).filter(str.strip), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, captions, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("image", "caption"), *(("a.jpg", each) for each in captions)])
    entries = read_entries(written(tmp_path_factory.getbasetemp(), text.getvalue()))
    assert [each.caption for each in entries] == [" ".join(each.split()) for each in captions]


def test_an_unmatched_quote_in_a_flickr_list_is_text(tmp_path):
    entries = read_entries(written(tmp_path, 'a.jpg#0\t" Stop sign\nb.jpg#0\tA sign says stop "\n', "x.token"))
    assert [each.caption for each in entries] == ['" Stop sign', 'A sign says stop "']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,caption\na.jpg,A dog, running\n", "line 2: found 3 fields"),
        ('image,caption\na.jpg,"A dog\nb.jpg,A cat"\n', "line 2: a quotation mark"),
        ("image,caption\na.jpg,A dog\nb.jpg,\n", "line 3: b.jpg has no caption"),
        ("image,caption\n,A dog\n", "line 2: the image's name"),
        ("image,text,description\na.jpg,A,B\n", "line 1: the captions could be in text or description"),
        ("image,caption,split\na.jpg,A dog,holdout\n", "line 2: the split is 'holdout'"),
        ("image,caption\na.jpg,Café\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("image,split\na.jpg,train\n", "the header above line 2 has no column named caption"),
        ("what,ever\n1,2\n", "none of the first 50 lines is a header"),
        ("image,caption\n", "has no captions"),
    ],
)
def test_what_is_ambiguous_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(UserError, match=f"captions.csv.*{message}"):
        read_entries(written(tmp_path, text))


def test_flickr8k_takes_its_split_from_the_lists_beside_it(tmp_path):
    for part, image in (("train", "a"), ("dev", "b"), ("test", "c")):
        written(tmp_path, f"{image}.jpg\n", f"Flickr_8k.{part}Images.txt")
    path = written(tmp_path, "".join(f"{image}.jpg#0\tA dog .\n" for image in "abcd"), "Flickr8k.token.txt")
    assert [(each.name, each.split) for each in read_entries(path)] == [
        ("a.jpg", "train"),
        ("b.jpg", "val"),
        ("c.jpg", "test"),
    ]


def test_the_seeded_split_stays_when_images_are_added_or_reordered(tmp_path):
    few, many = ([f"{n}.jpg,a dog" for n in range(count)] for count in (300, 1000))
    before, after = collection(tmp_path, few).splits, collection(tmp_path, many[::-1]).splits
    assert before.items() <= after.items()
    assert Counter(after.values()) == pytest.approx({"train": 800, "val": 100, "test": 100}, abs=35)
    assert Counter(collection(tmp_path, few[:8]).splits.values()) == {"train": 4, "val": 2, "test": 2}


def test_ids_are_those_that_a_results_file_is_read_with(tmp_path):
    images = collection(tmp_path, ["19,a dog", "007,a cat", "a.jpg,a cow"], "image_id,caption").images()
    assert {image.id for image in images} == {19, "007", "a.jpg"}


def test_copies_of_an_image_never_cross_splits(tmp_path):
    for n in range(100):
        written(tmp_path, f"content {n % 50:02}", f"{n}.jpg")
    splits = collection(tmp_path, [f"{n}.jpg,a dog" for n in range(100)]).splits
    assert all(splits[f"{n}.jpg"] == splits[f"{n + 50}.jpg"] for n in range(50)) and len(set(splits.values())) == 3
    given_split = [f"{n}.jpg,a dog,{['train', 'val', 'test'][n % 3]}" for n in range(51)]
    with pytest.raises(UserError, match=r"0.jpg \(train\), 50.jpg \(test\)"):
        collection(tmp_path, given_split, "image,caption,split").training_ready()
    with pytest.raises(UserError, match=r"line 4: 1.jpg is in two splits"):
        collection(tmp_path, [*given_split[:2], "1.jpg,a cat,test"], "image,caption,split").training_ready()


def test_names_find_their_files_but_never_another(tmp_path):
    for name in ("cats/One.JPG", "cats/2.jpg", "dogs/2.jpg", "dogs/3.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        written(tmp_path, name, name)
    names = ["one.jpg", r"C:\photos\dogs\2.jpg", "3", "cats/3.jpg"]
    found = collection(tmp_path, [f"{name},a pet" for name in names]).entries
    assert list(found) == ["cats/One.JPG", "dogs/2.jpg", "dogs/3.jpg", "cats/3.jpg"]
    with pytest.raises(UserError, match=r"line 2: 2.jpg could be cats/2.jpg or dogs/2.jpg"):
        collection(tmp_path, ["2.jpg,a pet"])


@pytest.mark.parametrize(
    ("caption", "language", "tokens"),
    [
        ("A man's dog.", "english", ["a", "man", "'s", "dog"]),
        ("Two cats on a mat", "english", ["two", "cats", "on", "a", "mat"]),
        ("Ein Mädchen läuft in die Straße!", "words", ["ein", "mädchen", "läuft", "in", "die", "straße"]),
        ("A menina está a\u0300 mesa", "words", ["a", "menina", "está", "à", "mesa"]),
        ("एक कुत्ता।", "words", ["एक", "कुत्ता"]),
        ("一只狗，在跑。", "characters", ["一", "只", "狗", "在", "跑"]),
    ],
)
def test_languages_keep_their_letters(caption, language, tokens):
    assert detect_language([caption]) == language
    assert TOKENIZERS[language](caption) == tokens


def test_inspect_reports_what_a_run_would_see(tmp_path):
    for n in range(4):
        Image.effect_noise((32, 32), 20 + n).save(tmp_path / f"{n}.jpg")
    written(tmp_path, (tmp_path / "3.jpg").read_bytes()[:-200], "3.jpg")
    rows = ["0.jpg,a dog,train", "0.jpg,a red dog,train", "1.jpg,a cat,val", "1.jpg,a cat,test", "2.jpg,a dog,test"]
    path = written(tmp_path, "\n".join(["image,caption,split", *rows, "3.jpg,a dog,train", "4.jpg,a dog,train"]))
    arguments = ["inspect", str(path), "--images", str(tmp_path)]
    report = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert (report["images"], report["captions"], report["splits"]) == (5, 7, {"train": 3, "val": 1, "test": 1})
    assert (report["missing"], report["in_two_splits"]) == (["3.jpg", "4.jpg"], ["1.jpg"])
    assert report["vocabulary"] == {"min_count": 1, "words": 3, "coverage": 1, "held_out_coverage": 4 / 6}
    assert "4.jpg: it is missing" in CliRunner().invoke(app, arguments).stdout
