"""What the results show, in sentences that claim no more than the tests allow."""

from collections.abc import Iterator

import pandas as pd

from captionrl.evaluation.significance import LEAST_SEEDS
from captionrl.reporting.control import effort
from captionrl.reporting.published import DOCUMENTS, verdicts
from captionrl.reporting.results import GROUP_TITLES, Results, select
from captionrl.reporting.sweeps import best_points
from captionrl.reporting.tables import evidence_of, p_text

BAD_ENDINGS, MORE_REPEATS = 0.01, 0.15  # Shares that are worth a sentence. Repeats count beyond the baseline's.


def _leads(results: Results, group: str) -> Iterator[str]:
    runs, evidence = results.groups[group], evidence_of(results, group)
    means = {run: select(results.scores, run)["CIDEr"].mean() for run in runs}
    best = max(runs, key=means.__getitem__)
    yield f"{results.label(best)} has the highest {results.split.lower()} CIDEr, {means[best]:.3f}."
    tests = {run: each for run in runs if (each := evidence.get((run, "CIDEr"))) is not None and pd.notna(each["p"])}
    for run, test in tests.items():
        way = "leads" if test["lead"] > 0 else "trails"
        gap = f"{abs(test['lead']):.3f} ± {test['lead_margin']:.3f}"
        baseline = results.label(test["against"]).removeprefix(f"{results.labels(run)[0]}, ")
        sentence = f"{results.label(run)} {way} {baseline} by {gap}"
        if test["paired_seeds"] < LEAST_SEEDS:
            yield f"{sentence} (images only)."
        else:
            verdict = "passes" if test["passes"] else "does not pass"
            yield f"{sentence}, which {verdict} the test (p {p_text(test['corrected'])})."
    if any(test["paired_seeds"] < LEAST_SEEDS for test in tests.values()):
        yield f"With fewer than {LEAST_SEEDS} seeds, a difference cannot be told from the chance in training."


def _efforts(results: Results) -> Iterator[str]:
    first, *others = results.trained("control")
    needed = effort(results, first)
    for run in others:
        if (spent := effort(results, run)).empty:
            yield f"{results.label(run)} never reaches the best validation score of {results.label(first)}."
            continue
        share = spent.mean() / needed.loc[spent.index].mean()
        yield (
            f"{results.label(run)} reaches the best validation score of {results.label(first)} in {len(spent)} of "
            f"{len(needed)} seeds, with {share['images']:.2f} times its images, {share['updates']:.2f} times its "
            f"updates and {share['seconds']:.2f} times its minutes."
        )


def _reproduction(results: Results, group: str) -> Iterator[str]:
    judged = list(verdicts(results, group).values())
    if judged and results.scale == "sample":
        yield f"This data is too small to reproduce the numbers of {DOCUMENTS[group].source}"
    elif tried := judged.count("reproduced") + judged.count("not reproduced"):
        yield f"Of the {tried} published rows that can be judged, {judged.count('reproduced')} are reproduced."


def _hacking(results: Results, measured: pd.DataFrame) -> list[str]:
    found = []
    baselines = {
        run: each["against"] for group in results.groups for (run, _), each in evidence_of(results, group).items()
    }
    for run, baseline in baselines.items():
        means = select(measured, run).mean(numeric_only=True)
        if means["bad_endings"] >= BAD_ENDINGS:
            found.append(f"{results.label(run)} ends {means['bad_endings']:.1%} of its captions on a function word.")
        if (
            pd.notna(baseline)
            and means["repeats"] - (before := select(measured, baseline)["repeats"].mean()) > MORE_REPEATS
        ):
            found.append(f"{results.label(run)} repeats a phrase in {means['repeats']:.0%}, up from {before:.0%}.")
    if measured["bad_endings"].notna().all() and not found:
        return [f"Every row ends fewer than {BAD_ENDINGS:.0%} of its captions on a function word."]
    return found


def findings(results: Results) -> dict[str, list[str]]:
    """By heading."""
    found = {}
    for group in results.groups:
        efforts = _efforts(results) if group == "control" else ()
        sentences = [*_leads(results, group), *efforts, *_reproduction(results, group)]
        found[GROUP_TITLES[group]] = [f"{sentence.rstrip('.')}." for sentence in sentences]
    if results.sweeps:
        best = {run: best_points(results.sweep(run))["reward"] for run in results.sweeps}
        found["Sweeps, on validation"] = [
            f"{results.label(run)} does best with {scores.idxmax()} ({scores.max():.3f}), and worst with "
            f"{scores.idxmin()} ({scores.min():.3f})."
            for run, scores in best.items()
        ]
    if results.behaviour is not None and (signs := _hacking(results, results.behaviour)):
        found["Reward hacking"] = signs
    return found
