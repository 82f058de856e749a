"""Copies the small results of finished runs from the store into results/<name>."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from captionrl.config.exported import CARD
from captionrl.data.caption_files import read_results, write_results
from captionrl.data.dataset import Dataset
from captionrl.errors import UserError
from captionrl.files import copy, read_json, spreadsheet_text, write_json
from captionrl.planning.checks import OTHER
from captionrl.planning.plan import Plan, Row
from captionrl.planning.sweeps import curves_file
from captionrl.reporting.describe import describe_data, describe_rows, provenance, scale
from captionrl.reporting.draw import draw_results
from captionrl.reporting.evidence import Entry, Evidence, row_keys
from captionrl.reporting.export import export_model, model_card
from captionrl.reporting.pictures import draw_pictures
from captionrl.reporting.results import FORMAT, RUN_KEYS, SCORE_KEYS, SPICE_KEYS, write_csv
from captionrl.reporting.stale import drop_stale

EXAMPLES = 6
OPTIONAL = ("variance.csv", "evidence.csv", "behaviour.csv", "sweeps.csv")


def finished_groups(plan: Plan) -> list[str]:
    """A group waits until all its runs are done, so that a table never mixes rows of more and fewer seeds."""
    return [group for group in plan.rows if (files := plan.group_files(group)) and all(map(Path.exists, files))]


def other_systems(plan: Plan, dataset: Dataset) -> list[Entry]:
    images, entries = [dataset.ids[row] for row in dataset.rows(plan.settings.score_on)], []
    for name, system in plan.settings.systems.items():
        if system.file.resolve().is_relative_to((plan.results / "captions").resolve()):
            raise UserError(
                f"systems.{name}.file: {system.file.parent} is rewritten by each run. Copy the file elsewhere."
            )
        captions = read_results(system.file)
        if missing := [image for image in images if image not in captions]:
            raise UserError(
                f"systems.{name}.file: {system.file} lacks {len(missing):,} of the {len(images):,} images that are "
                f"scored, such as {missing[0]!r}."
            )
        entries.append(Entry(f"{OTHER}/{name}", 0, system.against, {image: captions[image] for image in images}))
    return entries


def tables_of(plan: Plan, groups: Sequence[str], others: Sequence[Entry]) -> dict[str, list[str]]:
    """Each table's rows. Another system joins the tables of the row that it is tested against, or else all."""
    tables = {group: list(dict.fromkeys(row.name for row in plan.rows[group])) for group in groups if plan.rows[group]}
    for other in others:
        for names in [names for names in tables.values() if other.against in names] or tables.values():
            names.append(other.name)
    return tables


def write_scores(
    rows: Sequence[Row], others: Sequence[Entry], own_scores: dict[str, dict[str, float]], folder: Path
) -> None:
    """`own_scores` serve the other systems, which no job has scored."""
    scores, curves, written = [], [], []
    for row in rows:
        keys = {"model": row.model, "method": row.method, "seed": row.run.seed}
        copy(row.captions, captions := folder / "captions" / f"{row.file_name}.json")
        for part in row.extras.keys() - {"gallery"}:  # The server reads the parts of the name between underscores.
            name = f"captions_{part}_{row.file_name.replace('_', '-')}_results.json"
            copy(row.extras[part], folder / "test_server" / name)
            written.append(folder / "test_server" / name)
        written.append(captions)
        scores.append({**keys, **read_json(row.scores), "captions": captions.as_posix()})
        curves += [keys | point for point in read_json(row.curves)] if row.curves else []
    for other in others:
        write_results(captions := folder / "captions" / f"{other.name.replace('/', '-')}-seed0.json", other.captions)
        written.append(captions)
        scores.append({**row_keys(other.name), "seed": 0, **own_scores[other.name], "captions": captions.as_posix()})
    for kind in ("captions", "test_server"):
        drop_stale(folder / kind, written)
    table = pd.DataFrame(scores, columns=None if scores else RUN_KEYS)
    write_csv(folder / "scores.csv", table.reindex(columns=[*RUN_KEYS, *SCORE_KEYS, "captions"]))
    write_csv(folder / "spice.csv", table[[*RUN_KEYS, *(key for key in SPICE_KEYS if key in table)]])
    write_csv(folder / "curves.csv", _curve_table(curves))


