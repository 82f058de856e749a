"""A results folder: the small files from which every table and figure is drawn."""

from pathlib import Path

import pandas as pd

from captionrl.errors import UserError
from captionrl.files import check_format, read_json

FORMAT = 1
RUN_KEYS = ["model", "method", "seed"]
SCORE_KEYS = ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr"]
SPICE_KEYS = ["SPICE_approx", "SPICE"]


def metric_label(key: str) -> str:
    return key.replace("reward", "Reward").replace("Bleu_", "BLEU-").replace("ROUGE_", "ROUGE-")


def _read_csv(path: Path) -> pd.DataFrame:
    try:
        return pd.read_csv(path, dtype={"model": str, "method": str}, keep_default_na=False, na_values=[""])
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read: {error}") from error


class Results:
    def __init__(self, folder: Path) -> None:
        if not (folder / "summary.json").exists():
            raise UserError(f"{folder} has no results yet. Run the workflow, or name a preset with --configfile.")
        self.folder = folder
        summary = read_json(folder / "summary.json")
        check_format(folder / "summary.json", summary.get("format"), FORMAT)
        self.title: str = summary["title"]
        self.note: str = summary["note"]
        self.models: dict[str, str] = summary["models"]  # Labels by name, like `methods`.
        self.methods: dict[str, str] = summary["methods"]
        self.groups: dict[str, list[str]] = summary["groups"]  # Each table's runs, as model/method.
        self.objectives: dict[str, str] = summary["objectives"]  # By model/method, like `rewards`.
        self.rewards: dict[str, str] = summary["rewards"]
        self.examples: list[int | str] = summary["examples"]
        self.scores = _read_csv(folder / "scores.csv").merge(_read_csv(folder / "spice.csv"), on=RUN_KEYS, how="left")
        self.scores = self.scores.dropna(axis="columns", how="all")  # Metrics that the language does not have.
        self.curves = _read_csv(folder / "curves.csv")
        self.variance = _read_csv(folder / "variance.csv") if (folder / "variance.csv").exists() else None

    def label(self, run: str) -> str:
        model, method = run.split("/")
        return f"{self.models[model]}, {self.methods[method]}"

    def by_model(self, group: str) -> dict[str, list[str]]:
        """The group's runs, for each of its models."""
        runs = self.groups[group]
        return {
            model: [run for run in runs if run.startswith(f"{model}/")] for model in (run.split("/")[0] for run in runs)
        }

    def captions(self, run: str) -> dict[int | str, str]:
        """The test captions of the run's first seed."""
        name = Path(select(self.scores, run)["captions"].iloc[0]).name
        return {entry["image_id"]: entry["caption"] for entry in read_json(self.folder / "captions" / name)}


def select(table: pd.DataFrame, run: str) -> pd.DataFrame:
    return table[table["model"] + "/" + table["method"] == run]
