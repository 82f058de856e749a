"""Tables of test scores, in Markdown and LaTeX."""

import re
from dataclasses import dataclass

from captionrl.reporting.results import SPICE_KEYS, Results, metric_label, select

# Each document's own columns, in its own order.
PAPER_COLUMNS = ["CIDEr", "METEOR", "Bleu_3", "ROUGE_L"]
SLIDES_COLUMNS = ["CIDEr", "METEOR", "ROUGE_L", "Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", *SPICE_KEYS]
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
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int  # These come first. The rest are numbers.

    def markdown(self) -> str:
        lines = [[markdown_text(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * (width - 1) + ("-" if n < self.text_columns else ":") for n, width in enumerate(widths)])
        padded = [
            [cell.ljust(widths[n]) if n < self.text_columns else cell.rjust(widths[n]) for n, cell in enumerate(line)]
            for line in lines
        ]
        return "".join(f"| {' | '.join(line)} |\n" for line in padded) + f"\n{markdown_text(self.caption)}\n"

    def latex(self) -> str:
        header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in (self.header, *self.rows))
        columns = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        lines = [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{latex_text(self.caption)}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def score_table(results: Results, group: str) -> Table:
    keys = [key for key in (PAPER_COLUMNS if group == "scst_ppo" else SLIDES_COLUMNS) if key in results.scores]
    rows = []
    for run in results.groups[group]:
        model, method = run.split("/")
        means = select(results.scores, run)[keys].mean()
        rows.append([results.models[model], results.methods[method], *(f"{mean:.3f}" for mean in means)])
    return Table(
        f"Test scores. {results.title}: {results.note}", ["Model", "Method", *map(metric_label, keys)], rows, 2
    )
