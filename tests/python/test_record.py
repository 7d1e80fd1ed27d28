"""`kerndiff record`: on programs, on ONNX models, and when things go wrong."""

import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from conftest import BUILD, ROOT
from onnx import helper, numpy_helper
from python_support import FRAMEWORK_PYTHON, needs_library, write

PROGRAMS = ROOT / "tests/programs"
RECORD = [BUILD / "kerndiff", "record", "-o", "m.case"]
# Stands in for a framework where the file's fate is the point, and starts much faster.
PADDING = """
    import os, sys, time
    from _kerndiff_record.calls import Tensor, pad
    from _kerndiff_record.journal import journal
    def call(size=2):
        journal.add(pad(Tensor([size], "float32"), [(1, 2)], "edge"))
"""


def calls(path):
    """In the short form that the tests give them in."""
    lines = [line for line in path.read_text().splitlines() if re.match(r"\w+ dtype", line)]
    return sorted(re.sub("dtype=f32 |dtype=|layout=", "", line).strip() for line in lines)


def expected_in(text):
    return sorted(re.findall("#: (.*)", text.replace("\n#:   ", " ")))


@pytest.fixture
def record(kerndiff):
    return lambda *words, **env: kerndiff("record", "-o", "m.case", *words, env=env)


@pytest.mark.unsanitized
@needs_library("torch")
def test_pytorch(record, kerndiff, tmp_path):
    result = record("--", FRAMEWORK_PYTHON, PROGRAMS / "torch_calls.py")
    assert (result.code, result.out) == (0, "160\n"), result.err
    assert calls(tmp_path / "m.case") == expected_in((PROGRAMS / "torch_calls.py").read_text())
    assert "6 calls that a case cannot express" in result.err
    assert "its tensor is on the meta device" in result.err
    for reason in ("avg_pool2d: it has a divisor_override", "pad: a pad is negative", "i64"):
        assert reason in result.err
    assert "it is not along the last axis" in result.err and "it has dropout" in result.err
    assert "_to_copy (" in result.err
    assert kerndiff("eval", "m.case").code == 0


@pytest.mark.unsanitized
@needs_library("tensorflow")
def test_tensorflow(record, kerndiff, tmp_path):
    program = PROGRAMS / "tensorflow_calls.py"
    result = record("--", FRAMEWORK_PYTHON, program, TF_ENABLE_ONEDNN_OPTS="1")
    assert (result.code, result.out) == (0, "640\n"), result.err
    assert calls(tmp_path / "m.case") == expected_in(program.read_text())
    assert "Cast (" in result.err
    assert b"PyFunc" not in (tmp_path / "saved/saved_model.pb").read_bytes()
    assert kerndiff("eval", "m.case").code == 0


@pytest.mark.unsanitized
@needs_library("keras")
def test_keras_on_pytorch(record, tmp_path):
    program = """if True:
        import keras, numpy as np
        model = keras.Sequential([keras.Input([6, 6, 2]), keras.layers.Conv2D(4, 3)])
        model.compile("sgd", "mse")
        model.fit(np.ones([4, 6, 6, 2]), np.ones([4, 4, 4, 4]), batch_size=2, verbose=0)"""
    assert record("--", FRAMEWORK_PYTHON, "-c", program, KERAS_BACKEND="torch").code == 0
    line = "conv_grad_weight nhwc n=2 c=2 size=6x6 m=4 groups=1 kernel=3x3 stride=1x1 pad=valid"
    assert f"{line} count=2" in calls(tmp_path / "m.case")


