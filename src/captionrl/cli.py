"""The `captionrl` command. Each subcommand imports its work when it runs, so that --help is quick."""

import json
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from captionrl.errors import UserError
from captionrl.metrics.catalog import METRIC_OF_KEY, STANDARD_KEYS

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def commands() -> None:
    """Train image captioners with reinforcement learning, and score their captions."""


@app.command()
def score(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS.json", help='A list of {"image_id": ..., "caption": ...}.')
    ],
    references: Annotated[Path, typer.Option(metavar="FILE.json", help="COCO annotations or a Karpathy file.")],
    metrics: Annotated[
        str,
        typer.Option(
            metavar="A,B", show_default=False, help=f"Any of {', '.join(METRIC_OF_KEY)}. Default: all but ROUGE_1..4."
        ),
    ] = ",".join(STANDARD_KEYS),
    as_json: Annotated[bool, typer.Option("--json", help="Print one flat JSON object.")] = False,
    per_image: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Also write each image's scores.")] = None,
    cider_corpus: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.json|coco",
            help="Take CIDEr's n-gram statistics from this references file, or from COCO's training captions, "
            "instead of from the scored images.",
        ),
    ] = None,
) -> None:
    """Score captions as pycocoevalcap does, without Java."""
    from captionrl.evaluation.scoring import score_files, write_per_image

    if per_image and per_image.resolve() in (results.resolve(), references.resolve()):
        raise UserError(f"--per-image would overwrite the input {per_image}.")
    scores = score_files(results, references, _score_keys(metrics), cider_corpus)
    if per_image:
        write_per_image(scores, per_image)
    if as_json:
        print(json.dumps(scores.corpus))
    else:
        print("\n".join(f"{key:<13}{value:.4f}" for key, value in scores.corpus.items()))


def _score_keys(listed: str) -> list[str]:
    """Names are taken in any case, and a metric's name, such as bleu, stands for all its keys."""
    keys = []
    for name in map(str.strip, listed.split(",")):
        keys += [key for key, metric in METRIC_OF_KEY.items() if name.lower() in (key.lower(), metric)] or [name]
    return list(dict.fromkeys(keys))


@app.command()
def inspect(
    captions: Annotated[Path, typer.Argument(metavar="CAPTIONS", help="CSV, TSV, JSON, JSONL or a Flickr list.")],
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="Check that these images can be read.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Report what a run would see of your own data."""
    from captionrl.data.own import inspection

    report = inspection.inspect(captions, images)
    print(json.dumps(report) if as_json else inspection.as_text(report))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    captions: Annotated[Path | None, typer.Option(metavar="FILE", help="Written into its config.yaml.")] = None,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="Written into its config.yaml.")] = None,
) -> None:
    """Write a project that trains on your own data."""
    from captionrl.project import write_project

    write_project(folder, captions, images)
    print(f"Wrote {folder}. Check its config.yaml, then run there: snakemake --cores all")


@app.command()
def caption(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder in results/<name>/models.")],
    photos: Annotated[list[Path], typer.Argument(metavar="IMAGE_OR_FOLDER...")],
    beam: Annotated[int | None, typer.Option(metavar="N", help="Default: the width it was evaluated with.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help='Print a list of {"image": ..., "caption": ...}.')] = False,
    attention: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw where it looked for each word.")] = None,
    fp32: Annotated[bool, typer.Option("--fp32", help="Compute in fp32 even where there is bf16.")] = False,
    others: Annotated[
        list[Path] | None, typer.Option("--with", metavar="MODEL", help="Joins an ensemble. May be repeated.")
    ] = None,
    n_best: Annotated[int | None, typer.Option(metavar="N", help="Print N captions for each photo.")] = None,
    length_penalty: Annotated[float | None, typer.Option(metavar="X", help="Above 0 favours longer captions.")] = None,
    top_k: Annotated[int | None, typer.Option(metavar="K", help="Sample from the K most likely words.")] = None,
    top_p: Annotated[float | None, typer.Option(metavar="P", help="Sample from this share of the probability.")] = None,
    temperature: Annotated[float | None, typer.Option(metavar="T", help="Of the sampling. Default: 1.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Of the sampling. Default: 0.")] = None,
) -> None:
    """Caption photos with a trained model."""
    from captionrl.inference.command import caption_photos

    sampling = {"top_k": top_k, "top_p": top_p, "temperature": temperature, "seed": seed}
    options = {"beam": beam, "n_best": n_best, "length_penalty": length_penalty, **sampling}
    given = {key: value for key, value in options.items() if value is not None}
    if caption_photos([model, *(others or [])], photos, "fp32" if fp32 else None, as_json, attention, **given):
        raise typer.Exit(1)


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
