"""Writes case files in a folder. PART.right.case wants PyTorch's answers in f64, for formulas and
their gradients. PART.wrong.case wants the same with one element of each output a little off."""

import math
import sys
from pathlib import Path

import torch
import torch.nn.functional as F

torch.manual_seed(0)
torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)

right, wrong = [], []


def tensor(*shape):
    """Its values are short in print, and no two of them are equal."""
    count = math.prod(shape)
    steps = 2 ** max(10, count.bit_length())
    return ((torch.randperm(steps)[:count] + 0.5) * (6 / steps) - 3).reshape(shape)


def key(name, values):
    return f"  {name}={','.join(map(repr, values.flatten().tolist()))}\n"


def perturbed(values):
    """The element is one of the larger half, so that its error is small beside the change."""
    values = values.detach().flatten().clone()
    if not values.is_floating_point():
        values[-1] = int(values[-1] == 0)
        return values
    larger = (values.abs() >= values.abs().median()).nonzero()
    place = larger[torch.randint(len(larger), ())]
    values[place] += 1e-7 * values[place].abs().clamp(min=0.01)
    return values


def write_call(head, inputs, outputs):
    call = head + "\n" + "".join(key(*item) for item in inputs.items())
    right.append(call + "".join(key(f"want.{n}", v) for n, v in outputs.items()))
    wrong.append(call + "".join(key(f"want.{n}", perturbed(v)) for n, v in outputs.items()))


def check(op, keys, function, outputs="y", fixed="", **inputs):
    """Only the first output has a gradient, and the inputs that are `fixed` get none."""
    varied = {n: v for n, v in inputs.items() if v.is_floating_point() and n not in fixed.split()}
    for value in varied.values():
        value.requires_grad_()
    results = function(*inputs.values())
    results = results if isinstance(results, tuple) else (results,)
    names = outputs.split()
    write_call(f"{op} dtype=f64 {keys}", inputs, dict(zip(names, results, strict=True)))
    if not results[0].requires_grad:
        return
    incoming = tensor(*results[0].shape)
    gradients = torch.autograd.grad(
        results[0], [*varied.values()], incoming, materialize_grads=True
    )
    wanted = {f"d{name}": gradient for name, gradient in zip(varied, gradients, strict=True)}
    saved = f" with={'+'.join(names[1:])}" if names[1:] else ""
    write_call(f"{op}_grad dtype=f64 {keys}{saved}", {**inputs, f"d{names[0]}": incoming}, wanted)


# The built-in formulas.

ELEMENTWISE = {
    "relu": F.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "softplus": F.softplus,
}
ALONG_ROWS = {
    "softmax": torch.softmax,
    "log_softmax": torch.log_softmax,
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
    "logsumexp": torch.logsumexp,
    "variance": lambda x, dim: torch.var(x, dim, correction=0),
    "cumsum": torch.cumsum,
}


def elementwise(n):
    for name, function in ELEMENTWISE.items():
        check(name, f"n={n}", function, x=tensor(n))
    check("swiglu", f"n={n}", lambda gate, up: F.silu(gate) * up, gate=tensor(n), up=tensor(n))


def along_rows(rows, cols, names=ALONG_ROWS):
    sizes = f"rows={rows} cols={cols}"
    for name in names:
        check(name, sizes, lambda x, name=name: ALONG_ROWS[name](x, -1), x=tensor(rows, cols))
    check("argmax", sizes, lambda x: x.argmax(-1), "index", x=tensor(rows, cols))


def cross_entropy(rows, cols, ignored):
    target = torch.randint(cols, (rows,))
    target[1::4] = ignored
    check(
        "cross_entropy",
        f"rows={rows} cols={cols} ignore_index={ignored}",
        lambda x, target: F.cross_entropy(x, target, ignore_index=ignored, reduction="none"),
        "loss",
        logits=tensor(rows, cols),
        target=target,
    )


def norms(rows, cols, eps, affine):
    def layer_norm(x, weight=None, bias=None):
        return torch.native_layer_norm(x, (cols,), weight, bias, eps)[: 3 if affine else 1]

    def rms_norm(x, weight=None):
        y = F.rms_norm(x, (cols,), weight, eps)
        return (y, (x.square().mean(-1) + eps).rsqrt()) if affine else y

    keys = f"rows={rows} cols={cols}" + (f" eps={eps}" if eps != 1e-5 else "")
    x = tensor(rows, cols)
    if affine:
        weight, bias = tensor(cols), tensor(cols)
        check("layer_norm", keys, layer_norm, "y mean rstd", x=x, weight=weight, bias=bias)
        check("rms_norm", keys, rms_norm, "y rstd", x=x, weight=weight)
    else:
        check("layer_norm", keys, layer_norm, x=x)
        check("rms_norm", keys, rms_norm, x=x)


