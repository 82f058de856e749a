"""Writes the blind rating page, and the key that says whose each caption is."""

import hashlib
import json
import random
from pathlib import Path

from captionrl.config.settings import Rating
from captionrl.data.dataset import Dataset
from captionrl.data.images import ImageSource
from captionrl.data.language import TOKENIZERS, written
from captionrl.errors import UserError
from captionrl.files import write_json
from captionrl.reporting.page import TEMPLATES, photo_address
from captionrl.reporting.pictures import thumbnails
from captionrl.reporting.results import REFERENCES, Results

FORMAT = 1
SIDE = 480
GRADES = {
    "Bad": "wrong, or not a sentence",
    "Okay": "mostly right, with a mistake",
    "Good": "right, but leaves out something important",
    "Excellent": "right, fluent and complete",
}


def write_study(results: Results, dataset: Dataset, source: ImageSource, settings: Rating, folder: Path) -> str:
    """Returns a sentence on what to do with it."""
    published = results.listed()
    if absent := [run for run in settings.runs if run not in published]:
        raise UserError(f"rating.runs: {absent[0]} is in none of the tables.")
    if not (captions := {run: results.captions(run) for run in settings.runs or published}):
        raise UserError("There are no captions to rate, as sweeps are not tested.")
    chance, scored = random.Random(settings.seed), list(next(iter(captions.values())))
    images = chance.sample(scored, min(settings.images, len(scored)))
    references = dataset.references("val") | dataset.references("test")
    captions[REFERENCES] = {image: chance.choice(references[image]) for image in images}
    owners: dict[tuple[int, str], list[str]] = {}  # Equal captions of an image are rated once.
    for run, found in captions.items():
        for number, image in enumerate(images):  # Capitals and full stops would give people's captions away.
            plain = written(" ".join(TOKENIZERS[dataset.language](found[image])), dataset.language)
            owners.setdefault((number, plain), []).append(run)
    shown = sorted(owners)  # An item's place must not tell whose it is.
    items = [{"image": images[number], "caption": text, "runs": owners[number, text]} for number, text in shown]
    study = hashlib.sha256(json.dumps(items).encode()).hexdigest()[:12]
    labels = {run: "People" if run == REFERENCES else results.label(run) for run in captions}
    try:
        photos = list(map(photo_address, thumbnails(dataset, source, images, SIDE).values()))
    except OSError as error:
        raise UserError(f"The rating page needs the images, and one cannot be read: {error}") from error
    key = {"format": FORMAT, "title": results.title, "labels": labels, "items": items}
    write_json(folder / "keys" / f"{study}.json", key, indent=1)  # Earlier keys stay, for pages that are still out.
    data = {"format": FORMAT, "study": study, "photos": photos, "items": shown}
    (folder / "page.html").write_text(
        TEMPLATES.get_template("rating.html").render(data=data, grades=GRADES), encoding="utf-8"
    )
    (folder / "returned").mkdir(exist_ok=True)
    return (
        f"Send {folder / 'page.html'} to the raters: it has {len(items):,} captions of {len(images):,} images. Put the "
        f"files that they return in {folder / 'returned'}, and run the target `ratings`."
    )
