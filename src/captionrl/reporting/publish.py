"""Copies the small results of finished runs from the store into results/<name>."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from captionrl.files import read_json, replacing, write_json
from captionrl.planning.plan import Plan, Row
from captionrl.reporting.draw import draw_results
from captionrl.reporting.examples import draw_examples
from captionrl.reporting.results import FORMAT, RUN_KEYS, SCORE_KEYS, SPICE_KEYS, Results

COCO_SIDE = 640  # The longer side of most COCO images.


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as scratch:
        table.to_csv(scratch, index=False, float_format="%.7g", lineterminator="\n")


def describe_data(plan: Plan, rows: list[Row]) -> str:
    settings = plan.settings
    sizes = "{train:,} training, {val:,} validation and {test:,} test images".format(**settings.data.sizes)
    side = read_json(rows[0].run.folder / "run.json")["image_side"]
    reduced = f", reduced to {side} px" if settings.data.source == "coco" and side < 0.75 * COCO_SIDE else ""
    seeds = "One seed" if len(settings.seeds) == 1 else f"Means over {len(settings.seeds)} seeds"
    return f"{sizes}{reduced}. {seeds}."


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


def publish(plan: Plan) -> str:
    """Returns the tables as text, and where the figures are."""
    settings, folder = plan.settings, plan.results
    finished = {
        group: [row for row in rows if all(path.exists() for path in (row.scores, row.curves, *row.server_files))]
        for group, rows in plan.rows.items()
    }
    # A group waits until all its runs are done, so that a table never mixes rows of more and fewer seeds.
    groups = {group: rows for group, rows in finished.items() if rows and rows == plan.rows[group]}
    rows = list({row.run.folder: row for rows in groups.values() for row in rows}.values())
    if not rows:
        return "There is nothing to publish: the configuration lists no runs for this target."
    clear(folder)
    scores, curves, records = [], [], {}
    for row in rows:
        keys, name = (
            {"model": row.model, "method": row.method, "seed": row.run.seed},
            f"{row.model}-{row.method}-seed{row.run.seed}",
        )
        copies = {folder / "captions" / f"{name}.json": row.captions}
        copies |= {
            folder / "test_server" / f"captions_{path.stem}_{name.replace('_', '-')}_results.json": path
            for path in row.server_files
        }
        for target, source in copies.items():
            with replacing(target) as scratch:
                shutil.copyfile(source, scratch)
        scores.append({**keys, **read_json(row.scores), "captions": next(iter(copies)).as_posix()})
        curves += [keys | point for point in read_json(row.curves)]
        records[name] = provenance(row)
    table = pd.DataFrame(scores)
    write_csv(folder / "scores.csv", table[[*RUN_KEYS, *SCORE_KEYS, "captions"]])
    write_csv(folder / "spice.csv", table[[*RUN_KEYS, *(key for key in SPICE_KEYS if key in table)]])
    write_csv(folder / "curves.csv", pd.DataFrame(curves).rename(columns={"score": "reward"}))
    if "policy_gradient" in groups and plan.estimators and plan.variance.exists():
        variance = pd.DataFrame(read_json(plan.variance))
        variance.insert(1, "label", [plan.estimators[name].method.label or name for name in variance["estimator"]])
        write_csv(folder / "variance.csv", variance)
    write_json(folder / "runs.json", records, indent=1)
    summary = {
        "format": FORMAT,
        "title": settings.title,
        "note": describe_data(plan, rows),
        "models": {row.model: row.run.model.label or row.model for row in rows},
        "methods": {row.method: row.run.method.label or row.method for row in rows},
        "groups": {group: list(dict.fromkeys(row.name for row in rows)) for group, rows in groups.items()},
        "objectives": {row.name: row.run.method.objective for row in rows},
        "rewards": {row.name: row.run.method.reward for row in rows},
        "examples": sorted(int(path.stem) for path in plan.examples.glob("*.png")),
    }
    write_json(folder / "summary.json", summary, indent=1)
    text = draw_results(folder)
    draw_examples(Results(folder), plan.examples, folder / "pictures")
    return text