def group_norm(batch, channels, length, groups, affine):
    check(
        "group_norm",
        f"batch={batch} channels={channels} length={length} groups={groups} eps=0.1",
        lambda x, weight=None, bias=None: F.group_norm(x, groups, weight, bias, 0.1),
        x=tensor(batch, channels, length),
        **({"weight": tensor(channels), "bias": tensor(channels)} if affine else {}),
    )


def matmul(batch, m, n, k):
    keys = f"batch={batch} m={m} n={n} k={k}"
    check("matmul", keys, torch.matmul, "c", a=tensor(batch, m, k), b=tensor(batch, k, n))


def linear(m, n, k, biased):
    bias = {"bias": tensor(n)} if biased else {}
    check("linear", f"m={m} n={n} k={k}", F.linear, x=tensor(m, k), weight=tensor(n, k), **bias)


def gemm(m, n, k, alpha, beta):
    check(
        "gemm",
        f"m={m} n={n} k={k} alpha={alpha} beta={beta}",
        lambda a, b, c: torch.addmm(c, a, b, alpha=alpha, beta=beta),
        "c",
        fixed="c",
        a=tensor(m, k),
        b=tensor(k, n),
        c=tensor(m, n) if beta else torch.full((m, n), math.nan),
    )


def attention(batch, heads, kv_heads, q_len, kv_len, dim, causal=0, scale=None, masked=False):
    def function(q, k, v, mask=None):
        bias = torch.zeros(q_len, kv_len) if mask is None else mask
        if causal:
            bias = bias.masked_fill(torch.ones(q_len, kv_len).tril() == 0, -math.inf)
        how = {"attn_mask": bias} if masked else {"is_causal": bool(causal)}
        o = F.scaled_dot_product_attention(q, k, v, scale=scale, enable_gqa=True, **how)
        scores = q @ k.repeat_interleave(heads // kv_heads, 1).mT * (scale or dim**-0.5)
        return o, (scores + bias).logsumexp(-1)

    check(
        "attention",
        f"batch={batch} heads={heads} kv_heads={kv_heads} q_len={q_len} kv_len={kv_len} dim={dim}"
        f" causal={causal}" + (f" scale={scale}" if scale else ""),
        function,
        "o lse",
        q=tensor(batch, heads, q_len, dim) / 2,
        k=tensor(batch, kv_heads, kv_len, dim) / 2,
        v=tensor(batch, kv_heads, kv_len, dim),
        **({"mask": tensor(q_len, kv_len)} if masked else {}),
    )


def rope(batch, seq, heads, dim, interleaved):
    """PyTorch has no such function, so this one multiplies complex numbers."""

    def function(x, cos, sin):
        parts = x.unflatten(-1, (-1, 2)).unbind(-1) if interleaved else x.chunk(2, -1)
        y = torch.complex(*parts) * torch.complex(cos, sin)[:, None]
        return torch.stack([y.real, y.imag], -1 if interleaved else -2).flatten(-2)

    check(
        "rope",
        f"batch={batch} seq={seq} heads={heads} dim={dim} interleaved={interleaved}",
        function,
        x=tensor(batch, seq, heads, dim),
        cos=tensor(seq, dim // 2),
        sin=tensor(seq, dim // 2),
    )


def small_calls():
    elementwise(1)
    elementwise(37)
    for rows, cols in [(1, 2), (3, 7), (5, 5), (2, 67)]:
        along_rows(rows, cols)
        cross_entropy(rows, cols, -100)
        cross_entropy(rows, cols, 1)
        norms(rows, cols + 1, 1e-5, affine=False)
        norms(rows, cols + 1, 0.1, affine=True)
    along_rows(3, 1)
    for sizes in [(1, 1, 3, 1), (2, 6, 5, 3), (3, 4, 1, 1), (2, 3, 3, 3)]:
        group_norm(*sizes, affine=False)
        group_norm(*sizes, affine=True)
    for m, n, k in [(1, 1, 1), (3, 5, 7), (4, 4, 4), (1, 3, 2)]:
        matmul(m, n, k, 3)
        linear(m, n, k, biased=False)
        linear(m, n, k, biased=True)
        gemm(m, n, k, 1, 0)
        gemm(m, n, k, -1.5, 0.3)
    for sizes in [(1, 1, 1, 3, 3, 3), (2, 6, 2, 3, 5, 7), (1, 3, 1, 5, 2, 1)]:
        for causal in (0, 1):
            attention(*sizes, causal)
            attention(*sizes, causal, scale=0.3, masked=True)
    for sizes in [(1, 1, 1, 2), (2, 3, 5, 6)]:
        rope(*sizes, 0)
        rope(*sizes, 1)


def calls_in_blocks():
    """Each is past BLOCK_WORK of ref/formula/oracle.c, and has a last block that is short."""
    check("gelu", "n=20001", F.gelu, x=tensor(20001))
    along_rows(701, 67, ["softmax"])
    cross_entropy(601, 37, 1)
    norms(301, 37, 0.1, affine=True)
    group_norm(31, 12, 37, 3, affine=True)
    matmul(3, 47, 53, 71)
    linear(91, 83, 67, biased=True)
    attention(3, 4, 2, 29, 31, 5, causal=1, masked=True)
    attention(1, 2, 1, 101, 91, 3, causal=1)
    rope(3, 41, 5, 14, 0)
    rope(1, 121, 5, 14, 1)
    formula("cumsum(x, 0) * arange(n) + w.T", w="n, m", m=131, n=157)


# The language. A user's formula takes x[m, n] unless it says otherwise.

SIZES = {"m": 3, "n": 4, "b": 2, "k": 5}


def formula(text, gives=None, outputs="y", **declared):
    """Without `gives`, the text means the same to Python, with PyTorch's functions in scope."""
    sizes = {**SIZES, **{n: v for n, v in declared.items() if isinstance(v, int)}}
    shapes = {"x": "m, n", **{n: v for n, v in declared.items() if isinstance(v, str)}}
    header = ", ".join(f"{name}[{shape}]" for name, shape in shapes.items())
    inputs = {name: tensor(*eval(f"{shape},", sizes.copy())) for name, shape in shapes.items()}
    keys = " ".join(f"{n}={v}" for n, v in sizes.items() if n in ", ".join(shapes.values()))
    scope = {**vars(F), **vars(torch), **sizes, "__builtins__": {}}
    gives = gives or eval(f"lambda {', '.join(shapes)}: {text}", scope)
    for lines in (right, wrong):
        lines.append(f"formula f({header}): {outputs} = {text}\n")
    check("f", keys, gives, outputs, **inputs)


EXPRESSIONS = """
    abs(x) + sin(x) * cos(2 * x) - erf(x) / exp(x)
    sqrt(abs(x)) + rsqrt(x * x + 1) + reciprocal(x) + log(square(x))
    exp2(x) + log2(abs(x)) + expm1(x) * log1p(abs(x))
    leaky_relu(x, 0.1) + clip(x, -1, 2) + clamp(-x, 0, 1) * pi
    x ** 2 - x ** 3 + x ** -2 + pow(x, 8) + abs(x) ** 0.5 + abs(x) ** -0.5 + abs(x) ** 1.7
    x ** 0 + x ** 1
    x ** 9 + x ** -11
    x ** 17 + x ** 18
    abs(x) ** (m / n) + x ** (n / 2)
    x ** m + x ** n + x ** (n - 4) + x ** (n - 3) + x ** -m
    2 ** x - x ** 2 ** 2 + -x ** 2
    where((x > 0) & ~(x >= 2) | (x < -1), x, x * x) + (x != 0) * x
    x / n - m / x
    x[1:] - x[:-1]
    x[:, ::2] * x[:, 1::2]
    x[-1] * x[0]
    x[:, -2:] + x[:, 1:3]
    x[..., 2:][:, ::2]
    x[:, n // 2:] * x[:, :n // 2]
    x[:, None, :] * x[None]
    x[..., None] * x[:, None]
    x.T @ x
    x.mT[1] * x[:, 0]
    transpose(x[None], 0, 2) * 2
    reshape(x, (n, m)) * x.T
    x.reshape(-1) * arange(m * n)
    x.reshape(m, 2, -1)[:, 1]
    repeat_interleave(x, 3, 0)
    repeat_interleave(x, m, dim=-1)
    cat([x, 2 * x[:1], x[1:]], 0)
    concatenate((x[:, 1:], x[:, :1]), axis=1)
    x - mean(x, 0, keepdim=True) * sum(x, 1, keepdim=True)
    sum(x * x, (0, 1), keepdim=True)
    x * amax(x, (0, 1)) + amin(x, 0)
    x.sum(-1, keepdim=False) @ x
    x - x.mean(-1)[:, None] + x.amax(-1)[..., None] * x.sum(0)[None]
    softmax(x, 0) + log_softmax(x, 0) * cumsum(x, 0)
    logsumexp(x, 0, keepdim=False) * x
    x * detach(x)
"""


def expressions():
    for text in EXPRESSIONS.strip().splitlines():
        formula(text.strip())


def other_forms():
    formula("maximum(x, w) * minimum(x, w / 3) + max(x, -w / 5) * min(x, w / 7)", w="n")
    formula("abs(x) ** w", w="m, 1")
    formula("x * w + v", x="b, 1, n", w="m, 1", v="1")
    formula("x @ w", x="b, 1, m, n", w="k, n, 2")
    formula("matmul(x, w) + v @ x.mT", x="b, m, n", w="n", v="n")
    formula("x @ x", x="n")
    # It has no gradient here.
    formula("cumprod(x, 0) + cumprod(x, -1)", lambda x: (x.cumprod(0) + x.cumprod(-1)).detach())
    formula("x @ x.T * x", x="n, n")
    formula("x[n * 0.7:]", lambda x: x[63:], x="n", n=90)
    formula("x[:, n % 3] * x[:, min(m, n)]", lambda x: x[:, 1] * x[:, 3])
    formula("x[n - m:] * w", x="n", w="m")
    formula("w[n - m:] * x[:, 0] + w[-m:]", x="m, 1", w="n")
    formula("sum(x, n) * mean(x, m)", lambda x: x.sum(1, True) * x.mean(0, True))
    formula("min(x, -1) + max(x, 0)", lambda x: x.amin(1, True) + x.amax(0, True))
    formula("var(x, 0) * x", lambda x: x.var(0, correction=0) * x)
    formula("normalize(x, 0.1, 0)", lambda x: F.layer_norm(x.T, (3,), eps=0.1).T)
    formula("normalize(x, eps=0.1, axis=0)", lambda x: F.layer_norm(x.T, (3,), eps=0.1).T)
    formula("swish(x) + power(x, 2) + fabs(x)", lambda x: F.silu(x) + x * x + x.abs())
    formula("m > n ? x : np.exp(x)", torch.exp)
    formula("x * f16(bf16(f32(arange(n)))) + trunc(n / m)", lambda x: x * torch.arange(4) + 1)
    formula("x * floor(x) + ceil(x * x)", lambda x: x * x.floor() + (x * x).ceil())
    formula("x * round(x) + trunc(-x) + x", lambda x: x * x.round() + (-x).trunc() + x)
    formula("within(x, -1000, 1000) * x", torch.square)
    formula("broadcast_to(x, k, m, n) * 2", lambda x, w: x.expand(5, 3, 4) * 2, w="k")
    formula("argmin(x, 0)", outputs="i")
    formula("argmax(x, 1)", outputs="i", x="b, m, n")
    for axis, shape in [(0, "k, n"), (1, "m, k")]:
        bound = "mn"[axis]
        for lines in (right, wrong):
            lines.append(f"formula f(x[m, n], i[{shape}] in {bound}):")
            lines.append(f" y = take_along_axis(x, i, {axis})\n")
        places = torch.randint(SIZES[bound], eval(shape, SIZES.copy()))
        check("f", "m=3 n=4 k=5", lambda x, i, a=axis: x.gather(a, i), x=tensor(3, 4), i=places)
    for text, axes, function in [
        ("take(x, i, 1)", "k] in n", lambda x, i: x[:, i]),
        ("add_at(x, i, 1, k)", "n] in k", lambda x, i: x.new_zeros(3, 5).index_add(1, i, x)),
    ]:
        for lines in (right, wrong):
            lines.append(f"formula f(x[m, n], k, i[{axes}): y = {text}\n")
        places = torch.tensor([3, 0, 3, 1, 1][: SIZES[axes[0]]])
        check("f", "m=3 n=4 k=5", function, x=tensor(3, 4), i=places)


# One run of the command holds about a hundred formulas, gradients included.
for part in (small_calls, calls_in_blocks, expressions, other_forms):
    part()
    for name, lines in (("right", right), ("wrong", wrong)):
        Path(sys.argv[1], f"{part.__name__}.{name}.case").write_text("".join(lines))
        lines.clear()
