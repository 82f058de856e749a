"""The GPU's way of computing. Its logic is tested on the CPU, and the tests marked `gpu` run it for real."""

import copy

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from captionrl.config.decoders import DECODERS
from captionrl.config.methods import OBJECTIVES
from captionrl.decoding import replay
from captionrl.decoding.beam import beam_search
from captionrl.hardware import Hardware
from captionrl.kernels.cpu import plain_torch
from tests import tiny

CUDA = torch.device("cuda")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def trained(decoder, objective, hardware=None, dropout=0.5):
    """The weights and captions after batches of two sizes."""
    model, features = tiny.model_and_features(decoder)
    learner = tiny.learner(model, objective, hardware=hardware, optimizer="sgd", dropout=dropout)
    features = features.to(learner.hardware.device, learner.hardware.dtype)
    for step, images in enumerate([3, 3, 2, 3]):
        learner.step(features.roll(step, 0)[:images], np.arange(images), step, epoch=11)
        captions = beam_search(model, features.roll(step, 0), 2, 5)
    return [*model.parameters(), *captions]


@pytest.mark.parametrize(
    ("decoder", "objective"),
    [
        *(("att2in2", objective) for objective in OBJECTIVES),
        ("fc", "scst"),
        ("updown", "scst"),
        ("transformer", "scst"),
    ],
)
def test_recorded_decoding_trains_as_the_cpus_loops_do(decoder, objective, monkeypatch):
    """Like a CUDA graph, a trace fixes the control flow and the tensors, and refuses to read a value."""
    expected, recordings = trained(decoder, objective), []

    def trace(call):
        call()
        recordings.append(make_fx(call)())
        return recordings[-1]

    monkeypatch.setattr(replay, "records", lambda tensor: True)
    monkeypatch.setattr(replay, "record", trace)
    with plain_torch():
        torch.testing.assert_close(trained(decoder, objective), expected, atol=1e-4, rtol=1e-4)
    assert len(recordings) == 3  # Two sizes of batch, and the beam search.


@pytest.mark.parametrize("decoder", DECODERS)
def test_decoding_never_waits_for_the_device(decoder):
    """Tensors on the meta device have no values, so whatever would wait for one raises."""
    model, features = tiny.model_and_features(decoder)
    batch = tiny.batch_of(tiny.learner(copy.deepcopy(model), "scst", dropout=0), features)
    batch.model, batch.features = model.to("meta"), features.to("meta")
    batch.images, batch.captions = batch.images.to("meta"), batch.captions.to("meta")
    batch.uniform = lambda purpose: torch.empty(15, 5, device="meta")
    assert batch.sample().shape == batch.sample(counts=batch.captions).shape == (15, 5)
    assert beam_search(model, batch.features, 3, 5)[0].shape == (3, 5)


@pytest.mark.parametrize("decoder", [name for name, kind in DECODERS.items() if kind.spatial])
def test_padded_regions_change_nothing(decoder):
    model, features = tiny.model_and_features(decoder)
    counts, tokens = [2, 5, 3], torch.tensor([[2, 5, 3, 0, 0]] * 15)
    plain = [tiny.PlainDecoder(model, features[n, :count]).log_prob(tokens[0]) for n, count in enumerate(counts)]
    expected = tiny.gradient(model, 5 * sum(plain))
    searched = torch.cat([beam_search(model, features[None, n, :count], 2, 5)[1] for n, count in enumerate(counts)])
    model.padded, padded = True, features * (torch.arange(5) < torch.tensor(counts)[:, None])[:, :, None]
    for path in (torch.enable_grad, plain_torch):
        with path():
            log_probs = tiny.batch_of(tiny.learner(model, "xe", dropout=0), padded).score(tokens).log_probs.sum(1)
            torch.testing.assert_close(log_probs[::5], torch.stack(plain), atol=1e-4, rtol=0)
            torch.testing.assert_close(tiny.gradient(model, log_probs.sum()), expected, atol=1e-3, rtol=1e-4)
            torch.testing.assert_close(beam_search(model, padded, 2, 5)[1], searched, atol=1e-4, rtol=0)


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("decoder", DECODERS)
def test_cuda_graphs_change_no_result(decoder, objective, dtype, monkeypatch):
    recorded = trained(decoder, objective, Hardware(CUDA, dtype))
    monkeypatch.setenv("CAPTIONRL_CUDA_GRAPHS", "0")
    torch.testing.assert_close(recorded, trained(decoder, objective, Hardware(CUDA, dtype)))


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("decoder", DECODERS)
def test_the_gpu_scores_and_searches_as_the_cpu_does(decoder):
    results, tokens = [], torch.tensor([[2, 5, 3, 0, 0], [4, 0, 0, 0, 0], [3, 3, 7, 2, 8]] * 5)
    for device in (tiny.CPU, CUDA):
        model, features = tiny.model_and_features(decoder)
        learner = tiny.learner(model, "xe", hardware=Hardware(device, torch.float32), dropout=0)
        log_probs = tiny.batch_of(learner, features.to(device)).score(tokens.to(device)).log_probs
        results.append(
            [log_probs, tiny.gradient(model, log_probs.sum()), *beam_search(model, features.to(device), 3, 5)]
        )
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3, check_device=False)