GRAPH = """
<ir_version: 9, opset_import: ["": 19, "mine": 1]>
model (float[batch, 4, 8, width] x, bool flag, int64[8] unknown) => (float[7, ?, ?, ?] out)
<int64[4] pads = {1, 3, 2, 4}, int64[2] axes = {2, -1}, float fill = {0.5}> {
  a = Conv <group = 2, strides = [2, 1], auto_pad = "SAME_LOWER"> (x, w, bias)
#: conv nchw n=1 c=4 size=8x6 m=6 groups=2 kernel=3x3 stride=2x1 pad=same_lower
#:   bias=random:1 count=1
  b = Pad (a, pads, fill, axes)
#: pad nchw shape=1x6x4x6 pad=0:0x0:0x1:2x3:4 mode=constant value=0.5 count=1
  half = Constant <value = int64[4] {0, 0, 1, 0}> ()
  both = Concat <axis = 0> (half, half)
  c = Pad <mode = "reflect"> (b, both)
#: pad nchw shape=1x6x7x13 pad=0:0x0:0x1:1x0:0 mode=reflect count=1
  d, where = MaxPool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1> (c)
#: maxpool_argmax nchw n=1 c=6 size=9x13 kernel=2x2 stride=2x2 pad=valid ceil=1 count=1
  e = ConvTranspose <group = 2, strides = [2, 2], auto_pad = "SAME_UPPER"> (d, w)
#: conv_grad_input nchw n=1 c=4 size=10x14 m=6 groups=2 kernel=3x3 stride=2x2 pad=0:1x0:1 count=1
  f = mine.Smooth (e)
  g = mine.Smooth (f)
#: avgpool nchw n=1 c=4 size=10x14 kernel=3x1 stride=1x1 pad=2:0x0:0 count_pad=1 count=2
  out = If (flag) <
    then_branch = yes () => (float[?, ?, ?, ?] p) { p = GlobalAveragePool (g) },
    else_branch = no () => (float[?, ?, ?, ?] q) { q = GlobalMaxPool (g) }>
#: adaptive_avgpool nchw n=1 c=4 size=10x14 out=1x1 count=1
#: adaptive_maxpool nchw n=1 c=4 size=10x14 out=1x1 count=1
  skipped = Pad (x, unknown)
  cast = Cast <to = 10> (x)
}
<domain: "mine", opset_import: ["": 19]>
Smooth (x) => (y) {
  y = AveragePool <kernel_shape = [3, 1], pads = [2, 0, 0, 0], count_include_pad = 1> (x)
}
"""


@pytest.fixture
def model(tmp_path):
    """Its weights are in a file that is not there."""
    model = onnx.parser.parse_model(GRAPH)
    model.graph.initializer.append(numpy_helper.from_array(np.ones([6, 2, 3, 3], "f"), "w"))
    model.graph.input.append(helper.make_tensor_value_info("bias", onnx.TensorProto.FLOAT, [6]))
    path = tmp_path / "a model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=200)
    (tmp_path / "data").unlink()
    return [path.name, "--python", sys.executable]


def test_an_onnx_model(record, kerndiff, model, tmp_path):
    result = record(*model, "--dim", "width=6")
    assert result.code == 0, result.err
    assert calls(tmp_path / "m.case") == expected_in(GRAPH)
    assert "Cast (1)" in result.err and "Pad: its `pads` is no constant" in result.err
    assert kerndiff("conform", "cpu", "--workload", "m.case").code == 0


@pytest.mark.unsanitized
def test_what_a_model_lacks_is_named(record, model, tmp_path):
    result = record(*model, "--dim", "height=6")
    assert result.code == 2 and "no symbolic axis 'height'; they are: batch width" in result.err
    (tmp_path / "bad.onnx").write_text("no model")
    result = record("bad.onnx", *model[1:])
    assert result.code == 2 and "bad.onnx: it is no ONNX model" in result.err
    assert not (tmp_path / "m.case").exists()


LAYERS = """
<ir_version: 9, opset_import: ["": 20]>
model (float[2, 3, 4] x, float[4] s, float[4, 5] w, float[7, 5] v, float[7] b) => (float[?, ?] y) {
  a = LayerNormalization <epsilon = 1e-6> (x, s)
#: layer_norm rows=6 cols=4 eps=1e-06 with=weight count=1
  c = MatMul (a, w)
#: matmul m=6 k=4 n=5 count=1
  d = Gelu <approximate = "tanh"> (c)
#: gelu_tanh n=30 count=1
  e = Flatten <axis = 2> (d)
  f = Gemm <transB = 1> (e, v, b)
#: linear m=6 k=5 n=7 with=bias count=1
  g = Gemm <transA = 1, alpha = 0.1> (f, e)
#: gemm m=7 k=6 n=5 alpha=0.1 count=1
  y = Softmax (g)
#: softmax rows=7 cols=5 count=1
  skipped = Softmax <axis = 0> (g)
}
"""


def test_the_formulas_of_an_onnx_model(record, tmp_path):
    onnx.save(onnx.parser.parse_model(LAYERS), tmp_path / "m.onnx")
    result = record("m.onnx", "--python", sys.executable)
    assert calls(tmp_path / "m.case") == expected_in(LAYERS), result.err
    assert "Softmax: it is not along the last axis" in result.err


MIXED = """
    softmax rows=6 cols=8 count=2
    maxpool c=2 size=4 kernel=2 count=3
    matmul m=8192 k=8192 n=8192 count=1
"""
SOFTMAX = """
    #include <math.h>
    static void softmax(float *y, const float *x, long rows, long cols) {
      for (; rows--; x += cols, y += cols) {
        double top = -INFINITY, sum = 0;
        for (long i = 0; i < cols; i++) top = fmax(top, x[i]);
        for (long i = 0; i < cols; i++) sum += exp(x[i] - top);
        for (long i = 0; i < cols; i++) y[i] = exp(x[i] - top) / sum;
      }
    }
"""


