"""All that shows photographs, which is kept apart because most of COCO's may not be republished."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from captionrl.data.dataset import Dataset
from captionrl.data.images import ImageSource, decode
from captionrl.files import read_json
from captionrl.planning.plan import Plan, Row
from captionrl.reporting.examples import METHOD, Example, examples_of
from captionrl.reporting.page import with_photographs
from captionrl.reporting.results import Results
from captionrl.reporting.stale import drop_stale
from captionrl.reporting.style import RC, new_figure

SIDE, PAGE_WIDTH, PAGE_HEIGHT = 320, 7.0, 18.0  # Pixels, then inches.
Pictures = Mapping[int | str, Image.Image]


def thumbnails(dataset: Dataset, source: ImageSource, images: Iterable[int | str], side: int) -> Pictures:
    files = dict(zip(dataset.ids, dataset.files, strict=True))
    return {image: ImageOps.contain(source.open(files[image], side), (side, side)) for image in images}


def _lines(example: Example) -> list[tuple[str, str]]:
    lines = []
    for label, caption in example.captions:
        first, *rest = textwrap.wrap(caption, 66, max_lines=3) or [""]
        lines += [(textwrap.shorten(label, 34, placeholder="..."), first), *(("", line) for line in rest)]
    return lines


def _grid(results: Results, title: str, examples: Sequence[Example], pictures: Pictures) -> Figure:
    heights = [max(1.2, 0.2 + 0.135 * len(_lines(example))) for example in examples]
    figure = new_figure(title, results.data, sum(heights), PAGE_WIDTH)
    grid = figure.subplots(len(examples), 2, width_ratios=[1, 4.4], height_ratios=heights, squeeze=False)
    for example, (left, right) in zip(examples, grid, strict=True):
        left.imshow(pictures[example.image])
        left.set_title(example.kind if len(example.kind) < 24 else f"...{example.kind[-20:]}", fontsize=7)
        for number, (label, text) in enumerate(lines := _lines(example)):
            place = {"y": 1 - (number + 0.5) / len(lines), "va": "center", "in_layout": False}
            right.text(0, s=label, color="#555555", **place)
            right.text(0.34, s=text, **place)
        left.set_axis_off()
        right.set_axis_off()
    return figure


def _save_grid(results: Results, title: str, examples: Sequence[Example], pictures: Pictures, stem: Path) -> list[Path]:
    """The PDF has as many pages as it takes, and the PNG is its first."""
    per_page = max(1, int(PAGE_HEIGHT / max(1.2, 0.2 + 0.135 * len(examples[0].captions))))
    with matplotlib.rc_context(RC), PdfPages(stem.with_suffix(".pdf")) as pages:
        for start in range(0, len(examples), per_page):
            figure = _grid(results, title, examples[start : start + per_page], pictures)
            pages.savefig(figure, dpi=200)
            if not start:
                figure.savefig(stem.with_suffix(".png"), dpi=150)
    return [stem.with_suffix(".pdf"), stem.with_suffix(".png")]


def _gallery(rows: Sequence[Row], runs: Sequence[str]) -> list[Example]:
    first_seeds = {row.name: row for row in reversed(rows)}
    captions = [
        (", ".join(row.labels), read_json(row.extras["gallery"])) for run in runs if (row := first_seeds.get(run))
    ]
    return [Example(name, name, [(label, found[name]) for label, found in captions]) for name in captions[0][1]]


def draw_pictures(plan: Plan, rows: Sequence[Row], dataset: Dataset) -> str:
    """Returns a sentence on where they are."""
    results, folder, gallery = Results(plan.results), plan.results / "pictures", plan.settings.gallery
    examples = {group: examples_of(results, group) for group in results.groups}
    shown = {each.image for some in examples.values() for each in some}
    try:
        pictures = thumbnails(dataset, ImageSource(plan.sources.images), shown, SIDE)
    except OSError:  # Features can be imported, and the images can be deleted once they are extracted.
        pictures = {}
    folder.mkdir(exist_ok=True)
    with_photographs(plan.results / "report.html", pictures, folder / "report.html")
    if gallery:
        examples = {group: _gallery(rows, runs) for group, runs in results.groups.items()}
        names = [str(each.image) for each in next(iter(examples.values()))]
        pictures = {name: ImageOps.contain(decode(gallery / name, SIDE), (SIDE, SIDE)) for name in names}
    title, written = f"The images of {gallery.name}." if gallery else METHOD, []
    for group, listed in examples.items() if pictures else ():
        written += _save_grid(results, title, listed, pictures, folder / f"examples_{group}")
    drop_stale(folder, written)
    if not pictures:
        return "There is no grid of pictures, as the images are not at hand."
    return f"Grids of pictures, and the report with photographs, are in {folder}."
