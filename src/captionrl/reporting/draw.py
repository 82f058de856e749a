"""Makes every table and figure of a results folder from its CSV and JSON files."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from captionrl.reporting.curves import curve_figure
from captionrl.reporting.examples import example_table
from captionrl.reporting.results import SCORE_KEYS, Results
from captionrl.reporting.style import RC, save
from captionrl.reporting.tables import PAPER_COLUMNS, score_table
from captionrl.reporting.variance import variance_figure

DRAWN = ("scst_ppo*", "policy_gradient*", "runs*", "pretraining.*", "mixer_and_rollouts*", "gradient_variance.*")


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    pretrained = [run for run, objective in results.objectives.items() if objective == "xe"]
    if pretrained:
        yield "pretraining", curve_figure(results, "Validation scores in XE pretraining", pretrained, PAPER_COLUMNS)
    for group in results.groups:
        keys = PAPER_COLUMNS if group == "scst_ppo" else [*SCORE_KEYS, "SPICE_approx"]
        for model, listed in results.by_model(group).items():
            if runs := [run for run in listed if run not in pretrained]:
                title = f"{results.models[model]}: validation scores in RL, from the best XE checkpoint"
                yield f"{group}_{model}", curve_figure(results, title, runs, keys)
            mixers, rollouts = (
                [run for run in runs if results.objectives[run] == kind] for kind in ("mixer", "rollouts")
            )
            rivals = [run for run in rollouts if results.rewards[run] in {results.rewards[mixer] for mixer in mixers}]
            if group == "policy_gradient" and rivals:
                title = f"{results.models[model]}: MIXER and rollouts on the same reward, in validation"
                yield f"mixer_and_rollouts_{model}", curve_figure(results, title, mixers + rivals, ["reward", "CIDEr"])
    if results.variance is not None:
        yield "gradient_variance", variance_figure(results, results.variance)


def draw_results(folder: Path) -> str:
    """Returns the tables as text, and where everything is."""
    results, text = Results(folder), []
    for stale in [
        path for part in ("tables", "figures") for pattern in DRAWN for path in (folder / part).glob(pattern)
    ]:
        stale.unlink()
    (folder / "tables").mkdir(exist_ok=True)
    for group in results.groups:
        table = score_table(results, group)
        written = {
            ".md": table.markdown(),
            ".tex": table.latex(),
            "_examples.md": example_table(results, group).markdown(),
        }
        for ending, content in written.items():
            (folder / "tables" / f"{group}{ending}").write_text(content, encoding="utf-8")
        text.append(table.markdown())
    with matplotlib.rc_context(RC):
        for name, figure in figures(results):
            save(figure, folder / "figures" / name)
    return "\n".join([*text, f"Tables are in {folder / 'tables'} and figures in {folder / 'figures'}."])
