import functools

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import ortolan
from tests.operators.network.nodes import BACKENDS, MICROSOFT, assert_close, ints, node, normal

microsoft = functools.partial(node, domain=MICROSOFT)
int32s = functools.partial(ints, dtype=np.int32)
ANGLES = normal(40, 8)
COS, SIN = np.cos(ANGLES), np.sin(ANGLES)
PADDING = int32s(1, 1, 1, 1, 1, 0, 1, 1, 1, 0).reshape(2, 5)


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("mask", [None, normal(5, 11), normal(2, 1, 5, 9)])
def test_standard_attention(causal, packed, mask):
    q, k, v = normal(2, 6, 5, 8), normal(2, 2, 7, 8), normal(2, 2, 7, 3)
    heads = {"q_num_heads": 6, "kv_num_heads": 2}
    if packed:
        q, k, v = (x.swapaxes(1, 2).reshape(2, x.shape[2], -1) for x in (q, k, v))
    past = normal(2, 2, 4, 8), normal(2, 2, 4, 3)
    node(
        "Attention",
        q,
        k,
        v,
        mask,
        *past,
        opset=24,
        outputs=3,
        is_causal=causal,
        softcap=3.0,
        **heads,
    ).matches_specification()


def test_a_query_that_sees_no_key_gives_zeros():
    q, v = normal(1, 1, 2, 4), normal(1, 1, 2, 4, seed=1)
    mask = np.array([[False, False], [True, False]])
    node("Attention", q, q, v, mask, opset=23).expect(np.stack([0 * v[:, :, 0], v[:, :, 0]], 2))


@pytest.mark.parametrize(
    "mask",
    [
        None,
        int32s(5, 3),
        int32s(5, 4, 0, 1),
        PADDING,
        (normal(2, 5, 5) > -1).astype(np.int32) | np.eye(5, dtype=np.int32),
    ],
)
def test_bert_attention(mask):
    microsoft(
        "Attention",
        normal(2, 5, 10),
        normal(10, 36, scale=0.3),
        normal(36),
        mask,
        num_heads=3,
        constants=[1, 2],
    ).matches_ort()


def test_bert_attention_with_uneven_sizes_and_a_bias():
    inputs = (
        normal(2, 5, 10),
        normal(10, 30, scale=0.3),
        normal(30),
        PADDING,
        None,
        normal(1, 3, 5, 5),
    )
    microsoft(
        "Attention",
        *inputs,
        num_heads=3,
        qkv_hidden_sizes=[12, 12, 6],
        scale=0.2,
        mask_filter_value=-2.0,
    ).matches_ort()


@pytest.mark.parametrize("queries, past", [(1, 4), (3, 2), (5, 0)])
def test_gpt_attention(queries, past):
    inputs = (
        normal(2, queries, 10),
        normal(10, 36, scale=0.3),
        normal(36),
        PADDING[:, ::-1] | int32s(1, 0, 0, 0, 0),
        normal(2, 2, 3, past, 4),
    )
    microsoft("Attention", *inputs, num_heads=3, unidirectional=1, outputs=2).matches_ort()


@pytest.mark.parametrize("bias", [None, normal(30)])
@pytest.mark.parametrize("mask", [None, int32s(5, 3), PADDING])
def test_multi_head_attention(bias, mask):
    inputs = normal(2, 4, 12), normal(2, 5, 12), normal(2, 5, 6), bias, mask, normal(2, 1, 4, 5)
    microsoft("MultiHeadAttention", *inputs, num_heads=3).matches_ort()


@pytest.mark.parametrize("bias", [None, normal(36)])
def test_multi_head_attention_with_a_cache(bias):
    q, k, v = (normal(2, 3, 12, seed=i) for i in range(3))
    past = normal(2, 3, 5, 4), normal(2, 3, 5, 4, seed=1)
    microsoft(
        "MultiHeadAttention",
        q,
        k,
        v,
        bias,
        None,
        None,
        *past,
        num_heads=3,
        unidirectional=1,
        outputs=3,
    ).matches_ort()
    microsoft("MultiHeadAttention", q, *past, bias, num_heads=3).matches_ort()


def grouped(queries, past, totals, *extra, packed=False, **attributes):
    batch = len(totals)
    qkv = [normal(batch, queries, heads * 16, seed=i) for i, heads in enumerate([6, 2, 2])]
    if packed:
        qkv = [np.concatenate(qkv, -1), None, None]
    cache = [normal(batch, 2, past, 16, seed=i) for i in range(2)]
    lengths = int32s(*totals) - 1, np.int32(max(totals))
    return microsoft(
        "GroupQueryAttention",
        *qkv,
        *cache,
        *lengths,
        *extra,
        outputs=3,
        num_heads=6,
        kv_num_heads=2,
        **attributes,
    )


