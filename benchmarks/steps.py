"""Training steps and beam search against ImageCaptioning.pytorch. Rates are images a second."""

from functools import partial

from benchmarks import peer
from benchmarks.harness import Case, Context, Sides
from benchmarks.models import (
    LENGTH,
    hardware_of,
    method_of,
    pretrained_model,
    pretrained_weights,
    stand_in_features,
    training_step,
)
from captionrl.decoding.beam import beam_search
from captionrl.features.reader import on_device

SHAPES = {"fc": ("fc", None), "att2in2_49": ("att2in2", 49), "att2in2_196": ("att2in2", 196)}
# The least ratio: at each side's default precision on a CPU with bf16, with both in fp32, and on a GPU.
TARGETS = {
    "scst_fc": (10, 4, 10),
    "scst": (8, 3, 10),
    "xe": (6, 2.5, 4),
    "xe_sampling": (4, 5 / 3, 8 / 3),
    "beam": (6, 3, 10),
}
BEAM = 5


def step_sides(work: str, decoder: str, regions: int | None, images: int, precision: str, context: Context) -> Sides:
    sampling = 0.25 * (work == "xe_sampling")
    method = method_of("scst") if work == "scst" else method_of("xe", sampling_max=sampling)
    if decoder == "transformer":  # As the peer's own configuration has it.
        method = method.model_copy(update={"dropout": 0.1})
    weights = pretrained_weights(context, decoder)
    return Sides(
        training_step(context, decoder, regions, images, method, precision),
        peer.in_peer(context, peer.training_step, decoder, weights, regions, images, work == "scst", sampling),
        images,
        hardware_of(context, precision).dtype,
    )


def beam_sides(_: str, decoder: str, regions: int | None, images: int, precision: str, context: Context) -> Sides:
    hardware, features = hardware_of(context, precision), stand_in_features(images, regions)
    model = pretrained_model(context, decoder).to(hardware.device, hardware.dtype)
    return Sides(
        lambda: beam_search(model, on_device(features, hardware), BEAM, LENGTH)[0].tolist(),
        peer.in_peer(context, peer.beam_search, decoder, pretrained_weights(context, decoder), regions, images, BEAM),
        images,
        hardware.dtype,
    )


def ppo_sides(decoder: str, regions: int | None, context: Context) -> Sides:
    """The other side is our own SCST step. Each has the settings of config.yaml."""
    ppo = method_of("ppo", updates=4, dropout=0, clip=None, average="captions")
    ours, scst = (training_step(context, decoder, regions, 64, method) for method in (ppo, method_of("scst")))
    return Sides(ours, scst, 64, hardware_of(context).dtype)


def cases(context: Context) -> list[Case]:
    found = []
    for work in ("scst", "xe", "xe_sampling", "beam"):
        for shape, model in SHAPES.items():
            targets = TARGETS.get(f"{work}_{shape}", TARGETS[work])
            sides = partial(beam_sides if work == "beam" else step_sides, work, *model)
            found += context.at_both_precisions(f"{work}_{shape}", targets, partial(sides, 64))
            if work in ("scst", "xe") and shape != "att2in2_196":
                found += [Case(f"{work}_{shape}_batch{size}", None, partial(sides, size, "auto")) for size in (10, 256)]
    # The peer's Transformer keeps every prefix's activations, so it gets its own batch of 10.
    for name, decoder, images in (("updown_49", "updown", 64), ("transformer_49_batch10", "transformer", 10)):
        found.append(Case(f"scst_{name}", 6, partial(step_sides, "scst", decoder, 49, images, "auto")))
    return found + [Case(f"ppo_4_{shape}", 1 / 3, partial(ppo_sides, *model)) for shape, model in SHAPES.items()]
