"""A results folder: the small files from which every table and figure is drawn."""

from pathlib import Path
from typing import Any

import pandas as pd

from captionrl.errors import UserError
from captionrl.files import check_format, read_json, replacing

FORMAT = 2
RUN_KEYS = ["model", "method", "seed"]
SCORE_KEYS = ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr"]
SPICE_KEYS = ["SPICE_approx", "SPICE"]
REFERENCES = "references/first"  # The row of behaviour.csv that describes people's captions.
GROUP_TITLES = {
    "scst_ppo": "The SCST-PPO paper",
    "policy_gradient": "The policy-gradient slides",
    "control": "The matched control",
    "runs": "Runs",
}


def metric_label(key: str) -> str:
    return key.replace("reward", "Reward").replace("Bleu_", "BLEU-").replace("ROUGE_", "ROUGE-")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as scratch:
        table.to_csv(scratch, index=False, float_format="%.7g", lineterminator="\n")


def _read_csv(path: Path) -> pd.DataFrame:
    try:
        return pd.read_csv(path, dtype={"model": str, "method": str}, keep_default_na=False, na_values=[""])
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read: {error}") from error


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """It had no intervals, sweeps or measures of behaviour."""
    rows = {}
    for run, objective in old["objectives"].items():
        model, method = run.split("/")
        labels, look = [old["models"][model], old["methods"][method]], list(old["methods"]).index(method)
        rows[run] = {"labels": labels, "objective": objective, "reward": old["rewards"][run], "look": look}
    examples = {group: {"sample": old["examples"]} for group in old["groups"]}
    return old | {"rows": rows, "examples": examples, "split": "test", "sweeps": {}, "scale": None, "server_scores": {}}


class Results:
    def __init__(self, folder: Path) -> None:
        if not (path := folder / "summary.json").exists():
            raise UserError(f"{folder} has no results yet. Run the workflow, or name a preset with --configfile.")
        self.folder, summary = folder, read_json(path)
        if summary.get("format") == 1:
            summary = _from_version_1(summary)
        else:
            check_format(path, summary.get("format"), FORMAT)
        self.title: str = summary["title"]
        self.note: str = summary["note"]
        self.split = "Validation" if summary["split"] == "val" else "Test"
        self.scale: str | None = summary["scale"]  # karpathy or slides at full size, sample, or None if not COCO.
        self.groups: dict[str, list[str]] = summary["groups"]  # Each table's rows, as model/method.
        self.rows: dict[str, dict[str, Any]] = summary["rows"]  # Labels, objective, reward, look and features.
        self.sweeps: dict[str, str | None] = summary["sweeps"]  # With the setting that was chosen.
        self.examples: dict[str, dict[str, list[int | str]]] = summary["examples"]  # Images, by table and kind.
        self.server_scores: dict[str, dict[str, float]] = summary["server_scores"]
        self.scores = _read_csv(folder / "scores.csv").merge(_read_csv(folder / "spice.csv"), on=RUN_KEYS, how="left")
        self.curves = _read_csv(folder / "curves.csv")
        self.records: dict[str, Any] = read_json(folder / "runs.json")
        self.variance, self.evidence, self.behaviour = (
            _read_csv(file) if (file := folder / f"{name}.csv").exists() else None
            for name in ("variance", "evidence", "behaviour")
        )

    @property
    def data(self) -> str:
        return f"{self.title}: {self.note}"

    def labels(self, run: str) -> list[str]:
        """Of the model and the method."""
        return self.rows[run]["labels"]

    def label(self, run: str) -> str:
        return ", ".join(self.labels(run))

    def listed(self) -> list[str]:
        """The rows of all tables, each once."""
        return list(dict.fromkeys(run for runs in self.groups.values() for run in runs))

    def trained(self, group: str | None = None) -> list[str]:
        """The rows of a group or of all, without ensembles and other systems."""
        return [run for run in (self.groups[group] if group else self.listed()) if self.rows[run]["objective"]]

    def sweep(self, run: str) -> pd.DataFrame:
        """The validations of all its settings."""
        return select(_read_csv(self.folder / "sweeps.csv"), run)

    def record(self, run: str) -> dict[str, Any]:
        """Of the run's first seed."""
        return self.records[f"{run.replace('/', '-')}-seed{select(self.scores, run)['seed'].iloc[0]}"]

    def captions(self, run: str) -> dict[int | str, str]:
        """The test captions of the run's first seed."""
        name = Path(select(self.scores, run)["captions"].iloc[0]).name
        return {entry["image_id"]: entry["caption"] for entry in read_json(self.folder / "captions" / name)}


def after_start(points: pd.DataFrame) -> pd.DataFrame:
    """Without the starting model's validation, which a run never keeps as its best."""
    return points[points["step"] > 0]


def select(table: pd.DataFrame, run: str) -> pd.DataFrame:
    model, method = run.split("/")
    return table[(table["model"] == model) & (table["method"] == method)]
