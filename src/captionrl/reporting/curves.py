"""Validation scores against images seen."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from captionrl.reporting.results import Results, metric_label, select
from captionrl.reporting.style import COLOURS, line_style, new_figure


def plot_curve(axes: Axes, results: Results, run: str, key: str, name_model: bool) -> None:
    by_images = select(results.curves, run).groupby("images")[key]
    method, mean = run.split("/")[1], by_images.mean()
    style = line_style(results, method)
    if name_model:  # Only in figures with one method, where colour is free to tell the models apart.
        style["color"] = COLOURS[list(results.models).index(run.split("/")[0]) % len(COLOURS)]
    axes.plot(mean.index, mean, label=results.label(run) if name_model else results.methods[method], **style)
    axes.fill_between(mean.index, by_images.min(), by_images.max(), color=style["color"], alpha=0.15, linewidth=0)


def let_outlier_leave(axes: Axes) -> None:
    """One run that collapses would squeeze all others into a strip, so its line leaves the panel instead."""
    lows, top = sorted(np.min(line.get_ydata()) for line in axes.lines), axes.dataLim.y1
    if len(lows) > 3 and lows[1] - lows[0] > (span := top - lows[1]) / 2 > 0:
        axes.set_ylim(lows[1] - 0.15 * span, top + 0.05 * span)


def curve_figure(results: Results, title: str, runs: list[str], keys: list[str]) -> Figure:
    """A panel for each metric and a line for each run. The band spans the seeds."""
    keys = [key for key in keys if key in results.curves]
    columns = 2 if len(keys) <= 4 else 4
    rows = math.ceil(len(keys) / columns)
    figure = new_figure(results, title, 0.9 + 1.9 * rows + 0.15 * math.ceil(len(runs) / 4))
    name_model = len({run.split("/")[0] for run in runs}) > 1
    for number, key in enumerate(keys, 1):
        axes = figure.add_subplot(rows, columns, number, title=metric_label(key), xlabel="Images seen")
        for run in runs:
            plot_curve(axes, results, run, key, name_model)
        let_outlier_leave(axes)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_major_locator(MaxNLocator(12 // columns))
    lines = list(figure.axes[0].lines)
    figure.legend(lines, [str(line.get_label()) for line in lines], loc="outside lower center", ncols=4)
    return figure
