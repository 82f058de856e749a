"""Each estimator's measured gradient variance."""

import pandas as pd
from matplotlib.figure import Figure

from captionrl.files import spreadsheet_text
from captionrl.reporting.results import Results
from captionrl.reporting.style import new_figure


def variance_figure(results: Results, measured: pd.DataFrame) -> Figure:
    # Drops only an apostrophe that was added to keep a spreadsheet from running the label.
    labels = [cell[1:] if spreadsheet_text(cell[1:]) == cell else cell for cell in map(str, measured["label"])]
    figure = new_figure(
        "Gradient variance at the XE checkpoint. Lower is better.", results.data, 1 + 0.36 * len(labels)
    )
    # Averaging n estimates divides the variance by n, so variance × seconds is the variance that one second buys.
    panels = {
        "Per sampled caption": measured["variance"],
        "At equal compute": measured["variance"] * measured["seconds"],
    }
    for axes, (title, values) in zip(figure.subplots(2), panels.items(), strict=True):
        bars = axes.barh(range(len(values)), values / values.iloc[0], color="#777777", tick_label=labels)
        axes.bar_label(bars, fmt="%.2f", padding=2)
        axes.set(title=title, xlabel="Relative to the first row", xmargin=0.25, ylim=(len(values) - 0.5, -0.5))
        axes.grid(axis="y", visible=False)
    return figure
