"""Drives the user's checkout of ruotianluo/ImageCaptioning.pytorch.

It runs in a process of its own, with its own defaults: our allocator settings do not reach it, nor its globals us.
"""

import os
import pickle
import sys
from argparse import Namespace
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import count, pairwise
from multiprocessing import get_context

import numpy as np
import torch
import torchvision
from PIL import Image

from benchmarks.coco import training_set
from benchmarks.harness import Context, Work
from benchmarks.models import CHANNELS, LENGTH, STILL, VOCABULARY, WIDTH, image_rows, pinned, stand_in_features
from benchmarks.peer_weights import load_ours
from captionrl.data.references import References
from captionrl.data.vocabulary import UNK

SAMPLES = 5
_current: list[Work] = []  # In the peer's process: the work that is being timed.


@cache
def _process(context: Context) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), _enter, (context, torch.get_num_threads()))


def _enter(context: Context, threads: int) -> None:
    torch.set_num_threads(threads)
    sys.dont_write_bytecode = True
    sys.path[:0] = [str(context.peer), str(context.peer / "cider")]
    sys.stdout = None  # It prints at every step.
    os.chdir(context.scratch)


def _prepare(build, *arguments) -> None:
    _current[:] = [build(*arguments)]


def _call():
    result = _current[0]()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return result


def in_peer(context: Context, build, *arguments) -> Work | None:
    """`build(context, *arguments)` makes the work in the peer's process. The returned call runs it there."""
    if context.peer is None:
        return None
    _process(context).submit(_prepare, build, context, *arguments).result()
    return lambda: _process(context).submit(_call).result()


def peer_options(decoder: str, vocabulary: int = VOCABULARY, **changes) -> Namespace:
    from captioning.utils import opts

    sys.argv = ["train.py"]
    options = opts.parse_opt()
    vars(options).update(
        caption_model={"fc": "newfc"}.get(decoder, decoder),
        vocab={str(number): f"w{number}" for number in range(1, vocabulary)},
        vocab_size=vocabulary - 1,
        seq_length=LENGTH,
        max_length=LENGTH,
        train_sample_n=SAMPLES,
        learning_rate=STILL,
    )
    assert (options.rnn_size, options.att_feat_size) == (WIDTH, CHANNELS)
    vars(options).update(changes)
    return options


def _model(context: Context, decoder: str, weights: dict[str, torch.Tensor]):
    from captioning import models

    sizes = {"N_enc": 6, "N_dec": 6, "d_model": WIDTH, "d_ff": 4 * WIDTH} if decoder == "transformer" else {}
    load_ours(model := models.setup(peer_options(decoder, **sizes)), decoder, weights)
    return model.to(context.device)


def _features(images: int, regions: int | None) -> tuple[torch.Tensor, torch.Tensor]:
    features = stand_in_features(images, regions).float()
    return (pinned(features.mean(1)), pinned(features)) if regions else (pinned(features), torch.zeros(images, 0, 0))


def start_reward(references: References, vocabulary: int) -> None:
    """Gives its CIDEr the document frequencies. Only the first call counts."""
    from captioning.utils import rewards

    if rewards.CiderD_scorer:
        return
    frequencies = defaultdict(float)
    words = [str(token) for token in np.where(references.tokens < vocabulary, references.tokens, UNK).tolist()]
    captions = [[*words[start:end], "0"] for start, end in pairwise(references.caption_starts)]
    for first, last in pairwise(references.image_starts):
        for gram in {
            tuple(each[i : i + n])
            for each in captions[first:last]
            for n in (1, 2, 3, 4)
            for i in range(len(each) - n + 1)
        }:
            frequencies[gram] += 1
    os.makedirs("data", exist_ok=True)  # noqa: PTH103
    with open("data/train.p", "wb") as file:  # noqa: PTH123
        pickle.dump({"document_frequency": frequencies, "ref_len": references.images}, file)
    rewards.init_scorer("train")


def picked(references: References, rows: np.ndarray, vocabulary: int) -> np.ndarray:
    return references.pick(rows, SAMPLES, np.zeros(len(rows)), vocabulary, LENGTH).reshape(len(rows), SAMPLES, LENGTH)


def update(wrapper, optimizer, features, captions: np.ndarray, loss: str, autocast: bool = False) -> float:
    """The body of its training loop, without its data loader. `loss` is xe, scst or structure."""
    device = next(wrapper.parameters()).device
    labels = torch.from_numpy(np.pad(captions, ((0, 0), (0, 0), (1, 1))))
    masks = (torch.arange(LENGTH + 2) < (labels > 0).sum(2, keepdim=True) + 2).float()
    tensors = [tensor.to(device) for tensor in (*features, labels, masks)]
    flags = (loss == "scst", loss == "structure", False)
    optimizer.zero_grad()
    with torch.autocast(device.type, torch.bfloat16, enabled=autocast):
        total = wrapper(*tensors, None, list(captions), torch.arange(len(captions)), *flags)["loss"].mean()
    total.backward()
    torch.nn.utils.clip_grad_value_(wrapper.parameters(), wrapper.opt.grad_clip_value)
    optimizer.step()
    return total.item()


def training_step(
    context: Context, decoder: str, weights, regions: int | None, images: int, scst: bool, sampling: float
) -> Work:
    from captioning.modules.loss_wrapper import LossWrapper
    from captioning.utils.misc import build_optimizer

    model, options = _model(context, decoder, weights), peer_options(decoder)
    model.ss_prob = sampling
    wrapper, optimizer = LossWrapper(model, options).train(), build_optimizer(model.parameters(), options)
    features, steps = _features(images, regions), count()
    if scst:
        start_reward(training_set()[1], VOCABULARY)

    def step() -> float:
        captions = picked(training_set()[1], image_rows(images, next(steps)), VOCABULARY)
        return update(wrapper, optimizer, features, captions, "scst" if scst else "xe")

    return step


def beam_search(context: Context, decoder: str, weights, regions: int | None, images: int, width: int) -> Work:
    model, features = _model(context, decoder, weights).eval(), _features(images, regions)
    model.unk_idx = UNK

    @torch.no_grad()
    def search() -> list[list[int]]:
        tensors = [tensor.to(context.device) for tensor in features]
        return model(*tensors, None, opt={"beam_size": width, "sample_n": 1}, mode="sample")[0].tolist()

    return search


def extract_features(context: Context, weights, files: list[str], size: int) -> Work:
    """Its extraction script needs CUDA, so its steps are repeated here around its own network wrapper."""
    from captioning.utils.resnet_utils import myResnet

    network = torchvision.models.resnet50()
    network.load_state_dict(weights, strict=False)
    network = myResnet(network).to(context.device).eval()
    normalize = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])

    @torch.no_grad()
    def extract() -> None:
        for number, file in enumerate(files):
            pixels = np.asarray(Image.open(file).resize((size, size)), dtype=np.float32) / 255
            pooled, regions = network(
                normalize(torch.from_numpy(pixels).permute(2, 0, 1).to(context.device)), size // 32
            )
            np.save(f"pooled-{number}.npy", pooled.cpu().numpy())
            np.savez_compressed(f"regions-{number}.npz", feat=regions.cpu().numpy())

    return extract


def read_features(context: Context, images: int, regions: int) -> Work:
    """From one compressed file per image, as its extraction writes them, on one thread."""
    for number, features in enumerate(stand_in_features(images, regions).float().numpy()):
        np.savez_compressed(f"stored-{number}.npz", feat=features)
    return lambda: len(np.stack([np.load(f"stored-{number}.npz")["feat"] for number in range(images)]))
