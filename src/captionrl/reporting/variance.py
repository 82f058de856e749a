"""Each estimator's measured gradient variance."""

import pandas as pd
from matplotlib.figure import Figure

from captionrl.reporting.results import Results
from captionrl.reporting.style import COLOURS, new_figure


def variance_figure(results: Results, measured: pd.DataFrame) -> Figure:
    figure = new_figure(results, "Gradient variance at the XE checkpoint (lower is better)", 1.3 + 0.28 * len(measured))
    # Averaging n estimates divides the variance by n, so variance × seconds is the variance that one second buys.
    panels = {
        "Per sampled caption": measured["variance"],
        "At equal compute": measured["variance"] * measured["seconds"],
    }
    for axes, (title, values) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        bars = axes.barh(range(len(values)), values / values.iloc[0], color=COLOURS[0], tick_label=measured["label"])
        axes.bar_label(bars, fmt="%.2f", padding=2)
        axes.set(title=title, xlabel="Relative to the first row", xmargin=0.15, ylim=(len(values) - 0.5, -0.5))
        axes.grid(axis="y", visible=False)
    return figure
