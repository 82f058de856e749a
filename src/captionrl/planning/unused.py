"""Finds what the store holds that the current settings no longer use."""

from pathlib import Path

from captionrl.planning.plan import Plan


def unused_report(plan: Plan) -> str:
    """Nothing is deleted, as other presets may share the store."""
    store, runs = plan.settings.store, plan.runs.values()
    used = {plan.sources.dataset, *(run.folder for run in runs), *(run.features.parent for run in runs)}
    used |= {row.captions.parents[1] for rows in plan.rows.values() for row in rows}
    folders = [path for part in ("datasets", "features", "runs") for path in sorted((store / part).glob("*"))]
    sizes = {folder: _size(folder) for folder in folders if folder not in used}
    lines = [f"{size / 1e6:10,.0f} MB  {folder}" for folder, size in sizes.items()]
    return "\n".join([*lines, f"'{plan.settings.name}' does not use these {len(sizes)} folders. Other settings may."])


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
