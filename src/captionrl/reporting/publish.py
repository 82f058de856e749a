"""Copies the small results of finished runs from the store into results/<name>."""

import random
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from captionrl.data.dataset import Dataset
from captionrl.data.images import ImageSource
from captionrl.errors import UserError
from captionrl.files import read_json, replacing, write_json
from captionrl.planning.plan import Plan, Row
from captionrl.reporting.draw import draw_results
from captionrl.reporting.examples import SIDE, draw_examples
from captionrl.reporting.export import export_model
from captionrl.reporting.results import FORMAT, RUN_KEYS, SCORE_KEYS, SPICE_KEYS, Results

COCO_SIDE = 640  # The longer side of most COCO images.
EXAMPLES = 6


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as scratch:
        table.to_csv(scratch, index=False, float_format="%.7g", lineterminator="\n")


def copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def describe_data(plan: Plan, dataset: Dataset) -> str:
    settings, seeds = plan.settings, len(set(plan.settings.seeds))
    sizes = [len(dataset.rows(split)) for split in ("train", "val", "test")]
    note = "{:,} training, {:,} validation and {:,} test images".format(*sizes)
    if plan.imported:
        note += ", as imported features"
    elif settings.data.source == "coco" and (side := read_json(plan.sources.images_checked)["side"]) < 0.75 * COCO_SIDE:
        note += f", reduced to {side} px"
    note += ". One seed." if seeds == 1 else f". Means over {seeds} seeds."
    if dataset.language != "english":
        note += " METEOR and SPICE_approx are left out, as they are for English."
    return note


def provenance(row: Row) -> dict[str, Any]:
    """The run's record, without this machine's paths."""
    record = read_json(row.run.folder / "run.json")
    settings = {key: record["settings"][key] for key in ("model", "method", "reward", "seed", "precision")}
    return {
        "run": row.run.folder.name,
        "features": row.run.features.parent.name,
        "scored_by": "captionrl" if "-own-" in row.scores.name else "pycocoevalcap",
        "settings": settings,
        **{key: record[key] for key in ("best_step", "environments", "data")},
    }


def clear(folder: Path) -> None:
    """Remove what an earlier call wrote, so that no stale row or figure stays. Other files are the user's."""
    for pattern in ("captions/*-seed*.json", "test_server/captions_*_results.json", "variance.csv"):
        for path in folder.glob(pattern):
            path.unlink()


def finished_groups(plan: Plan) -> dict[str, list[Row]]:
    """A group waits until all its runs are done, so that a table never mixes rows of more and fewer seeds."""
    return {
        group: rows
        for group, rows in plan.rows.items()
        if rows and all(path.exists() for row in rows for path in (row.scores, row.curves, *row.server_files))
    }


def write_scores(rows: Iterable[Row], folder: Path) -> None:
    scores, curves = [], []
    for row in rows:
        keys = {"model": row.model, "method": row.method, "seed": row.run.seed}
        copy(row.captions, captions := folder / "captions" / f"{row.file_name}.json")
        for path in row.server_files:  # The server reads the parts of the name between underscores.
            copy(path, folder / "test_server" / f"captions_{path.stem}_{row.file_name.replace('_', '-')}_results.json")
        scores.append({**keys, **read_json(row.scores), "captions": captions.as_posix()})
        curves += [keys | point for point in read_json(row.curves)]
    table = pd.DataFrame(scores)
    write_csv(folder / "scores.csv", table.reindex(columns=[*RUN_KEYS, *SCORE_KEYS, "captions"]))
    write_csv(folder / "spice.csv", table[[*RUN_KEYS, *(key for key in SPICE_KEYS if key in table)]])
    write_csv(folder / "curves.csv", pd.DataFrame(curves).rename(columns={"score": "reward"}))


def publish(plan: Plan) -> str:
    """Returns the tables as text, and where the figures are."""
    folder, groups = plan.results, finished_groups(plan)
    rows = list({row.run.folder: row for rows in groups.values() for row in rows}.values())
    if not rows:
        raise UserError(
            "No list of runs is finished. Either this target lists none, or your code or data changed while the "
            "workflow ran, and starting it again will train on the new."
        )
    dataset = Dataset(plan.sources.dataset)
    note, tested = describe_data(plan, dataset), dataset.rows("test").tolist()
    examples = sorted(random.Random(0).sample(tested, min(EXAMPLES, len(tested))))
    clear(folder)
    write_scores(rows, folder)
    if "policy_gradient" in groups and plan.estimators and plan.variance.exists():
        variance = pd.DataFrame(read_json(plan.variance))
        variance.insert(1, "label", [plan.estimators[name].method.label or name for name in variance["estimator"]])
        write_csv(folder / "variance.csv", variance)
    write_json(folder / "runs.json", {row.file_name: provenance(row) for row in rows}, indent=1)
    summary = {
        "format": FORMAT,
        "title": plan.settings.title,
        "note": note,
        "models": {row.model: row.run.model.label or row.model for row in rows},
        "methods": {row.method: row.run.method.label or row.method for row in rows},
        "groups": {group: list(dict.fromkeys(row.name for row in rows)) for group, rows in groups.items()},
        "objectives": {row.name: row.run.method.objective for row in rows},
        "rewards": {row.name: row.run.method.reward for row in rows},
        "examples": [dataset.ids[row] for row in examples],
    }
    write_json(folder / "summary.json", summary, indent=1)
    for row in rows:
        export_model(plan, row, dataset.language, f"{plan.settings.title}: {note}", folder / "models" / row.file_name)
    text = f"{draw_results(folder)} Models are in {folder / 'models'}."
    if waiting := [group for group, listed in plan.rows.items() if listed and group not in groups]:
        text += f" They leave out {' and '.join(waiting)}, whose runs are not in the store."
    try:
        source = ImageSource(plan.sources.images)
        pictures = [source.open(dataset.files[row], SIDE) for row in examples]
    except OSError:  # Features can be imported, and the images can be deleted once they are extracted.
        return f"{text} There is no grid of pictures, as the images are not at hand."
    draw_examples(Results(folder), pictures, folder / "pictures")
    return text
