"""Captions in CSV and TSV files, and in Flickr8k's and Flickr30k's lists."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from captionrl.data.own.entries import IMAGE_FIELDS, SPLIT_FIELDS, Columns, Entry, find_columns, plain_name
from captionrl.errors import UserError

SEPARATORS = "\t,;|"
HEADER_WITHIN = 50  # Lines of titles and notes that may come first.
IMAGE_NAME = r"[^\t,;|\n]+\.(?:jpe?g|png|webp|hei[cf]|tiff?|bmp|gif)(?:\.1)?(?:#\d+)?"
ROW_START = re.compile(rf'^"?{IMAGE_NAME}"? *([{SEPARATORS}])', re.IGNORECASE | re.MULTILINE)

Rows = list[tuple[int, list[str]]]  # With the line that each starts on.


def _rows(path: Path, lines: list[str], first: int, separator: str, quoted: bool = True) -> Rows:
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines[first:], delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)  # type: ignore[arg-type]
    rows, line = [], first + 1
    try:
        for cells in reader:
            if any(ROW_START.search(cell.partition("\n")[2]) for cell in cells):
                raise csv.Error("it takes in the rows below")
            rows.append((line, cells))
            line = first + reader.line_num + 1
    except csv.Error as error:
        if quoted and separator in "\t|":  # Such files are mostly written without quoting, so a quote is text.
            return _rows(path, lines, first, separator, quoted=False)
        raise UserError(f"{path}, line {line}: a quotation mark is not closed or not doubled ({error}).") from error
    return rows


def _layout(path: Path, lines: list[str]) -> tuple[int, str, Columns, list[str]]:
    """The first line of data, the separator, the columns, and the header if there is one."""
    for number, line in enumerate(lines[:HEADER_WITHIN]):
        if match := ROW_START.match(line):
            above = "".join(lines[:number]).strip().rpartition("\n")[2].split(match[1])
            if len(above) > 1 and (plain_name(above[0]) in IMAGE_FIELDS or plain_name(above[1]) in SPLIT_FIELDS):
                raise UserError(f"{path}: the header above line {number + 1} has no column named caption or text.")
            return number, match[1], Columns(0, [1], None), []
        for separator in SEPARATORS:
            with suppress(csv.Error):
                header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if columns := find_columns(header, f"{path}, line {number + 1}"):
                    return number + 1, separator, columns, header
    raise UserError(
        f"{path}: none of the first {HEADER_WITHIN} lines is a header with a column of image files and one of "
        "captions. Begin the file with a line such as: image,caption"
    )


def read_table(path: Path, text: str) -> Iterator[Entry]:
    lines = list(io.StringIO(text, newline=None))
    first, separator, columns, header = _layout(path, lines)
    width = len(header) or 2
    for line, cells in _rows(path, lines, first, separator):
        if cells == header or not "".join(cells).strip():
            continue
        if separator == "|" and len(cells) == width - 1:  # Flickr30k's results.csv lacks one bar.
            cells = [*cells[:-1], *re.split(r"(?<=^\d)  +", cells[-1])]
        if "".join(cells[width:]).strip():
            raise UserError(
                f"{path}, line {line}: found {len(cells)} fields where {width} are expected. Put a caption that "
                f"contains {separator!r} in quotation marks, and name every column in a header."
            )
        cells += [""] * (width - len(cells))
        cells[columns.image] = re.sub(r"#\d+$", "", cells[columns.image].strip())  # Flickr numbers its captions so.
        yield from columns.entries(f"{path}, line {line}", cells)
