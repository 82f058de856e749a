"""The same test images, captioned by every method."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from PIL import Image, ImageOps

from captionrl.reporting.results import Results
from captionrl.reporting.style import RC, new_figure, save
from captionrl.reporting.tables import Table

SIDE = 320


def example_table(results: Results, group: str) -> Table:
    """The captions alone, which can be published where the photographs cannot."""
    captions = {run: results.captions(run) for run in results.groups[group]}
    rows = [[str(image), results.label(run), captions[run][image]] for image in results.examples for run in captions]
    return Table(f"A seeded random sample of test images. {results.title}.", ["Image", "Run", "Caption"], rows, 3)


def draw_examples(results: Results, pictures: Sequence[Image.Image], folder: Path) -> None:
    for group, runs in results.groups.items():
        captions = {run: results.captions(run) for run in runs}
        with matplotlib.rc_context(RC):
            height = 0.7 + len(results.examples) * max(1.3, 0.16 * len(runs))
            figure = new_figure(results, "A seeded random sample of test images", height, width=9)
            grid = figure.subplots(len(results.examples), 2, width_ratios=[1, 5], squeeze=False)
            for image, picture, (left, right) in zip(results.examples, pictures, grid, strict=True):
                left.imshow(ImageOps.contain(picture, (SIDE, SIDE)))
                for number, run in enumerate(runs):
                    place = {"y": 1 - (number + 0.5) / len(runs), "va": "center", "in_layout": False}
                    right.text(0, s=results.label(run), color="#555555", **place)
                    right.text(0.3, s=textwrap.shorten(captions[run][image], 100), **place)
                left.set_axis_off()
                right.set_axis_off()
            save(figure, folder / f"examples_{group}")
