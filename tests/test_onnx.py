"""The reference against ONNX's own test data, read where libonnx-testdata installs it."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

DATA = Path("/usr/share/libonnx-testdata/data")
OPERATORS = {
    "MaxPool": "maxpool",
    "GlobalMaxPool": "maxpool",
    "AveragePool": "avgpool",
    "GlobalAveragePool": "avgpool",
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


def window_keys(attributes, size):
    pads = attributes.pop("pads", [0] * 2 * len(size))
    explicit = axes(f"{a}:{b}" for a, b in zip(pads[: len(size)], pads[len(size) :], strict=True))
    return {
        "size": axes(size),
        "kernel": axes(attributes.pop("kernel_shape", size)),
        "stride": axes(attributes.pop("strides", [1])),
        "dilation": axes(attributes.pop("dilations", [1])),
        "pad": AUTO_PADS.get(attributes.pop("auto_pad", None), explicit),
        "ceil": attributes.pop("ceil_mode", 0),
        **({"count_pad": 1} if attributes.pop("count_include_pad", 0) else {}),
    }


def case_text(folder, change=None):
    """The model as a case. `change` may alter the wanted y."""
    nodes = onnx.load(folder / "model.onnx").graph.node
    (node,) = (node for node in nodes if node.op_type not in ("Squeeze", "Unsqueeze"))
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    (x,) = tensors(folder, "input")
    y, *indices = tensors(folder, "output")
    if len(nodes) > 1:  # An old exporter pools one axis as two, the last of size 1.
        x, y = x[..., None], y[..., None]

    keys = {"dtype": x.dtype.name, "n": x.shape[0], "c": x.shape[1]}
    keys |= window_keys(attributes, x.shape[2:])
    keys |= {"x": numbers(x), "want.size": axes(y.shape[2:])}
    keys["want.y"] = numbers(change(y) if change else y)
    if attributes.pop("storage_order", 0):
        # No `index` convention counts a plane by columns, so these are renumbered by rows.
        plane, cell = np.divmod(indices[0], x[0, 0].size)
        place = np.unravel_index(cell, x.shape[2:], order="F")
        indices = [plane * x[0, 0].size + np.ravel_multi_index(place, x.shape[2:])]
    if indices:
        keys["want.argmax"] = numbers(indices[0])
    assert not attributes, "an attribute was not translated"
    operator = "maxpool_argmax" if indices else OPERATORS[node.op_type]
    return f"profile index=nchw\n{operator}\n" + "".join(f"{k}={v}\n" for k, v in keys.items())


def test_the_data_holds_pooling_models_of_each_origin():
    assert {folder.parent.name for folder in FOLDERS} >= {"node", "pytorch-converted"}
    assert len(FOLDERS) >= 40


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_reference_allows_onnxs_answer(kerndiff, tmp_path, folder):
    (tmp_path / "onnx.case").write_text(case_text(folder))
    result = kerndiff("eval", "onnx.case")
    assert result.code == 0, result.err + result.out[-2000:]


@pytest.mark.parametrize("name", ["test_maxpool_2d_pads", "test_averagepool_2d_pads"])
def test_one_answer_changed_in_its_fourth_digit_is_refused(kerndiff, tmp_path, name):
    def nudge(y):
        changed = y.copy()
        changed.flat[np.abs(y).argmax()] *= 1.0001
        return changed

    (tmp_path / "onnx.case").write_text(case_text(DATA / "node" / name, nudge))
    assert kerndiff("eval", "onnx.case").code == 1
