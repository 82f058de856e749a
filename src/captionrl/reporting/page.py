"""report.html: one page that needs no other file and no network."""

import base64
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure
from PIL import Image

from captionrl.reporting.examples import METHOD, examples_of
from captionrl.reporting.findings import findings
from captionrl.reporting.results import GROUP_TITLES, Results
from captionrl.reporting.table import Table

TEMPLATES = Environment(
    loader=PackageLoader("captionrl.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
Sections = Mapping[str, Mapping[str, Table | Figure]]  # By heading, then by the name of the file.


def _data_address(kind: str, content: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def photo_address(picture: Image.Image) -> str:
    picture.save(content := io.BytesIO(), "JPEG", quality=85)
    return _data_address("jpeg", content)


def _figure(figure: Figure) -> dict[str, str]:
    figure.savefig(content := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return {"address": _data_address("svg+xml", content), "text": figure.get_suptitle() or "The models"}


def _photo_place(image: int | str) -> Markup:
    return Markup('<span data-photo="{}"></span>').format(json.dumps(image))


def _runs(results: Results) -> list[dict[str, Any]]:
    return [
        each | {"row": row, "tested": record}
        for row, record in results.records.items()
        for each in record.get("members", [record])
    ]


def write_page(results: Results, sections: Sections, cost: Table, target: Path) -> None:
    page = TEMPLATES.get_template("report.html").render(
        results=results,
        findings=findings(results),
        tables={
            title: [part for part in parts.values() if isinstance(part, Table)] for title, parts in sections.items()
        },
        figures=[_figure(part) for parts in sections.values() for part in parts.values() if isinstance(part, Figure)],
        examples={GROUP_TITLES[group]: examples_of(results, group) for group in results.groups},
        example_method=METHOD,
        photo_place=_photo_place,
        cost=cost,
        runs=_runs(results),
    )
    target.write_text(page, encoding="utf-8")


def with_photographs(page: Path, pictures: Mapping[int | str, Image.Image], target: Path) -> None:
    text = page.read_text(encoding="utf-8")
    for image, picture in pictures.items():
        text = text.replace(_photo_place(image), f'<img alt="The photograph" src="{photo_address(picture)}">')
    target.write_text(text, encoding="utf-8")
