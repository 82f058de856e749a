"""Validation scores against what was spent on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from captionrl.reporting.results import Results, metric_label, select
from captionrl.reporting.style import MARKERS, line_style, new_figure

SPENT = {"images": "Images seen", "updates": "Updates", "seconds": "Minutes of training"}
DASHES = ["-", "--", ":", "-."]


@dataclass(frozen=True)
class Line:
    label: str
    points: pd.DataFrame  # Every seed's validations.
    style: dict[str, Any]


def run_lines(results: Results, runs: Sequence[str]) -> list[Line]:
    """Colour tells the method. If there are several models, dashes and markers tell those."""
    models, lines = list(dict.fromkeys(run.split("/")[0] for run in runs)), []
    for run in runs:
        label, style = results.labels(run)[1], line_style(results, run)
        if len(models) > 1:
            number, label = models.index(run.split("/")[0]), results.label(run)
            style |= {"linestyle": DASHES[number % len(DASHES)], "marker": MARKERS[number % len(MARKERS)]}
        lines.append(Line(label, select(results.curves, run), style))
    return lines


def _plot(axes: Axes, line: Line, spent: str, key: str) -> None:
    by_step = line.points.groupby("step")
    across, scores = by_step[spent].mean() / (60 if spent == "seconds" else 1), by_step[key]
    axes.plot(across, scores.mean(), markevery=math.ceil(len(across) / 7), **line.style)
    if line.points["seed"].nunique() > 1:
        axes.fill_between(across, scores.min(), scores.max(), color=line.style["color"], alpha=0.18, linewidth=0)


def _let_outlier_leave(axes: Axes) -> None:
    """One run that collapses would squeeze all others into a strip, so its line leaves the panel instead."""
    lows, top = sorted(np.min(line.get_ydata()) for line in axes.lines), axes.dataLim.y1
    if len(lows) > 3 and lows[1] - lows[0] > (span := top - lows[1]) / 2 > 0:
        axes.set_ylim(lows[1] - 0.15 * span, top + 0.05 * span)


def curve_figure(results: Results, title: str, lines: Sequence[Line], panels: Sequence[tuple[str, str]]) -> Figure:
    """A panel for each pair of what was spent and a score. Bands span the seeds."""
    panels = [(spent, key) for spent, key in panels if key in lines[0].points]
    columns = 1 if len(panels) < 4 else 2
    rows, across = math.ceil(len(panels) / columns), 1 if max(len(line.label) for line in lines) > 24 else 2
    figure = new_figure(title, results.data, 0.2 + 1.35 * rows + 0.14 * math.ceil(len(lines) / across))
    for number, (spent, key) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number, title=metric_label(key))
        if number + columns > len(panels) or panels[number + columns - 1][0] != spent:  # Or the one below says it.
            axes.set_xlabel(SPENT[spent])
        for line in lines:
            _plot(axes, line, spent, key)
        _let_outlier_leave(axes)
        if spent != "seconds":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_major_locator(MaxNLocator(6 // columns))
    figure.legend(figure.axes[0].lines, [line.label for line in lines], loc="outside lower center", ncols=across)
    return figure
