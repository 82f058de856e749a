"""The fused loops against plain torch in float64, values and gradients."""

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from captionrl.kernels import gpu
from captionrl.kernels.attention import AdditiveAttention, plain_attention
from captionrl.kernels.choice import GREEDY, draw, plain_draw, top_words
from captionrl.kernels.cpu import fused, plain_torch
from captionrl.kernels.dot_attention import attend_once
from captionrl.kernels.linear import Linear, Repeated
from captionrl.kernels.lstm import lstm_cell, plain_lstm_cell
from captionrl.kernels.rows import take_rows
from captionrl.kernels.softmax import word_log_probs

SIZES = st.integers(1, 70)
few = settings(max_examples=12)


@pytest.fixture(
    scope="module",
    params=[
        "numba-float32",
        "numba-bfloat16",
        "interpreted-float32",
        pytest.param("triton-float32", marks=pytest.mark.gpu),
        pytest.param("triton-bfloat16", marks=pytest.mark.gpu),
    ],
)
def dtype(request):
    """Also chooses the loops. Without a GPU, Triton's interpreter runs the twins on the CPU."""
    loops, name = request.param.split("-")
    with pytest.MonkeyPatch.context() as patch, torch.device("cuda" if loops == "triton" else "cpu"):
        if loops == "interpreted":
            pytest.importorskip("triton")
            if torch.cuda.is_available():
                pytest.skip("Triton compiles here")
            patch.setattr(gpu, "in_triton", fused)
        assert gpu.in_triton(torch.ones(1)) == (loops != "numba")
        yield getattr(torch, name)


def assert_same(ours, plain, inputs, dtype):
    """Errors are measured against each tensor's largest value."""
    tolerance = 3e-5 if dtype == torch.float32 else 3e-2
    results = []
    for function, cast in ((ours, lambda x: x.clone()), (plain, lambda x: x.double())):
        leaves = [cast(tensor).requires_grad_() for tensor in inputs]
        outputs = function(*leaves)
        chance = torch.Generator(leaves[0].device).manual_seed(0)
        loss = sum((output * torch.randn(output.shape, generator=chance)).sum() for output in outputs)
        results.append([*outputs, *torch.autograd.grad(loss, leaves)])
    for found, expected in zip(*results, strict=True):
        assert (found - expected).abs().max() <= tolerance * max(expected.abs().max(), 1)


def layer_of(weight, bias):
    layer = Linear(1, 1)
    del layer.weight, layer.bias
    layer.weight, layer.bias = weight, bias
    return layer


@pytest.mark.parametrize("gates", [4, 5])
@few
@given(rows=SIZES, width=SIZES)
@example(rows=3, width=1100)
def test_lstm_cell(dtype, gates, rows, width):
    torch.manual_seed(rows)
    inputs = [(3 * torch.randn(rows, gates * width)).to(dtype), torch.randn(rows, width)]
    assert_same(lstm_cell, plain_lstm_cell, inputs, dtype)


@few
@given(rows=st.integers(1, 12), regions=SIZES, width=SIZES, channels=SIZES)
@example(rows=3, regions=196, width=512, channels=512)
@example(rows=2, regions=49, width=256, channels=2048)
def test_attention_over_two_steps(dtype, rows, regions, width, channels):
    torch.manual_seed(rows)
    images = torch.randint(4, (rows,))  # Image 4 has no rows.
    mask = torch.arange(regions) < torch.randint(1, regions + 1, (5, 1))

    def two_steps(attend, query):
        first, _ = attend(query, images)
        kept = max(1, rows - 1)
        return first, attend(query[:kept] + first[:kept, :1], images[:kept])[0]

    def ours(keys, values, vector, query):
        return two_steps(AdditiveAttention(keys, values, vector, mask), query)

    def plain(keys, values, vector, query):
        return two_steps(lambda *step: plain_attention(keys, values, vector, *step, mask), query)

    shapes = [(5, regions, width), (5, regions, channels), (width,), (rows, width)]
    assert_same(
        ours,
        plain,
        [(torch.randn(shape) / (width**0.5 if len(shape) == 1 else 1)).to(dtype) for shape in shapes],
        dtype,
    )


