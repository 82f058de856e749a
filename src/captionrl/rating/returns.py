"""Reads the files that raters return."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from captionrl.config.strict import Strict, check
from captionrl.errors import UserError
from captionrl.files import check_format, read_json
from captionrl.rating.study import FORMAT, GRADES

Grades = dict[str, dict[int, int]]  # By rater, then by the item's place in the key. The worst grade is 0.


class Returned(Strict):
    format: int
    study: str = Field(pattern="^[0-9a-f]{12}$")
    rater: str = Field(pattern=r"\S")
    grades: dict[NonNegativeInt, Annotated[int, Field(ge=0, lt=len(GRADES), strict=True)]]


def _read(path: Path) -> Returned:
    content = read_json(path)
    if not isinstance(content, dict) or "study" not in content:
        raise UserError(f"{path} is not a file that the rating page saved.")
    check_format(path, content.get("format"), FORMAT)
    return check(Returned, content, str(path))


def read_returns(folder: Path) -> tuple[dict[str, Any], Grades]:
    """The study's key, and the grades. A rater who saved several times counts once."""
    found = (
        path for path in sorted((folder / "returned").rglob("*")) if path.is_file() and not path.name.startswith(".")
    )
    if not (files := {path: _read(path) for path in found}):
        raise UserError(f"{folder / 'returned'} has no files. Make the page with the target `rating_page` first.")
    if len(studies := {each.study: path for path, each in files.items()}) > 1:
        first, second, *_ = studies.values()
        raise UserError(f"{first} and {second} are from different pages. Move those of one page elsewhere.")
    ((study, example),) = studies.items()
    if not (key_file := folder / "keys" / f"{study}.json").exists():
        raise UserError(f"{example} is from a page that was not made here: there is no {key_file}.")
    key = read_json(key_file)
    check_format(key_file, key["format"], FORMAT)
    grades: Grades = {}
    for path, each in files.items():
        if max(each.grades, default=0) >= len(key["items"]):
            raise UserError(f"{path} grades caption {max(each.grades)}, but the page has only {len(key['items'])}.")
        known = grades.setdefault(" ".join(each.rater.casefold().split()), {})
        if any(known.get(item, grade) != grade for item, grade in each.grades.items()):
            raise UserError(
                f"{path} disagrees with another file of the rater {each.rater!r}. Keep only the newest or, if they are "
                'two people, change "rater" in one.'
            )
        known |= each.grades
    if not any(grades.values()):
        raise UserError(f"The files in {folder / 'returned'} hold no grades.")
    return key, {rater: given for rater, given in grades.items() if given}
