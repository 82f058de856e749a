"""Makes every table, figure and page of a results folder from its CSV and JSON files."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from captionrl.reporting.control import control_figure, effort_table
from captionrl.reporting.curves import curve_figure, run_lines
from captionrl.reporting.diagram import model_figure
from captionrl.reporting.examples import example_table
from captionrl.reporting.page import Sections, write_page
from captionrl.reporting.published import published_table
from captionrl.reporting.results import GROUP_TITLES, SCORE_KEYS, Results
from captionrl.reporting.stale import drop_stale
from captionrl.reporting.style import RC, save
from captionrl.reporting.sweeps import sweep_figure, sweep_table
from captionrl.reporting.table import Table
from captionrl.reporting.tables import PAPER_COLUMNS, behaviour_table, cost_table, score_table, tests_table
from captionrl.reporting.variance import variance_figure


def _curves(results: Results, title: str, runs: list[str], keys: list[str]) -> Figure:
    return curve_figure(results, title, run_lines(results, runs), [("images", key) for key in keys])


def _rl_figures(results: Results, group: str) -> dict[str, Figure]:
    by_model: dict[str, list[str]] = {}
    for run in results.trained(group):
        if results.rows[run]["objective"] != "xe":
            by_model.setdefault(run.split("/")[0], []).append(run)
    keys, figures = PAPER_COLUMNS if group == "scst_ppo" else [*SCORE_KEYS, "SPICE_approx"], {}
    for model, runs in by_model.items():
        label = results.labels(runs[0])[0]
        figures[f"{group}_{model}"] = _curves(results, f"{label}: validation scores in RL.", runs, keys)
        rows = {run: results.rows[run] for run in runs}
        mixers = [run for run, row in rows.items() if row["objective"] == "mixer"]
        rewards = {rows[mixer]["reward"] for mixer in mixers}
        rivals = [run for run, row in rows.items() if row["objective"] == "rollouts" and row["reward"] in rewards]
        if group == "policy_gradient" and rivals:
            title = f"{label}: MIXER and rollouts on the same reward, in validation."
            figures[f"mixer_and_rollouts_{model}"] = _curves(results, title, mixers + rivals, ["reward", "CIDEr"])
    return figures


def _group(results: Results, group: str) -> dict[str, Table | Figure]:
    parts: dict[str, Table | Figure | None] = {
        group: score_table(results, group),
        f"{group}_tests": tests_table(results, group),
        f"{group}_published": published_table(results, group),
    }
    if group == "control":
        parts |= {"control_effort": effort_table(results), "control_curves": control_figure(results)}
    else:
        parts |= _rl_figures(results, group)
    return {name: part for name, part in parts.items() if part}


def sections_of(results: Results) -> Sections:
    sections = {GROUP_TITLES[group]: _group(results, group) for group in results.groups}
    for run in results.sweeps:
        points, name = results.sweep(run), f"sweep_{run.replace('/', '-')}"
        parts = sections.setdefault("Sweeps", {})
        parts |= {name: sweep_table(results, run, points), f"{name}_curves": sweep_figure(results, run, points)}
    if results.behaviour is not None:
        sections["Reward hacking"] = {"behaviour": behaviour_table(results, results.behaviour)}
    rest: dict[str, Table | Figure] = {}
    if pretrained := [run for run in results.trained() if results.rows[run]["objective"] == "xe"]:
        rest["pretraining"] = _curves(results, "Validation scores in XE pretraining.", pretrained, PAPER_COLUMNS)
    if results.variance is not None:
        rest["gradient_variance"] = variance_figure(results, results.variance)
    if "scst_ppo" in results.groups:
        rest["model"] = model_figure()
    return sections | {"": rest}


def draw_results(folder: Path) -> str:
    """Returns the main tables as text, and where everything is."""
    results, text, written = Results(folder), [], []
    with matplotlib.rc_context(RC):
        sections, cost = sections_of(results), cost_table(results)
        for name, part in [each for parts in sections.values() for each in parts.items()] + [("cost", cost)]:
            if isinstance(part, Figure):
                written += save(part, folder / "figures" / name)
            else:
                written += part.save(folder / "tables" / name)
                text += [part.markdown()] * (name in results.groups or name.startswith(("sweep_", "control_effort")))
        write_page(results, sections, cost, folder / "report.html")
    for group in results.groups:
        written.append(examples := folder / "tables" / f"{group}_examples.md")
        examples.write_text(example_table(results, group).markdown(), encoding="utf-8")
    for kind in ("tables", "figures"):
        drop_stale(folder / kind, written)
    return "\n".join([*text, f"The report is {folder / 'report.html'}, with its tables and figures beside it."])
