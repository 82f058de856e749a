"""Compares the runs of a sweep, on validation alone."""

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from captionrl.reporting.curves import DASHES, SPENT, Line, curve_figure
from captionrl.reporting.results import Results, after_start
from captionrl.reporting.style import MARKERS, line_style
from captionrl.reporting.table import Table


def best_points(points: pd.DataFrame) -> pd.DataFrame:
    """For each setting, the mean over seeds of the checkpoint that the run keeps."""
    trained = after_start(points)
    best = trained.loc[trained.groupby(["setting", "seed"], sort=False)["reward"].idxmax()]
    return best.groupby("setting", sort=False)[["reward", *SPENT]].mean()


def _note(results: Results, points: pd.DataFrame) -> str:
    fewer_seeds = points["seed"].nunique() < results.scores["seed"].nunique()
    return " Only the first seed tried every value." if fewer_seeds else ""


def sweep_table(results: Results, run: str, points: pd.DataFrame) -> Table:
    rows = []
    for setting, best in best_points(points).iterrows():
        spent = [f"{best['images']:,.0f}", f"{best['updates']:,.0f}", f"{best['seconds'] / 60:.1f}"]
        rows.append([f"{setting}{' (chosen)' * (setting == results.sweeps[run])}", f"{best['reward']:.3f}", *spent])
    caption = f"{results.label(run)}: the best validation score, and what it took. {results.data}"
    header = ["Setting", f"Reward ({results.rows[run]['reward']})", "Images", "Updates", "Minutes"]
    return Table(caption + _note(results, points), header, rows, 1)


def sweep_figure(results: Results, run: str, points: pd.DataFrame) -> Figure:
    """The lines are settings of one method, so they take a ramp of colours that no method has."""
    settings, lines = points.groupby("setting", sort=False), []
    for n, (setting, own) in enumerate(settings):
        look = {"linestyle": DASHES[n % len(DASHES)], "marker": MARKERS[n % len(MARKERS)], "markersize": 3.5}
        look["color"] = colormaps["cividis"](n / len(settings))
        lines.append(Line(str(setting), own, line_style(results, run) | look))
    reward = results.rows[run]["reward"]
    title = f"{results.label(run)}: a sweep, on validation, of the reward {reward}.{_note(results, points)}"
    return curve_figure(results, title, lines, [(spent, "reward") for spent in SPENT])
