"""A table that can be written as Markdown or LaTeX. Whatever its cells hold stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

LATEX_ROWS = 48
LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|#&~$]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def latex_text(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return f"\\{LATEX_WORDS[match[0]]}{{}}" if match[0] in LATEX_WORDS else f"\\{match[0]}"

    # Braces keep a leading [ or * from being read as an option of the line break before it.
    return re.sub(r"^[\[*]", r"{\g<0>}", re.sub(r"[\\~^<>|&%$#_{}]", escape, " ".join(text.split())))


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""  # Set smaller, such as an interval.
    bold: bool = False

    def markdown(self) -> str:
        text = markdown_text(self.text)
        return f"{f'**{text}**' if self.bold else text} {markdown_text(self.aside)}".strip()

    def latex(self) -> str:
        text = rf"\textbf{{{latex_text(self.text)}}}" if self.bold else latex_text(self.text)
        return rf"{text}\,{{\tiny {latex_text(self.aside)}}}" if self.aside else text


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: Sequence[Sequence[str | Cell]]
    text_columns: int  # These come first. The rest are numbers.

    @property
    def cells(self) -> list[list[Cell]]:
        """With the header as the first row."""
        return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in (self.header, *self.rows)]

    def markdown(self) -> str:
        lines = [[cell.markdown() for cell in row] for row in self.cells]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * (width - 1) + ("-" if n < self.text_columns else ":") for n, width in enumerate(widths)])
        padded = [
            [cell.ljust(widths[n]) if n < self.text_columns else cell.rjust(widths[n]) for n, cell in enumerate(line)]
            for line in lines
        ]
        return "".join(f"| {' | '.join(line)} |\n" for line in padded) + f"\n{markdown_text(self.caption)}\n"

    def latex(self) -> str:
        """To fit the page, a model that all rows share moves to the caption, and a long table is cut into several."""
        cells, caption, texts = self.cells, self.caption, self.text_columns
        if self.header[0] == "Model" and len({row[0] for row in cells[1:]}) == 1:
            cells, caption, texts = [row[1:] for row in cells], f"{cells[1][0].text}. {caption}", texts - 1
        header, *rows = (" & ".join(cell.latex() for cell in row) + r" \\" for row in cells)
        lines = [r"% Needs \usepackage{booktabs}."]
        for first in range(0, len(rows), LATEX_ROWS):
            lines += [
                r"\begin{table}",
                rf"\caption{{{'Continued.' if first else latex_text(caption)}}}",
                r"\centering\scriptsize\setlength{\tabcolsep}{2.5pt}",
                rf"\begin{{tabular}}{{{'l' * texts}{'r' * (len(cells[0]) - texts)}}}",
                *(r"\toprule", header, r"\midrule", *rows[first : first + LATEX_ROWS], r"\bottomrule"),
                r"\end{tabular}",
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"

    def save(self, stem: Path) -> list[Path]:
        stem.parent.mkdir(parents=True, exist_ok=True)
        (markdown := stem.with_name(f"{stem.name}.md")).write_text(self.markdown(), encoding="utf-8")
        (latex := stem.with_name(f"{stem.name}.tex")).write_text(self.latex(), encoding="utf-8")
        return [markdown, latex]