@pytest.mark.parametrize("command", [["conform"], ["fuzz", "--runs", 100, "--seed", 1], ["bench"]])
def test_each_target_takes_its_own_calls_of_a_workload(kerndiff, switchable, tmp_path, command):
    write(tmp_path / "m.case", MIXED)
    write(tmp_path / "mine.c", SOFTMAX)
    statement = ["mine.c", "--op", "softmax", "--call", "softmax(y, x, rows, cols)"]
    for target, other in (([switchable], "softmax"), (statement, "matmul")):
        result = kerndiff(*command, *target, "--workload", "m.case", report=True)
        assert result.code == 0 and result.target["cases"], result.out + result.err
        assert other not in result.out


def test_a_workload_can_be_run_in_the_other_layout(kerndiff, switchable, tmp_path):
    (tmp_path / "m.case").write_text("maxpool layout=nhwc c=2 size=4 kernel=2 count=3")
    result = kerndiff("conform", switchable, "--workload", "m.case")
    assert result.code == 77 and "which need: nhwc; see --layout" in result.out
    assert kerndiff("conform", switchable, "--workload", "m.case", "--layout", "nchw").code == 0


def test_a_program_is_not_changed(record, tmp_path):
    (tmp_path / "site").mkdir()
    write(tmp_path / "site/sitecustomize.py", "print('mine')")
    script = "import sys; print(sys.path, sorted(sys.modules), sys.argv); print(1, file=sys.stderr)"
    program = write(tmp_path / "program", f"#!{sys.executable}", script)
    program.chmod(0o755)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    plain = subprocess.check_output([program, "--help"], env=environment, text=True)
    result = record("--", program, "--help", PYTHONPATH=environment["PYTHONPATH"])
    assert result.out.replace("'_kerndiff_record', ", "") == plain and plain.startswith("mine\n")
    assert result.err.startswith("1\nkerndiff: recorded 0 calls")


@pytest.mark.parametrize(
    ("ending", "code"),
    [("sys.exit(42)", 42), ("os.abort()", -signal.SIGABRT), ("os.killpg(0, 9)", -signal.SIGKILL)],
)
def test_what_was_recorded_survives_any_end(kerndiff, tmp_path, ending, code):
    write(tmp_path / "p.py", PADDING, "os.chdir('/'); call(); call(3); call()", ending)
    command = [*RECORD, "--", sys.executable, "-m", "p"]
    assert subprocess.run(command, cwd=tmp_path, start_new_session=True).returncode == code
    assert calls(tmp_path / "m.case") == [
        "pad nchw shape=2 pad=1:2 mode=edge count=2",
        "pad nchw shape=3 pad=1:2 mode=edge count=1",
    ]
    assert kerndiff("eval", "m.case").code == 0 and not list(tmp_path.glob(".*"))


def test_processes_share_their_counts(record, tmp_path):
    program = """
        for number in range(300):
            call(1 + number % 30)
            if number == 100:
                os.closerange(3, 99)
                mine = open(f"{os.getpid()}.txt", "w")"""
    write(tmp_path / "p.py", PADDING, program)
    assert record("--", "sh", "-c", '"$0" p.py & "$0" p.py; wait', sys.executable).code == 0
    assert [line.split()[-1] for line in calls(tmp_path / "m.case")] == ["count=20"] * 30
    assert [path.read_text() for path in tmp_path.glob("*.txt")] == ["", ""]


def test_a_signal_reaches_the_program(tmp_path):
    handler = "import signal; signal.signal(signal.SIGTERM, lambda *_: sys.exit(5))"
    write(tmp_path / "p.py", PADDING, handler, "call(); time.sleep(60)")
    with subprocess.Popen([*RECORD, "--", sys.executable, "p.py"], cwd=tmp_path) as run:
        while not (tmp_path / "m.case").exists() and run.poll() is None:
            time.sleep(0.01)
        run.terminate()
    assert run.returncode == 5 and (tmp_path / "m.case").read_text().startswith("# Recorded")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--", "absent"], "cannot run absent: No such file"),
        (["--", sys.executable, "absent.py"], "so m.case was not written"),
        (["absent.onnx", "--python", "absent"], "cannot run absent"),
        (["--", "cat", "m.case"], "that would overwrite m.case"),
        (["-o", "absent/m.case", "--", "true"], "cannot write absent/m.case: No such file"),
    ],
)
def test_a_failed_start_leaves_the_old_workload(record, tmp_path, words, message):
    (tmp_path / "m.case").write_text("old")
    result = record(*words)
    assert result.code == 2 and message in result.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
