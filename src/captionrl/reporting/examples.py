"""The same images, captioned by every row of a table."""

from dataclasses import dataclass

from captionrl.reporting.results import Results
from captionrl.reporting.table import Table

KINDS = {"sample": "Random sample", "gains": "Largest gain", "losses": "Largest loss"}
METHOD = "A seeded random sample, then the images where the rows gain and lose most CIDEr against their baselines."


@dataclass(frozen=True)
class Example:
    kind: str
    image: int | str
    captions: list[tuple[str, str]]  # With each row's label.


def examples_of(results: Results, group: str) -> list[Example]:
    captions = {run: results.captions(run) for run in results.groups[group]}
    return [
        Example(KINDS[kind], image, [(results.label(run), captions[run][image]) for run in captions])
        for kind, images in results.examples[group].items()
        for image in images
    ]


def example_table(results: Results, group: str) -> Table:
    """The captions alone, which can be published where the photographs cannot."""
    rows = [[each.kind, str(each.image), *pair] for each in examples_of(results, group) for pair in each.captions]
    return Table(f"{METHOD} {results.title}.", ["Kind", "Image", "Run", "Caption"], rows, 4)