@few
@given(rows=SIZES, vocabulary=st.integers(2, 700), terms=st.integers(1, 4))
@example(rows=5, vocabulary=9489, terms=2)
def test_word_log_probs(dtype, rows, vocabulary, terms):
    torch.manual_seed(rows)
    words = torch.randint(min(vocabulary, 5), (rows, terms))  # Often repeated within a row.
    inputs = [
        tensor.to(dtype) for tensor in (torch.randn(rows, 8), torch.randn(8, vocabulary) / 2, torch.randn(vocabulary))
    ]

    def plain(hidden, weight, bias):
        logits = hidden @ weight + bias
        entropy = torch.distributions.Categorical(logits=logits).entropy()
        return logits.log_softmax(1).gather(1, words), entropy, logits.logsumexp(1)

    assert_same(
        lambda hidden, weight, bias: word_log_probs(hidden, layer_of(weight, bias), words),
        plain,
        inputs,
        dtype,
    )


@few
@given(rows=st.integers(1, 6), places=SIZES, heads=st.integers(1, 4), size=SIZES)
@example(rows=2, places=196, heads=8, size=64)
def test_dot_attention(dtype, rows, places, heads, size):
    torch.manual_seed(rows)
    queries, table = torch.randn(rows, heads * size).to(dtype), torch.randn(rows, places, 2 * heads * size).to(dtype)
    mask = torch.arange(places) < torch.randint(1, places + 1, (rows, 1))
    for options in ((), (torch.randint(rows, (rows,)), mask)):
        with plain_torch():
            expected = attend_once(queries.double(), table.double(), heads, *options)
        found = [each.double() for each in attend_once(queries, table, heads, *options)]
        torch.testing.assert_close(found, expected, atol=3e-5 if dtype == torch.float32 else 2e-2, rtol=0)


def test_bf16_log_probs_are_finer_than_bf16_logits():
    torch.manual_seed(0)
    layer, hidden = Linear(64, 2000).bfloat16(), (6 * torch.randn(500, 64)).bfloat16()
    exact = (hidden.double() @ layer.weight.double() + layer.bias).log_softmax(1)
    words = torch.multinomial(exact.exp(), 1)
    rounded = layer(hidden).double().log_softmax(1).gather(1, words) - exact.gather(1, words)
    ours = word_log_probs(hidden, layer, words)[0] - exact.gather(1, words)
    assert ours.std() < 0.6 * rounded.std()


@few
@given(rows=SIZES, width=st.integers(4, 70))  # A gradient of one element can cancel to below its terms' rounding.
def test_linear_layers_and_lookup(dtype, rows, width):
    torch.manual_seed(rows)
    index = torch.randint(rows, (2 * rows,))

    def ours(table, weight, bias):
        layer = layer_of(weight, bias)
        repeated = Repeated(layer)
        return [repeated(repeated(layer(take_rows(table, index)))[:rows])]

    def plain(table, weight, bias):
        return [((table[index] @ weight + bias) @ weight + bias)[:rows] @ weight + bias]

    inputs = [torch.randn(rows, width), torch.randn(width, width) / width**0.5, torch.randn(width)]
    assert_same(ours, plain, [tensor.to(dtype) for tensor in inputs], dtype)


@pytest.mark.parametrize("vocabulary", [1, 7, 256, 257, 3000])
def test_draw_and_top_words(dtype, vocabulary):
    torch.manual_seed(0)
    logits, sources, uniforms = (3 * torch.randn(40, vocabulary)).to(dtype), torch.randint(40, (200,)), torch.rand(200)
    uniforms[:40], uniforms[40] = GREEDY, 0
    differing = draw(logits, sources, uniforms) != plain_draw(logits.double(), sources, uniforms.double())
    assert differing.sum() <= 1 and not differing[:41].any()  # A uniform may fall within rounding of a boundary.
    log_probs, words = top_words(logits, min(5, vocabulary))
    exact = logits.double().log_softmax(1)
    torch.testing.assert_close(log_probs, exact.topk(min(5, vocabulary)).values.float())
    torch.testing.assert_close(log_probs, exact.gather(1, words).float())


def test_nan_survives_and_draws_stay_in_range(dtype):
    gates = torch.full((2, 5 * 32), torch.nan, dtype=dtype)
    assert lstm_cell(gates, torch.zeros(2, 32))[0].isnan().all()
    words = draw(gates, torch.tensor([0, 1]), torch.tensor([0.5, GREEDY]))
    assert ((words >= 0) & (words < gates.shape[1])).all()
