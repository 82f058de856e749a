"""The slides' chart of grades, with intervals and the raters' agreement."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from captionrl.rating.agreement import ordinal_alpha
from captionrl.rating.returns import read_returns
from captionrl.rating.study import GRADES
from captionrl.reporting.results import write_csv
from captionrl.reporting.style import RC, new_figure, save
from captionrl.reporting.table import Cell, Table

SHADES = ["#dddddd", "#c6dbef", "#6baed6", "#2171b5"]  # From bad to excellent.
Z = 1.96


def shares_of(key: dict[str, Any], units: list[list[int]]) -> pd.DataFrame:
    """A row for each run, from each item's grades. Every image counts the same, however many people graded it.

    The interval is Wilson's with an image as the unit, since several grades of one caption are not independent.
    """
    by_run: dict[str, list[np.ndarray]] = {run: [] for run in key["labels"]}
    for item, given in zip(key["items"], units, strict=True):
        for run in item["runs"] if given else ():
            by_run[run].append(np.bincount(given, minlength=len(GRADES)) / len(given))
    rows = []
    for run, images in ((run, images) for run, images in by_run.items() if images):
        shares, n = np.mean(images, 0), len(images)
        not_bad = 1 - shares[0]
        centre, half = not_bad + Z**2 / (2 * n), Z * np.sqrt(not_bad * shares[0] / n + Z**2 / (4 * n**2))
        low, high = np.clip(np.array([centre - half, centre + half]) / (1 + Z**2 / n), 0, 1)
        named = dict(zip(GRADES, shares, strict=True))
        rows.append({"run": run, "images": n, **named, "not_bad": not_bad, "low": low, "high": high})
    return pd.DataFrame(rows)


def _figure(shares: pd.DataFrame, labels: list[str], note: str) -> Figure:
    figure = new_figure("How people graded the captions.", note, 0.8 + 0.22 * len(shares))
    axes, left, places = figure.subplots(), np.zeros(len(shares)), range(len(shares))
    for grade, shade in reversed(list(zip(GRADES, SHADES, strict=True))):
        axes.barh(places, shares[grade], left=left, color=shade, label=grade, tick_label=labels)
        left += shares[grade]
    axes.hlines(places, shares["low"], shares["high"], color="k", linewidth=1)
    axes.plot(shares["not_bad"], places, "k|")
    axes.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5), xlabel="Share of captions")
    axes.grid(visible=False)
    figure.legend(loc="outside lower center", ncols=len(GRADES), handlelength=1)
    return figure


def draw_ratings(folder: Path) -> str:
    """Returns the table as text."""
    key, grades = read_returns(folder)
    units = [[own[number] for own in grades.values() if number in own] for number in range(len(key["items"]))]
    shares = shares_of(key, units)
    alpha = ordinal_alpha(units, len(GRADES))
    note = (
        f"{key['title']}. Raters: {len(grades)}. Grades: {sum(map(len, units)):,}. Krippendorff's ordinal alpha: "
        f"{'not defined' if alpha is None else f'{alpha:.2f}'}. Not bad is the top three grades, and its 95% interval "
        "covers images, not the choice of raters."
    )
    labels, rows = [key["labels"][run] for run in shares["run"]], []
    for label, (_, row) in zip(labels, shares.iterrows(), strict=True):
        not_bad = Cell(f"{row['not_bad']:.0%}", f"({row['low']:.0%} to {row['high']:.0%})")
        rows.append([label, str(row["images"]), *(f"{row[grade]:.0%}" for grade in GRADES), not_bad])
    table = Table(note, ["Run", "Images", *GRADES, "Not bad"], rows, 1)
    write_csv(folder / "ratings.csv", shares)
    table.save(folder / "ratings")
    with matplotlib.rc_context(RC):
        save(_figure(shares, labels, note), folder / "ratings")
    return f"{table.markdown()}\nThe chart and the table are in {folder}."
