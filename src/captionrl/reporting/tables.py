"""The tables of scores, tests, behaviour and cost."""

import pandas as pd

from captionrl.evaluation.significance import LEAST_SEEDS, LEVEL, holm
from captionrl.reporting.results import REFERENCES, SPICE_KEYS, Results, metric_label, select
from captionrl.reporting.table import Cell, Table

# Each document's own columns, in its own order.
PAPER_COLUMNS = ["CIDEr", "METEOR", "Bleu_3", "ROUGE_L"]
SLIDES_COLUMNS = ["CIDEr", "METEOR", "ROUGE_L", "Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", *SPICE_KEYS]
SHARES = {"bad_endings": "End badly", "repeats": "Repeat", "copies": "Copied", "distinct": "Distinct"}


def columns(results: Results, group: str) -> list[str]:
    """Without the metrics that the language does not have."""
    keys = PAPER_COLUMNS if group in ("scst_ppo", "control") else SLIDES_COLUMNS
    return [key for key in keys if key in results.scores and results.scores[key].notna().any()]


def evidence_of(results: Results, group: str) -> dict[tuple[str, str], pd.Series]:
    """By row and metric. `corrected` is the p-value corrected for all the table's tests, and `passes` the verdict."""
    if results.evidence is None:
        return {}
    table = pd.concat(select(results.evidence, run) for run in results.groups[group])
    table = table[table["metric"].isin(columns(results, group))].copy()
    tested = table["p"].notna()
    table["corrected"] = pd.Series(holm(table["p"][tested].tolist()), table.index[tested])
    table["passes"] = (table["corrected"] < LEVEL) & (table["paired_seeds"] >= LEAST_SEEDS)
    table["bold"] = table["passes"] & (table["lead"] > 0)
    return {(f"{row['model']}/{row['method']}", row["metric"]): row for _, row in table.iterrows()}


def covers(seeds: list[int]) -> str:
    if min(seeds) >= LEAST_SEEDS:
        return "seeds and images"
    if max(seeds) >= LEAST_SEEDS:
        return "seeds and images (with †, images only)"
    return "images only, not seeds"


def _margin(margin: float, seeds: int, all_seeds: list[int]) -> str:
    return f"±{margin:.3f}".replace("±0", "±") + "†" * int(seeds < LEAST_SEEDS <= max(all_seeds))


def score_table(results: Results, group: str) -> Table:
    keys, evidence, rows = columns(results, group), evidence_of(results, group), []
    seeds = [each["seeds"] for each in evidence.values()]
    for run in results.groups[group]:
        cells: list[str | Cell] = [*results.labels(run)]
        for key, mean in select(results.scores, run)[keys].mean().items():
            if (found := evidence.get((run, str(key)))) is None:
                cells.append("" if pd.isna(mean) else f"{mean:.3f}")
            else:
                aside = _margin(found["margin"], found["seeds"], seeds)
                cells.append(Cell(f"{mean:.3f}", aside, found["bold"]))
        rows.append(cells)
    caption = f"{results.split} scores. {results.data}"
    if seeds:
        caption += f" The 95% intervals cover {covers(seeds)}."
        if max(seeds) >= LEAST_SEEDS:
            caption += " Bold marks a lead over the row's baseline that passes the corrected test."
    return Table(caption, ["Model", "Method", *map(metric_label, keys)], rows, 2)


def p_text(p: float) -> str:
    return "below 0.001" if p < 0.001 else f"{p:.{3 if p < 0.1 else 2}f}"


def tests_table(results: Results, group: str) -> Table | None:
    tests = {place: each for place, each in evidence_of(results, group).items() if pd.notna(each["p"])}
    if not tests:
        return None
    seeds, rows = [each["paired_seeds"] for each in tests.values()], []
    for run in results.groups[group]:
        for number, found in enumerate(tests[run, key] for key in columns(results, group) if (run, key) in tests):
            names = ["", ""] if number else [results.label(run), results.label(found["against"])]
            aside = _margin(found["lead_margin"], found["paired_seeds"], seeds)
            lead = Cell(f"{found['lead']:+.3f}", aside, found["bold"])
            rows.append([*map(Cell, [*names, metric_label(found["metric"])]), lead, Cell(p_text(found["corrected"]))])
    caption = (
        f"Each row against its baseline, paired by seed and image. The 95% intervals and the tests cover "
        f"{covers(seeds)}. Holm's method corrects p for these {len(tests)} tests. A lead passes with p below {LEVEL} "
        f"and at least {LEAST_SEEDS} seeds. {results.data}"
    )
    return Table(caption, ["Row", "Baseline", "Metric", "Lead", "Corrected p"], rows, 3)


def behaviour_table(results: Results, measured: pd.DataFrame) -> Table:
    names, rows = results.listed(), []
    for run, label in [*((run, results.label(run)) for run in names), (REFERENCES, "People (one reference)")]:
        means = select(measured, run).mean(numeric_only=True)
        shares = ["" if pd.isna(means[key]) else f"{means[key]:.1%}" for key in SHARES]
        rows.append([label, *shares, f"{means['vocabulary']:,.0f}", f"{means['length']:.1f}"])
    caption = (
        "Signs of a hacked reward: the share of captions that end on a function word, repeat a phrase, copy a training "
        f"caption and differ from one another; the number of different words; and the mean length. {results.data}"
    )
    return Table(caption, ["Run", *SHARES.values(), "Words", "Length"], rows, 1)


def cost_table(results: Results) -> Table:
    rows = []
    for run in results.trained():
        spent = select(results.curves, run).groupby("seed")[["images", "updates", "seconds"]].max().mean()
        machine = results.record(run)["environments"][-1]
        device = f"{machine['device']}, threads: {machine['processes']} × {machine['threads']}"
        numbers = [f"{spent['images']:,.0f}", f"{spent['updates']:,.0f}", f"{spent['seconds'] / 60:.1f}"]
        rows.append([results.label(run), device, *numbers])
    caption = "The training steps of one seed, without the run that it starts from, validation and features."
    return Table(caption, ["Run", "Device", "Images", "Updates", "Minutes"], rows, 2)
