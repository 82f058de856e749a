"""Writes a finished run as a folder that captions photos anywhere."""

import filecmp
import shutil
from pathlib import Path

from captionrl.config import exported
from captionrl.config.exported import Exported
from captionrl.config.settings import Language
from captionrl.files import read_json, replacing, tensor_header, write_json
from captionrl.planning.plan import Plan, Row
from captionrl.reporting.results import metric_label
from captionrl.reporting.tables import Table, markdown_text


def model_card(model: Exported, row: Row, data: str) -> str:
    scores = read_json(row.scores)
    table = Table(f"Test scores. {data}", list(map(metric_label, scores)), [[f"{v:.3f}" for v in scores.values()]], 0)
    encoder = f"{model.encoder.weights} at {model.encoder.size} px" if model.encoder else "imported features"
    facts = (
        f"An image captioner of width {model.width}, with {len(model.words):,} tokens, on {encoder}. "
        f"It is the run {row.run.folder.name}, decoded with beam {model.beam}."
    )
    use = "```sh\ncaptionrl caption THIS_FOLDER photo.jpg\n```" if model.encoder else "It cannot read photos."
    limits = (
        "It knows only what its training captions say, repeats their biases, and states wrong things as fluently as "
        "right ones. The encoder's weights keep their own licence."
    )
    parts = [f"# {markdown_text(model.label)}", markdown_text(facts), use, table.markdown().strip(), limits]
    return "\n\n".join(parts) + "\n"


def export_model(plan: Plan, row: Row, language: Language, data: str, folder: Path) -> None:
    run, encoder = row.run, plan.encoders.get(row.run.features.parent.name)
    copies = {exported.DECODER: run.folder / "model.safetensors"}
    copies |= {exported.ENCODER: plan.weights(encoder)} if encoder else {}
    blueprint = tensor_header(copies[exported.DECODER])
    model = Exported(
        format=exported.FORMAT,
        label=f"{run.model.label or row.model}, {run.method.label or row.method}",
        beam=plan.settings.test_beam or run.model.beam,
        language=language,
        precision=run.precision,
        encoder=encoder,
        preprocessing=tensor_header(copies[exported.ENCODER]) if encoder else None,
        **{key: blueprint[key] for key in ("decoder", "width", "normalize", "channels", "max_length", "words")},
    )
    for name, source in copies.items():
        if not ((folder / name).exists() and filecmp.cmp(source, folder / name)):
            with replacing(folder / name) as scratch:
                shutil.copy2(source, scratch)
    (folder / exported.CARD).write_text(model_card(model, row, data), encoding="utf-8")
    write_json(folder / exported.DESCRIPTION, model.model_dump(mode="json"), indent=1)
