"""python -m benchmarks.chart RESULTS.csv CHART.png draws the README's chart."""

import sys

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from captionrl.reporting.style import COLOURS, RC

PANELS = {
    "Against ImageCaptioning.pytorch": {
        "scst_fc": "SCST step, FC",
        "scst_att2in2_196": "SCST step, Att2in2",
        "xe_fc": "XE step, FC",
        "xe_att2in2_196": "XE step, Att2in2",
        "beam_att2in2_196": "Beam search, Att2in2",
        "features_resnet50": "Features",
    },
    "Rewards, against pycocoevalcap": {
        "reward_cider_fluent": "CIDEr-D",
        "reward_bleu_fluent": "BLEU",
        "reward_rouge_l_fluent": "ROUGE-L",
        "reward_meteor_fluent": "METEOR",
    },
}

if __name__ == "__main__":
    ratios = pd.read_csv(sys.argv[1], index_col="case")["ratio"]
    with matplotlib.rc_context(RC):
        figure = Figure((7, 2), layout="constrained")
        for axes, (title, labels) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
            bars = axes.barh(list(labels.values()), ratios[list(labels)], color=COLOURS[0])
            axes.bar_label(bars, [f"{ratio:.{int(ratio < 20)}f}×" for ratio in ratios[list(labels)]], padding=2)
            axes.set(title=title, xlabel="Times as fast", xmargin=0.15, ylim=(5.5, -0.5))
            axes.grid(axis="y", visible=False)
        figure.savefig(sys.argv[2], dpi=150)