def _curve_table(points: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(points, columns=None if points else RUN_KEYS).rename(columns={"score": "reward"})


def write_sweeps(plan: Plan, names: Sequence[str], folder: Path) -> None:
    points = [
        row_keys(name) | {"seed": run.seed, "setting": label} | point
        for name in names
        for label, run in plan.families[name].tried
        for point in read_json(curves_file(run))
    ]
    if points:
        write_csv(folder / "sweeps.csv", _curve_table(points))


def write_variance(plan: Plan, folder: Path) -> None:
    variance = pd.DataFrame(read_json(plan.variance))
    labels = (plan.estimators[name].method.label or name for name in variance["estimator"])
    variance.insert(1, "label", list(map(spreadsheet_text, labels)))
    write_csv(folder / "variance.csv", variance)


def publish(plan: Plan) -> str:
    """Returns the tables as text, and where the figures are."""
    settings, folder, groups = plan.settings, plan.results, finished_groups(plan)
    if not groups:
        raise UserError(
            "No list of runs is finished. Either this target lists none, or your code or data changed while the "
            "workflow ran, and starting it again will train on the new."
        )
    rows = list({row.file_name: row for group in groups for row in plan.rows[group]}.values())
    sweeps = list(dict.fromkeys(name for group in groups for name in plan.listed[group] if plan.families[name].swept))
    dataset = Dataset(plan.sources.dataset)
    others = other_systems(plan, dataset) if rows else []
    entries = [Entry(row.name, row.run.seed, row.against, read_results(row.captions)) for row in rows] + others
    evidence = Evidence(dataset, settings.score_on, entries) if rows else None

    for name in OPTIONAL:
        (folder / name).unlink(missing_ok=True)
    write_scores(rows, others, evidence.corpus if evidence else {}, folder)
    write_sweeps(plan, sweeps, folder)
    if "policy_gradient" in groups and plan.estimators and plan.variance.exists():
        write_variance(plan, folder)
    write_json(folder / "runs.json", {row.file_name: provenance(row) for row in rows}, indent=1)
    tables, examples, scored = tables_of(plan, groups, others), {}, dataset.rows(settings.score_on).tolist()
    if evidence:
        evidence.write(folder)
        sample = [dataset.ids[row] for row in sorted(random.Random(0).sample(scored, min(EXAMPLES, len(scored))))]
        examples = {group: {"sample": sample} | evidence.extremes(names) for group, names in tables.items()}
    summary = {
        "format": FORMAT,
        "title": settings.title,
        "note": describe_data(plan, dataset),
        "split": settings.score_on,
        "scale": scale(plan, dataset),
        "groups": tables,
        "rows": describe_rows(plan, rows, sweeps),
        "sweeps": {name: plan.families[name].chosen() for name in sweeps},
        "examples": examples,
        "server_scores": settings.server_scores,
    }
    write_json(folder / "summary.json", summary, indent=1)

    data = f"{'Test' if settings.score_on == 'test' else 'Validation'} scores. {settings.title}: {summary['note']}"
    for row in rows:
        models = export_model(plan, row, dataset.language, exported := folder / "models" / row.file_name)
        (exported / CARD).write_text(model_card(models, row, data), encoding="utf-8")
    text = draw_results(folder)
    if rows:
        text += f" Models are in {folder / 'models'}. {draw_pictures(plan, rows, dataset)}"
    if waiting := [group for group in plan.rows if plan.group_files(group) and group not in groups]:
        text += f" They leave out {' and '.join(waiting)}, whose runs are not in the store."
    return text