@pytest.mark.parametrize(
    "queries, past, totals", [(7, 0, [7, 7]), (1, 9, [10, 6]), (4, 9, [13]), (1, 20, [10])]
)
@pytest.mark.parametrize(
    "extra, attributes",
    [
        ((), {}),
        ((), {"packed": True, "scale": 0.1, "softcap": 1.0}),
        ((), {"local_window_size": 3}),
        ((), {"smooth_softmax": 1}),
        ((None, None, None, None, normal(6)), {}),
        ((COS, SIN), {"do_rotary": 1}),
        ((COS, SIN), {"do_rotary": 1, "rotary_interleaved": 1, "packed": True}),
    ],
)
def test_group_query_attention(queries, past, totals, extra, attributes):
    grouped(queries, past, totals, *extra, **attributes).matches_ort()


def run_with_shared_caches(case, backend, caches):
    """Binds each of `caches`, by its input's and its output's position, as both."""
    session = case.session(backend)
    binding = session.io_binding()
    arrays = [array.copy() for array in case.feeds.values()]
    values = [ortolan.OrtValue.ortvalue_from_numpy(array) for array in arrays]
    for name, value in zip(case.feeds, values, strict=True):
        binding.bind_ortvalue_input(name, value)
    for position, output in enumerate(session.get_outputs()):
        if position in caches:
            binding.bind_ortvalue_output(output.name, values[caches[position]])
        else:
            binding.bind_output(output.name)
    session.run_with_iobinding(binding)
    results = binding.copy_outputs_to_cpu()
    return [arrays[caches[i]] if i in caches else result for i, result in enumerate(results)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("queries, totals", [(1, [10, 6]), (4, [13])])
def test_group_query_attention_extends_a_shared_cache_in_place(backend, queries, totals):
    case = grouped(queries, 20, totals)
    expected = case.from_ort()
    for past, present in zip(list(case.feeds.values())[3:5], expected[1:], strict=True):
        for sample, total in enumerate(totals):
            # What lies beyond the new positions is neither read nor written.
            past[sample, :, total:] = present[sample, :, total:] = np.nan
    actual = run_with_shared_caches(case, backend, {1: 3, 2: 4})
    for result, wanted in zip(actual, expected, strict=True):
        assert_close(result, wanted)


@pytest.mark.parametrize("backend", BACKENDS)
def test_caches_bound_crosswise_are_read_before_they_are_written(backend):
    case = grouped(1, 20, [10])
    actual = run_with_shared_caches(case, backend, {1: 4, 2: 3})
    for result, wanted in zip(actual, case.session(backend).run(None, case.feeds), strict=True):
        assert_close(result, wanted)


@pytest.mark.parametrize("backend", BACKENDS)
def test_tensor_scatter_updates_a_shared_cache(backend):
    case = node("TensorScatter", normal(2, 3, 9, 4), normal(2, 3, 2, 4), ints(5, 1), opset=24)
    (expected,) = ReferenceEvaluator(case.model).run(None, case.feeds)
    assert_close(*run_with_shared_caches(case, backend, {0: 0}), expected)


def test_group_query_attention_in_half_precision():
    q, k, v, past = (
        normal(*shape, dtype=np.float16, seed=i)
        for i, shape in enumerate([(1, 1, 96), (1, 1, 32), (1, 1, 32), (1, 2, 9, 16)])
    )
    inputs = q, k, v, past, past, int32s(9), np.int32(10), np.float16(COS), np.float16(SIN)
    attributes = {"num_heads": 6, "kv_num_heads": 2, "do_rotary": 1}
    # One unit in the last place of a float16.
    microsoft("GroupQueryAttention", *inputs, outputs=3, **attributes).matches_ort(2**-10)


def test_group_query_attention_with_positions_and_a_bias():
    positions = ints(3, 9, 1, 4).reshape(1, 4)
    grouped(4, 9, [13], COS, SIN, positions, normal(1, 6, 4, 13), do_rotary=1).matches_ort()


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("shape", [(2, 5, 60), (2, 3, 5, 20)])
def test_rotary_embedding(interleaved, shape):
    attributes = {"interleaved": interleaved, "num_heads": 3, "rotary_embedding_dim": 16}
    positions = np.arange(10).reshape(2, 5) * 3
    x = normal(*shape)
    microsoft("RotaryEmbedding", x, positions, COS, SIN, **attributes).matches_ort()
    microsoft("RotaryEmbedding", x, ints(7), COS, SIN, **attributes).matches_ort()
    node("RotaryEmbedding", x, COS, SIN, positions, opset=23, **attributes).matches_specification()
    node(
        "RotaryEmbedding", x, COS[positions], SIN[positions], opset=23, **attributes
    ).matches_specification()


def test_rotary_embedding_takes_the_head_size_from_the_tables():
    microsoft("RotaryEmbedding", normal(1, 5, 48), ints(0), COS, SIN).matches_ort()


def test_bad_attention():
    q = normal(1, 3, 2, 4)
    node("Attention", q, q[:, :2], q[:, :2], opset=23).fails("heads must divide")
    node("Attention", q, q, q, normal(3, 3), opset=23).fails("mask")
    microsoft("RotaryEmbedding", normal(1, 5, 48), ints(38), COS, SIN).fails("position 40")
    microsoft(
        "Attention", normal(2, 5, 10), normal(10, 36), normal(36), int32s(1, 2, 3), num_heads=3
    ).fails("the mask has shape")
    grouped(1, 4, [9]).fails("the past holds 4")
