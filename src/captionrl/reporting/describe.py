"""What a results folder says of its data, its rows and how they were made."""

from collections.abc import Sequence
from typing import Any

from captionrl.config.jobs import Run
from captionrl.config.settings import Encoder
from captionrl.data.dataset import Dataset
from captionrl.files import read_json
from captionrl.planning.checks import OTHER
from captionrl.planning.plan import Plan, Row, run_labels

COCO_SIDE = 640  # The longer side of most COCO images.
FULL_SIZES = {"karpathy": [113_287, 5_000, 5_000], "slides": [120_553, 1_665, 1_069]}


def _sizes(dataset: Dataset) -> list[int]:
    return [len(dataset.rows(split)) for split in ("train", "val", "test")]


def _reduced_to(plan: Plan) -> int | None:
    if plan.imported or plan.settings.data.source != "coco":
        return None
    return side if (side := read_json(plan.sources.images_checked)["side"]) < 0.75 * COCO_SIDE else None


def features_text(encoder: Encoder | None) -> str:
    return f"{encoder.weights} at {encoder.size} px" if encoder else "imported features"


def describe_data(plan: Plan, dataset: Dataset) -> str:
    note = "{:,} training, {:,} validation and {:,} test images".format(*_sizes(dataset))
    seeds = len(set(plan.settings.seeds))
    if plan.imported:
        note += ", as imported features"
    elif side := _reduced_to(plan):
        note += f", reduced to {side} px"
    note += ". One seed." if seeds == 1 else f". Means over {seeds} seeds."
    if dataset.language != "english":
        note += " METEOR and SPICE_approx are left out, as they are for English."
    return note


def scale(plan: Plan, dataset: Dataset) -> str | None:
    """The split's name if this is all of COCO, `sample` if it is less, and None if it is no test on COCO at all."""
    data = plan.settings.data
    if data.source != "coco" or plan.settings.score_on != "test":
        return None
    whole = not data.subset and _sizes(dataset) == FULL_SIZES[data.split] and not _reduced_to(plan)
    return data.split if whole else "sample"


def describe_rows(plan: Plan, rows: Sequence[Row], sweeps: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A method's `look` is its place among all that are configured, so it has one colour in every preset."""
    settings = plan.settings
    methods = [name for name, entry in settings.methods.items() if entry.get("objective") != "xe"]

    def trained(name: str, run: Run) -> dict[str, Any]:
        method = name.partition("/")[2]
        encoder = plan.encoders.get(run.features.parent.name)
        return {
            "labels": run_labels(name, run),
            "objective": run.method.objective,
            "reward": run.method.reward,
            "look": methods.index(method) if method in methods else 0,
            "features": features_text(encoder),
        }

    described = {name: trained(name, plan.families[name].tried[0][1]) for name in sweeps}
    for row in rows:
        described[row.name] = trained(row.name, row.run) if row.curves else {"labels": row.labels, "objective": None}
    for name, system in settings.systems.items():
        described[f"{OTHER}/{name}"] = {"labels": ["Other", system.label or name], "objective": None}
    return described


def provenance(row: Row) -> dict[str, Any]:
    """The run's record, without this machine's paths."""
    tested = {
        "scored_by": "captionrl" if "-own-" in row.scores.name else "pycocoevalcap",
        "decoding": {"beam": row.system.beam, **row.system.decoding.essentials()},
    }
    records = []
    for run in row.system.runs:
        record = read_json(run.folder / "run.json")
        settings = {key: record["settings"][key] for key in ("model", "method", "reward", "seed", "precision")}
        named = {"run": run.folder.name, "features": run.features.parent.name, "settings": settings}
        records.append(named | {key: record[key] for key in ("best_step", "environments", "data")})
    return tested | (records[0] if row.curves else {"members": records})
