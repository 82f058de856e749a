"""Writes a finished row as a folder that captions photos anywhere."""

import filecmp
from pathlib import Path

from captionrl.config import exported
from captionrl.config.exported import Exported
from captionrl.config.jobs import Run
from captionrl.config.settings import Language
from captionrl.files import copy, read_json, tensor_header, write_json
from captionrl.planning.plan import Plan, Row
from captionrl.reporting.describe import features_text
from captionrl.reporting.results import metric_label
from captionrl.reporting.table import Table, markdown_text

LIMITS = (
    "It knows only what its training captions say, repeats their biases, and states wrong things as fluently as "
    "right ones. The encoder's weights keep their own licence."
)


def _export_run(plan: Plan, row: Row, language: Language, run: Run, folder: Path) -> Exported:
    encoder = plan.encoders.get(run.features.parent.name)
    copies = {exported.DECODER: run.folder / "model.safetensors"}
    copies |= {exported.ENCODER: plan.weights(encoder)} if encoder else {}
    blueprint = tensor_header(copies[exported.DECODER])
    model = Exported(
        format=exported.FORMAT,
        label=", ".join(row.labels),
        beam=row.system.beam,
        decoding=row.system.decoding,
        language=language,
        precision=run.precision,
        encoder=encoder,
        preprocessing=tensor_header(copies[exported.ENCODER]) if encoder else None,
        **{key: value for key, value in blueprint.items() if key in exported.SHAPE},
    )
    for name, source in copies.items():
        if not ((folder / name).exists() and filecmp.cmp(source, folder / name)):
            copy(source, folder / name)
    write_json(folder / exported.DESCRIPTION, model.model_dump(mode="json"), indent=1)
    return model


def export_model(plan: Plan, row: Row, language: Language, folder: Path) -> list[Exported]:
    """An ensemble's members go into folders of their own."""
    if len(runs := row.system.runs) == 1:
        (folder / exported.MEMBERS).unlink(missing_ok=True)
    else:
        write_json(folder / exported.MEMBERS, {"format": exported.FORMAT, "members": len(runs)})
    places = zip(runs, exported.member_folders(folder), strict=True)
    return [_export_run(plan, row, language, run, place) for run, place in places]


def model_card(models: list[Exported], row: Row, data: str) -> str:
    scores, facts = read_json(row.scores), []
    table = Table(data, list(map(metric_label, scores)), [[f"{value:.3f}" for value in scores.values()]], 0)
    for model, run in zip(models, row.system.runs, strict=True):
        facts.append(
            f"An image captioner of width {model.width}, with {len(model.words):,} tokens, on "
            f"{features_text(model.encoder)}. It is the run {run.folder.name}, decoded with beam {model.beam}."
        )
    use = "```sh\ncaptionrl caption THIS_FOLDER photo.jpg\n```" if models[0].encoder else "It cannot read photos."
    parts = [f"# {markdown_text(models[0].label)}", *map(markdown_text, facts), use, table.markdown().strip(), LIMITS]
    return "\n\n".join(parts) + "\n"
