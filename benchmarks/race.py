"""Trains both sides on coco-small's ResNet-50 features, and plots validation CIDEr against minutes of training."""

import argparse
import tempfile
from itertools import accumulate
from pathlib import Path

import matplotlib
import pandas as pd

from benchmarks import peer, peer_training
from benchmarks.harness import Context
from captionrl.config.jobs import Run
from captionrl.config.layers import load_settings
from captionrl.files import read_json
from captionrl.hardware import choose_hardware
from captionrl.planning.plan import Plan
from captionrl.project import ROOT
from captionrl.reporting.results import write_csv
from captionrl.reporting.style import COLOURS, RC, new_figure, save
from captionrl.training.loop import train

SIDES = {"peer": "ImageCaptioning.pytorch", "ours": "captionrl"}
BEST_KNOWN = 0.806  # The recipe reached this in a run on another machine. A worse run does not lower the goal.


def our_points(runs: list[Run], scratch: Path) -> list[tuple[str, float, float]]:
    """Each run starts from the one before it. They train anew, outside the store."""
    points, before, start = [], 0.0, None
    for run in runs:
        train(run := run.model_copy(update={"folder": scratch / run.folder.name, "start": start}))
        checks = [check for check in read_json(run.folder / "run.json")["validations"] if check["step"]]
        points += [(run.method.label, before + check["seconds"], check["score"]) for check in checks]
        before, start = points[-1][1], run.folder
    return points


def peer_points(context: Context, run: Run) -> list[tuple[str, float, float]]:
    stages, seconds, scores = zip(*iter(peer.in_peer(context, peer_training.next_epoch, run), None), strict=True)
    return list(zip(stages, accumulate(seconds), scores, strict=True))


def draw(points: pd.DataFrame, stem: Path) -> None:
    theirs, ours = (points[points["side"] == side] for side in SIDES)
    goal = max(theirs["CIDEr"].max(), BEST_KNOWN)
    reached, whole = ours[ours["CIDEr"] >= goal]["seconds"].min(), theirs["seconds"].max()
    print(f"The peer's recipe took {whole:.0f} s and reached {theirs['CIDEr'].max():.3f}.")
    print(
        f"Ours reached {goal:.3f} after {reached:.0f} s: {whole / reached:.1f} times as fast, against a target of 10."
    )
    with matplotlib.rc_context(RC):
        note = "A sample of COCO with ResNet-50 features, one seed. Each side trains by XE, then by RLOO."
        figure = new_figure("Validation CIDEr against time, on one machine.", note, 2)
        axes = figure.add_subplot(xlabel="Minutes of training", ylabel="CIDEr")
        for own, label, colour, marker in zip((theirs, ours), SIDES.values(), COLOURS[1::-1], "so", strict=True):
            axes.plot(own["seconds"] / 60, own["CIDEr"], marker=marker, markersize=2, lw=1, color=colour, label=label)
        axes.axhline(goal, color="#777777", lw=0.7, linestyle="--", label="The peer's best in any run")
        axes.legend(loc="lower right")
        save(figure, stem)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    parser.add_argument("csv", type=Path, help="gets each side's points. The chart goes beside it")
    parser.add_argument("--peer", type=Path, help="a checkout of the peer. Without it, its points in the file stay")
    parser.add_argument("--coco", type=Path, help="the setting of that name, as the features were made with it")
    arguments = parser.parse_args()
    if not (arguments.peer or arguments.csv.exists()):
        parser.error("The first run needs --peer.")
    given = {"based_on": "coco-small-quick", "coco": arguments.coco, "store": Path("store").resolve()}
    runs = [row.run for row in Plan(load_settings(ROOT, given)).rows["runs"]]
    if not all(path.exists() for path in (runs[-1].features, *runs[-1].tables.values())):
        parser.error("First run: snakemake --cores all jobs --configfile workflow/presets/coco-small-quick.yaml")
    with tempfile.TemporaryDirectory() as scratch:
        found = {"ours": our_points(runs, Path(scratch))}
        if arguments.peer:
            context = Context(arguments.peer.resolve(), choose_hardware("auto", "auto").device, Path(scratch))
            found["peer"] = peer_points(context, runs[0])
    rows = [(side, *point) for side, points in found.items() for point in points]
    points = pd.DataFrame(rows, columns=["side", "stage", "seconds", "CIDEr"])
    if not arguments.peer:
        points = pd.concat([points, pd.read_csv(arguments.csv).query("side == 'peer'")], ignore_index=True)
    write_csv(arguments.csv, points)
    draw(points, arguments.csv.with_suffix(""))


if __name__ == "__main__":
    main()
