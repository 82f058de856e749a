"""What each run of the matched control needs to reach the first one's best validation score."""

import pandas as pd
from matplotlib.figure import Figure

from captionrl.config.strict import COSMETIC
from captionrl.reporting.curves import SPENT, curve_figure, run_lines
from captionrl.reporting.results import Results, after_start, select
from captionrl.reporting.table import Cell, Table


def _trained(results: Results, run: str) -> pd.DataFrame:
    return after_start(select(results.curves, run))


def _key(results: Results) -> str:
    """Different rewards cannot be compared, and CIDEr stands in."""
    return "reward" if len({results.rows[run]["reward"] for run in results.trained("control")}) == 1 else "CIDEr"


def effort(results: Results, run: str) -> pd.DataFrame:
    """For each seed that has one, the first validation that matches the first run's best with that seed."""
    points, key = _trained(results, run), _key(results)
    goals = _trained(results, results.trained("control")[0]).groupby("seed")[key].max()
    return points[points[key] >= points["seed"].map(goals)].groupby("seed")[list(SPENT)].first()


def differing_settings(results: Results) -> list[str]:
    methods = [results.record(run)["settings"]["method"] for run in results.trained("control")]
    keys = dict.fromkeys(key for method in methods for key in method if key not in COSMETIC)
    return [key for key in keys if len({repr(method.get(key)) for method in methods}) > 1]


def _spread(values: pd.Series, shape: str) -> Cell:
    if values.empty:
        return Cell("never")
    span = f"({values.min():{shape}} to {values.max():{shape}})" if len(values) > 1 else ""
    return Cell(f"{values.mean():{shape}}", span)


def effort_table(results: Results) -> Table:
    runs, rows = results.trained("control"), []
    for run in runs:
        spent, best = effort(results, run), _trained(results, run).groupby("seed")[_key(results)].max()
        cells = [
            _spread(spent["images"] / 1000, ",.0f"),
            _spread(spent["updates"], ",.0f"),
            _spread(spent["seconds"] / 60, ".1f"),
        ]
        rows.append([Cell(results.label(run)), _spread(best, ".3f"), Cell(f"{len(spent)} of {len(best)}"), *cells])
    caption = (
        f"What each run needs to reach the best validation score of {results.label(runs[0])} with the same seed: the "
        f"mean and range over the seeds that reach it. The runs differ in: {', '.join(differing_settings(results))}. "
        f"{results.data}"
    )
    return Table(caption, ["Run", "Best on validation", "Seeds", "Images, thousands", "Updates", "Minutes"], rows, 1)


def control_figure(results: Results) -> Figure:
    lines = run_lines(results, results.trained("control"))
    title = "The matched control, on validation. Bands span the seeds."
    return curve_figure(results, title, lines, [(spent, _key(results)) for spent in SPENT])
