"""Our scores beside the two documents' own."""

from collections.abc import Mapping
from dataclasses import dataclass

from captionrl.reporting.results import Results, metric_label, select
from captionrl.reporting.table import Cell, Table
from captionrl.reporting.tables import PAPER_COLUMNS, SLIDES_COLUMNS

# CIDEr's is about the 95% interval over 5,000 test images. The other metrics vary less.
CIDER_TOLERANCE, TOLERANCE = 0.02, 0.01


@dataclass(frozen=True)
class Document:
    source: str
    setting: str
    keys: list[str]
    scores: dict[str, list[float]]  # As published, in the order of `keys`.


DOCUMENTS = {
    "scst_ppo": Document(
        "Kuang and Lu's Table 1",
        "113,287 training images, ResNet-101 with Caffe's weights on the unresized image, width 512, one seed, and a "
        "test set that is not named (assumed: Karpathy's 5,000 images)",
        PAPER_COLUMNS,
        {
            "fc/xe": [0.976, 0.251, 0.429, 0.534],
            "fc/scst": [1.039, 0.256, 0.435, 0.548],
            "fc/ppo4": [1.041, 0.255, 0.441, 0.547],
            "fc/ppo8": [1.023, 0.252, 0.438, 0.546],
            "att2in2/xe": [1.043, 0.260, 0.442, 0.546],
            "att2in2/scst": [1.095, 0.263, 0.457, 0.558],
            "att2in2/ppo4": [1.112, 0.266, 0.462, 0.558],
            "att2in2/ppo8": [1.111, 0.264, 0.462, 0.557],
        },
    ),
    "policy_gradient": Document(
        "the slides' table, from Liu et al.",
        "120,553 training images, Inception-v3, width 512, the Java SPICE as a reward, and the COCO test server's "
        "hidden references",
        SLIDES_COLUMNS[:7],
        {
            "show_tell/xe": [0.947, 0.251, 0.531, 0.724, 0.552, 0.405, 0.294],
            "show_tell/mixer_bcmr": [0.924, 0.245, 0.532, 0.729, 0.559, 0.415, 0.306],
            "show_tell/mixer_bcmr_a": [0.991, 0.258, 0.545, 0.747, 0.579, 0.431, 0.317],
            "show_tell/pg_bleu4": [0.966, 0.249, 0.550, 0.737, 0.587, 0.455, 0.346],
            "show_tell/pg_cider": [0.995, 0.249, 0.548, 0.737, 0.581, 0.442, 0.333],
            "show_tell/pg_bcmr": [1.013, 0.257, 0.550, 0.754, 0.591, 0.445, 0.332],
            "show_tell/pg_spider": [1.000, 0.251, 0.544, 0.743, 0.578, 0.433, 0.322],
        },
    ),
}


def _ours(results: Results, group: str, run: str) -> tuple[Mapping[str, float], bool]:
    """The row's scores, and whether they are from the published table's own test."""
    if group == "policy_gradient" and run in results.server_scores and results.scale != "sample":
        return results.server_scores[run], True
    means = select(results.scores, run).mean(numeric_only=True)
    return {str(key): mean for key, mean in means.items()}, group == "scst_ppo" and results.scale == "karpathy"


def verdicts(results: Results, group: str) -> dict[str, str]:
    """For each row that the document has too. Empty where there is no such table."""
    if group not in DOCUMENTS or results.scale is None:
        return {}
    document, found = DOCUMENTS[group], {}
    for run in (run for run in results.groups[group] if run in document.scores):
        ours, same_test = _ours(results, group, run)
        gaps = {
            key: ours[key] - theirs
            for key, theirs in zip(document.keys, document.scores[run], strict=True)
            if key in ours
        }
        if results.scale == "sample":
            found[run] = "not judged"
        elif not same_test:
            found[run] = "other test"
        elif any(round(abs(gap), 6) > (CIDER_TOLERANCE if key == "CIDEr" else TOLERANCE) for key, gap in gaps.items()):
            found[run] = "not reproduced"
        else:
            found[run] = "reproduced" if len(gaps) == len(document.keys) else "incomplete"
    return found


def published_table(results: Results, group: str) -> Table | None:
    if not (judged := verdicts(results, group)):
        return None
    document, rows = DOCUMENTS[group], []
    for run, verdict in judged.items():
        ours, _ = _ours(results, group, run)
        pairs = zip(document.keys, document.scores[run], strict=True)
        cells = [
            Cell(f"{ours[key]:.3f}" if key in ours else "", f"({theirs:.3f})".replace("(0", "("))
            for key, theirs in pairs
        ]
        model, method = results.labels(run)
        rows.append([Cell(model), Cell(method), Cell(verdict), *cells])
    shapes = (
        f"{results.rows[run]['features']} and width {results.record(run)['settings']['model']['width']}"
        for run in judged
    )
    caption = (
        f"Our test scores, with the published ones of {document.source} in brackets. Published: {document.setting}. "
        f"Ours: {'; '.join(dict.fromkeys(shapes))}. {results.data} "
    )
    if results.scale == "sample":
        caption += "This is no reproduction of the published numbers."
    else:
        caption += f"Reproduced means within {CIDER_TOLERANCE} in CIDEr and {TOLERANCE} in every other metric."
        caption += " Judged rows show the test server's scores that you gave." * (group == "policy_gradient")
    return Table(caption, ["Model", "Method", "Verdict", *map(metric_label, document.keys)], rows, 3)
