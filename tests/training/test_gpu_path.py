"""The GPU's way of computing. Its logic is tested on the CPU, and the tests marked `gpu` run it for real."""

import copy
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from captionrl.config.decoders import DECODERS
from captionrl.config.methods import OBJECTIVES
from captionrl.decoding import replay
from captionrl.decoding.beam import beam_search
from captionrl.decoding.policy import _padded_states
from captionrl.hardware import Hardware
from captionrl.kernels import gpu
from captionrl.kernels.cpu import PLAIN, plain_torch
from captionrl.models.dropout import NO_DROPOUT
from captionrl.project import ROOT
from tests import tiny

CUDA = torch.device("cuda")


def trained(decoder, objective, hardware=None, dropout=0.5, **settings):
    """The weights and captions after batches of two sizes."""
    model, features = tiny.model_and_features(decoder)
    learner = tiny.learner(model, objective, hardware=hardware, optimizer="sgd", dropout=dropout, **settings)
    features = features.to(learner.hardware.device, learner.hardware.dtype)
    for step, images in enumerate([3, 3, 2, 3]):
        learner.step(features.roll(step, 0)[:images], np.arange(images), step, epoch=11)
        captions = beam_search(model, features.roll(step, 0), 2, 5)
    return [*model.parameters(), *captions]


def on_fixed_outputs(call):
    outputs = call()
    return lambda: tuple(fixed.detach().copy_(fresh) for fixed, fresh in zip(outputs, call(), strict=True))


@pytest.fixture
def recordings(monkeypatch):
    """Stands in for CUDA graphs. A trace too fixes the control flow and the tensors, and refuses to read a value."""
    made = []

    def record(*calls):
        for call in calls:
            call()
        made.append([make_fx(calls[0])()] if len(calls) == 1 else list(map(on_fixed_outputs, calls)))
        return made[-1]

    monkeypatch.setattr(replay, "records", lambda tensor: PLAIN.get())
    monkeypatch.setattr(replay, "record", record)
    return made


@pytest.mark.parametrize(
    ("decoder", "objective"),
    [
        *(("att2in2", objective) for objective in OBJECTIVES),
        ("fc", "scst"),
        ("updown", "scst"),
        ("transformer", "scst"),
    ],
)
def test_recordings_train_as_the_cpus_loops_do(decoder, objective, recordings):
    expected = trained(decoder, objective)
    with plain_torch():
        torch.testing.assert_close(trained(decoder, objective), expected, atol=1e-4, rtol=1e-4)
    # Sampling and scoring at two sizes of batch, and the beam search. GRPO also scores with its starting model.
    assert len(recordings) == (7 if objective == "grpo" else 5)


@pytest.mark.skipif(torch.cuda.is_available(), reason="Triton compiles here")
@pytest.mark.parametrize("decoder", ["att2in", "transformer"])
def test_interpreted_triton_samples_and_differentiates_as_the_cpus_loops_do(decoder, monkeypatch):
    pytest.importorskip("triton")
    model, features = tiny.model_and_features(decoder, images=2)
    learner = tiny.learner(model, "scst", length=4, samples=2)
    expected = tiny.first_gradient(learner, features)
    monkeypatch.setattr(gpu, "in_triton", lambda tensor: True)
    with plain_torch():
        torch.testing.assert_close(tiny.first_gradient(learner, features), expected, atol=1e-4, rtol=1e-4)
    assert expected.norm() > 0.01


def test_where_triton_cannot_run_it_says_so_once(monkeypatch, capsys):
    def kernel(logits, *_):
        if logits.dtype == torch.bfloat16:
            raise RuntimeError("bf16 requires sm_80")

    monkeypatch.setattr(gpu, "_named", lambda twin: kernel)
    dtypes = [torch.float32, torch.bfloat16] * 2
    assert [gpu._triton_works(torch.device("meta"), dtype) for dtype in dtypes] == [True, False] * 2
    assert capsys.readouterr().err.count("bf16 requires sm_80") == 1


@pytest.mark.slow
@pytest.mark.parametrize("capability", ["80", "90"])
def test_every_triton_kernel_compiles_for_a_gpu(capability, monkeypatch, tmp_path):
    """The interpreter accepts code that the compiler refuses."""
    pytest.importorskip("triton")
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    command = [sys.executable, "-m", "tests.training.compile_triton", capability]
    assert len(set(subprocess.check_output(command, cwd=ROOT).split())) == 9


@pytest.mark.parametrize("device", [tiny.CPU, pytest.param(CUDA, marks=pytest.mark.gpu)])
def test_recordings_keep_micro_batches_and_two_passes_of_one_loss_apart(device, request):
    if device == tiny.CPU:
        request.getfixturevalue("recordings")
    hardware = Hardware(device, torch.float32)
    with plain_torch() if device == tiny.CPU else nullcontext():
        split, whole = (trained("att2in2", "ppo", hardware, kl_weight=0.1, micro_batch=size) for size in (1, None))
        torch.testing.assert_close(split, whole, atol=1e-4, rtol=1e-4)
        model, features = tiny.model_and_features("att2in2")
        batch = tiny.batch_of(tiny.learner(model, "xe", hardware=hardware), features.to(device))
        captions, apart = (batch.sample(), batch.references()), 0
        for tokens in captions:
            apart += tiny.gradient(model, batch.score(tokens).log_probs.sum())
            batch.weights_changed()
        together = tiny.gradient(model, sum(batch.score(tokens).log_probs.sum() for tokens in captions))
    torch.testing.assert_close(together, apart, atol=1e-3, rtol=1e-4)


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
    (hidden,) = _padded_states(model, NO_DROPOUT, batch.embedded, batch.images, batch.sample(), 5)
    assert hidden.shape == (75, 16) and len(tiny.gradient(model, hidden.sum()))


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
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("decoder", DECODERS)
def test_cuda_graphs_change_no_result(decoder, objective, dtype, monkeypatch):
    recorded = trained(decoder, objective, Hardware(CUDA, dtype))
    monkeypatch.setenv("CAPTIONRL_CUDA_GRAPHS", "0")
    torch.testing.assert_close(recorded, trained(decoder, objective, Hardware(CUDA, dtype)))


@pytest.mark.gpu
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


@pytest.mark.gpu
def test_a_recording_outlives_those_that_are_dropped(monkeypatch):
    monkeypatch.setattr(replay, "KEPT", 3)
    model, features = tiny.model_and_features("att2in2", vocabulary=1000, width=512, images=40, sharpness=1)
    model, features = model.to(CUDA), features.to(CUDA)
    found = [beam_search(model, features[:size], 3, 5) for count in range(2, 41) for size in (count, count - 1)]
    monkeypatch.setenv("CAPTIONRL_CUDA_GRAPHS", "0")
    expected = [beam_search(model, features[:size], 3, 5) for count in range(2, 41) for size in (count, count - 1)]
    torch.testing.assert_close(found, expected)
