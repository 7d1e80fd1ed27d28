"""The reference against ONNX's own test data, read where libonnx-testdata installs it."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

DATA = Path("/usr/share/libonnx-testdata/data")
OPERATORS = {
    "MaxPool": "maxpool",
    "GlobalMaxPool": "adaptive_maxpool",
    "AveragePool": "avgpool",
    "GlobalAveragePool": "adaptive_avgpool",
    "Conv": "conv",
    "Pad": "pad",
}
AUTO_PADS = {b"SAME_UPPER": "same", b"SAME_LOWER": "same_lower", b"VALID": "valid"}
FOLDERS = [
    path.parent
    for path in sorted(DATA.glob("*/*/model.onnx"))
    if any(node.op_type in OPERATORS for node in onnx.load(path).graph.node)
]

pytestmark = pytest.mark.skipif(not DATA.exists(), reason="libonnx-testdata is not installed")


def tensors(folder, kind):
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def axes(values):
    return "x".join(map(str, values))


def numbers(array):
    return ",".join(map(repr, array.ravel().tolist()))


def pad_pairs(pads):
    """ONNX lists every axis's first pad, and then every axis's second."""
    half = len(pads) // 2
    return axes(f"{a}:{b}" for a, b in zip(pads[:half], pads[half:], strict=True))


def window_keys(attributes, size):
    pads = attributes.pop("pads", [0] * 2 * len(size))
    return {
        "size": axes(size),
        "kernel": axes(attributes.pop("kernel_shape", size)),
        "stride": axes(attributes.pop("strides", [1])),
        "dilation": axes(attributes.pop("dilations", [1])),
        "pad": AUTO_PADS.get(attributes.pop("auto_pad", None), pad_pairs(pads)),
        "ceil": attributes.pop("ceil_mode", 0),
        **({"count_pad": 1} if attributes.pop("count_include_pad", 0) else {}),
    }


def pooling_keys(attributes, x, y):
    return {"n": x.shape[0], "c": x.shape[1], "want.size": axes(y.shape[2:])} | window_keys(
        attributes, x.shape[2:]
    )


def global_keys(_attributes, x, y):
    return {
        "n": x.shape[0],
        "c": x.shape[1],
        "size": axes(x.shape[2:]),
        "out": 1,
        "want.size": axes(y.shape[2:]),
    }


def conv_keys(attributes, x, y, w, bias=None):
    attributes.setdefault("kernel_shape", w.shape[2:])
    keys = pooling_keys(attributes, x, y)
    keys |= {"m": w.shape[0], "groups": attributes.pop("group", 1), "w": numbers(w)}
    return keys if bias is None else keys | {"bias": numbers(bias)}


def pad_keys(attributes, x, y, pads=None, value=None):
    pads = attributes.pop("pads") if pads is None else pads
    return {
        "shape": axes(x.shape),
        "pad": pad_pairs(pads),
        "mode": attributes.pop("mode", b"constant").decode(),
        "value": attributes.pop("value", 0) if value is None else numbers(value),
        "want.size": axes(y.shape),
    }


def argmax_keys(attributes, x, indices):
    if attributes.pop("storage_order", 0):
        # No `index` convention counts a plane by columns, so these are renumbered by rows.
        plane, cell = np.divmod(indices, x[0, 0].size)
        place = np.unravel_index(cell, x.shape[2:], order="F")
        indices = plane * x[0, 0].size + np.ravel_multi_index(place, x.shape[2:])
    return {"want.argmax": numbers(indices)}


def operands(folder, graph, node):
    """The node's inputs, whether the model holds them or the data set does."""
    held = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    given = iter(tensors(folder, "input"))
    return [held[name] if name in held else next(given) for name in node.input]


def case_text(folder, change=None):
    """The model as a case. `change` may alter the wanted y."""
    graph = onnx.load(folder / "model.onnx").graph
    (node,) = (node for node in graph.node if node.op_type not in ("Squeeze", "Unsqueeze"))
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    x, *others = operands(folder, graph, node)
    y, *indices = tensors(folder, "output")
    if len(graph.node) > 1:  # An old exporter pools one axis as two, the last of size 1.
        x, y = x[..., None], y[..., None]

    operator = "maxpool_argmax" if indices else OPERATORS[node.op_type]
    translate = {"conv": conv_keys, "pad": pad_keys}.get(
        operator, global_keys if "Global" in node.op_type else pooling_keys
    )
    keys = {"dtype": x.dtype.name} | translate(attributes, x, y, *others)
    keys |= {"x": numbers(x), "want.y": numbers(change(y) if change else y)}
    if indices:
        keys |= argmax_keys(attributes, x, indices[0])
    assert not attributes, "an attribute was not translated"
    return f"profile index=nchw\n{operator}\n" + "".join(f"{k}={v}\n" for k, v in keys.items())


def test_the_data_holds_models_of_each_origin_and_operator():
    assert {folder.parent.name for folder in FOLDERS} >= {"node", "pytorch-converted"}
    used = {node.op_type for f in FOLDERS for node in onnx.load(f / "model.onnx").graph.node}
    assert used >= set(OPERATORS)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_reference_allows_onnxs_answer(kerndiff, tmp_path, folder):
    (tmp_path / "onnx.case").write_text(case_text(folder))
    result = kerndiff("eval", "onnx.case")
    assert result.code == 0, result.err + result.out[-2000:]


@pytest.mark.parametrize(
    "name",
    [
        "test_maxpool_2d_pads",
        "test_averagepool_2d_pads",
        "test_basic_conv_with_padding",
        "test_constant_pad",
    ],
)
def test_one_answer_changed_in_its_fourth_digit_is_refused(kerndiff, tmp_path, name):
    def nudge(y):
        changed = y.copy()
        changed.flat[np.abs(y).argmax()] *= 1.0001
        return changed

    (tmp_path / "onnx.case").write_text(case_text(DATA / "node" / name, nudge))
    assert kerndiff("eval", "onnx.case").code == 1
