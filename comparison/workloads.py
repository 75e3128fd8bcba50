"""Each built-in kernel as PyTorch users write it. To add one, write a function and list it in `WORKLOADS`."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from quantized import FORMATS


@dataclass
class Row:
    """A row of the benchmark's output."""

    kernel: str
    parameters: dict[str, str]
    fields: dict[str, float]

    def flag(self, name: str, default: bool = False) -> bool:
        return self.parameters.get(name, str(default).lower()) == "true"

    def sizes(self, *names: str) -> list[int]:
        return [int(self.fields[name]) for name in names]

    @property
    def backward(self) -> bool:
        return "backward" in self.kernel or self.parameters.get("direction") == "backward"

    @property
    def dtype(self) -> torch.dtype:
        return torch.float16 if self.parameters.get("dtype") == "f16" else torch.float32

    def random(self, *shape: int, grad: bool = False) -> Tensor:
        return torch.empty(shape, dtype=self.dtype).uniform_(-2, 2).requires_grad_(grad)


@dataclass
class Workload:
    """A function and a maker of its arguments. Where any of them requires a gradient, only backward is timed."""

    function: Callable[..., Tensor | tuple[Tensor, ...]]
    arguments: Callable[[], list[Tensor | None]]


def activate(name: str, z: Tensor) -> Tensor:
    if name.startswith("gelu"):
        return F.gelu(z, approximate="tanh" if name == "gelu_tanh" else "none")
    return F.relu(z) if name == "relu" else F.silu(z) if name == "silu" else z


def activation_backward(name: str, dy: Tensor, z: Tensor | None) -> Tensor:
    aten = torch.ops.aten
    if name.startswith("gelu"):
        return aten.gelu_backward(dy, z, approximate="tanh" if name == "gelu_tanh" else "none")
    return aten.threshold_backward(dy, z, 0) if name == "relu" else aten.silu_backward(dy, z) if name == "silu" else dy


def norm(row: Row) -> Workload:
    rows, cols = row.sizes("rows", "cols")
    activation, eps = row.parameters.get("activation", "none"), row.fields.get("eps", 1e-5)
    trained = row.backward and row.flag("weight_grad", True)

    def function(x: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None) -> tuple[Tensor, ...]:
        x = x if residual is None else x + residual
        y = F.rms_norm(x, [cols], weight, eps) if bias is None else F.layer_norm(x, [cols], weight, bias, eps)
        return (activate(activation, y),) if residual is None else (activate(activation, y), x)

    def arguments() -> list[Tensor | None]:
        bias = row.random(cols, grad=trained) if row.kernel.startswith("layernorm") else None
        residual = row.random(rows, cols) if row.flag("residual") else None
        return [row.random(rows, cols, grad=row.backward), row.random(cols, grad=trained), bias, residual]

    return Workload(function, arguments)


def create_head_norm(row: Row) -> Workload:
    """The heads are a strided view, and their gradient is packed."""
    tokens, heads, head_dim, stride, head_stride = row.sizes("tokens", "heads", "head_dim", "x_stride", "x_head_stride")
    head_stride = head_stride or head_dim
    stride, eps = stride or heads * head_stride, row.fields.get("eps", 1e-5)

    def create_arguments() -> list[Tensor | None]:
        x = row.random(tokens, stride).as_strided((tokens, heads, head_dim), (stride, head_stride, 1))
        weight = row.random(head_dim, grad=row.backward and row.flag("weight_grad", True))
        return [x.detach().requires_grad_(row.backward), weight]

    return Workload(lambda x, weight: F.rms_norm(x, [head_dim], weight, eps), create_arguments)


def convolution(row: Row) -> Workload:
    """The input is already padded and has channels before tokens, so that PyTorch pays for no copies."""
    batch, tokens, channels = row.sizes("batch", "tokens", "channels")
    activation, taps = row.parameters.get("activation", "silu"), int(row.parameters.get("taps", 4))
    trained = row.backward and row.flag("weight_grad", True)

    def function(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return activate(activation, F.conv1d(x, weight, bias, groups=channels))

    def arguments() -> list[Tensor | None]:
        x = row.random(batch, channels, tokens + taps - 1, grad=row.backward)
        bias = row.random(channels, grad=trained) if row.flag("bias") else None
        return [x, row.random(channels, 1, taps, grad=trained), bias]

    return Workload(function, arguments)


def conv2d(row: Row) -> Workload:
    names = ("batch", "height", "width", "in_channels", "out_channels", "kernel_size", "stride", "padding")
    batch, height, width, in_channels, out_channels, size, stride, padding = row.sizes(*names)

    def create_arguments() -> list[Tensor | None]:
        x = row.random(batch, height, width, in_channels, grad=row.kernel.endswith("input"))
        return [x, row.random(out_channels, size, size, in_channels, grad=row.kernel.endswith("weight"))]

    def convolve(x: Tensor, weight: Tensor) -> Tensor:
        preact = F.conv2d(x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), None, stride, padding)
        return activate(row.parameters.get("activation", "none"), preact)

    return Workload(convolve, create_arguments)


def batched_matmul(row: Row) -> Workload:
    batch, m, n, k = row.sizes("batch", "m", "n", "k")

    def create_operand(name: str, rows: int, cols: int) -> Tensor:
        return row.random(batch, cols, rows).mT if row.flag(f"transpose_{name}") else row.random(batch, rows, cols)

    return Workload(lambda a, b: torch.bmm(a, b), lambda: [create_operand("a", m, k), create_operand("b", k, n)])


def linear(row: Row) -> Workload:
    """Gradients are in closed form, so that frozen weights are dequantized again and not kept from forward."""
    m, n, k = row.sizes("m", "n", "k")
    activation, biased = row.parameters.get("activation", "none"), row.flag("bias")
    packing, dtype = FORMATS.get(row.parameters.get("weight_dtype", "")), row.dtype
    if row.fields["alpha"] != 1:
        raise NotImplementedError("alpha")

    def weights() -> Tensor:
        return packing.random(n * k) if packing else row.random(n, k)

    def dense(weight: Tensor) -> Tensor:
        return packing.decode(weight, dtype).reshape(n, k) if packing else weight

    def gradients() -> list[Tensor | None]:
        return [row.random(m, n), None if activation == "none" else row.random(m, n)]

    def forward(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return activate(activation, F.linear(x, dense(weight), bias))

    def backward_input(weight: Tensor, dy: Tensor, preact: Tensor | None) -> Tensor:
        return activation_backward(activation, dy, preact) @ dense(weight)

    def backward_weight(x: Tensor, dy: Tensor, preact: Tensor | None) -> tuple[Tensor, ...]:
        dy = activation_backward(activation, dy, preact)
        return (dy.T @ x, dy.sum(0)) if biased else (dy.T @ x,)

    if row.kernel == "linear_forward":
        return Workload(forward, lambda: [row.random(m, k), weights(), row.random(n) if biased else None])
    if row.kernel == "linear_backward_input":
        return Workload(backward_input, lambda: [weights(), *gradients()])
    return Workload(backward_weight, lambda: [row.random(m, k), *gradients()])


def attention(row: Row) -> Workload:
    batch, tokens, heads, kv_heads, head_dim = row.sizes("batch", "tokens", "heads", "kv_heads", "head_dim")
    if any(row.flag(name) for name in ("segments", "sliding_window", "separate_lengths", "soft_cap")):
        raise NotImplementedError("attention.py times this row")
    causal = row.flag("causal", True)
    # PyTorch's only fused kernel for f32 takes no groups.
    shares_heads, scale = row.dtype == torch.float16, row.fields["scale"]

    def function(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if not shares_heads:
            k, v = k.repeat_interleave(heads // kv_heads, 2), v.repeat_interleave(heads // kv_heads, 2)
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=scale, enable_gqa=shares_heads)

    counts = (heads, kv_heads, kv_heads)
    return Workload(function, lambda: [row.random(batch, tokens, n, head_dim, grad=row.backward) for n in counts])


def embedding(row: Row) -> Workload:
    """A trained table is f32, as its gradient is here."""
    tokens, vocab, cols = row.sizes("tokens", "vocab", "cols")
    packing, dtype = FORMATS.get(row.parameters.get("weight_dtype", "")), row.dtype

    def function(ids: Tensor, weight: Tensor) -> Tensor:
        return packing.decode(weight[ids].flatten(0, 1), dtype) if packing else F.embedding(ids, weight).to(dtype)

    def table() -> Tensor:
        if packing:
            return packing.random(vocab * cols).unflatten(0, (vocab, -1))
        return row.random(vocab, cols).float().requires_grad_() if row.backward else row.random(vocab, cols)

    return Workload(function, lambda: [torch.randint(vocab, (tokens,)), table()])


def rope(row: Row) -> Workload:
    """The cosines and sines are ready in tables."""
    batch, tokens, heads, head_dim = row.sizes("batch", "tokens", "heads", "head_dim")
    interleaved = row.parameters.get("pairing") == "interleaved"
    rotary_dim = int(row.fields.get("rotary_dim", head_dim))
    table_shape = (batch if row.flag("explicit_positions") else 1, tokens, 1, rotary_dim // 2)

    def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        a, b = x.unflatten(-1, (-1, 2)).unbind(-1) if interleaved else x.chunk(2, -1)
        turned = [a * cos - b * sin, b * cos + a * sin]
        return torch.stack(turned, -1).flatten(-2) if interleaved else torch.cat(turned, -1)

    def rotate_partially(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        rotary, rest = x.split([rotary_dim, head_dim - rotary_dim], -1)
        return torch.cat([rotate(rotary, cos, sin), rest], -1)

    def arguments() -> list[Tensor | None]:
        x = row.random(batch, tokens, heads, head_dim, grad=row.backward)
        return [x, row.random(*table_shape), row.random(*table_shape)]

    return Workload(rotate_partially if rotary_dim < head_dim else rotate, arguments)


def gated(row: Row) -> Workload:
    shape, activation = row.sizes("rows", "cols"), row.parameters.get("activation", "silu")
    return Workload(
        lambda gate, up: activate(activation, gate) * up,
        lambda: [row.random(*shape, grad=row.backward), row.random(*shape, grad=row.backward)],
    )


def flat(row: Row) -> Workload:
    shape, alpha = row.sizes("len"), row.fields.get("alpha", 1)
    if row.kernel == "add":
        return Workload(lambda x, other: x.add(other, alpha=alpha), lambda: [row.random(*shape), row.random(*shape)])
    to = torch.float32 if row.parameters.get("to") == "f32" else torch.float16
    functions = {
        "scale": lambda x: alpha * x,
        "cast": lambda x: x.to(to, copy=True),
        "gradient_norm": lambda x: torch.linalg.vector_norm(x, dtype=torch.float32),
    }
    return Workload(functions[row.kernel], lambda: [row.random(*shape)])


def cross_entropy(row: Row) -> Workload:
    rows, cols, ignore_index = row.sizes("rows", "cols", "ignore_index")

    def loss(logits: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(logits, targets, ignore_index=ignore_index)

    return Workload(torch.func.grad_and_value(loss), lambda: [row.random(rows, cols), torch.randint(cols, (rows,))])


def adamw(row: Row) -> Workload:
    """PyTorch's fused optimizer or, for torch.compile, the formula."""
    (size,), settings = row.sizes("len"), {name: value for name, value in row.fields.items() if name != "len"}
    lr, beta1, beta2, eps, decay = (settings[name] for name in ("lr", "beta1", "beta2", "eps", "weight_decay"))
    if row.dtype != torch.float32:
        raise NotImplementedError("a gradient of another type than its weights")

    def function(weight: Tensor, grad: Tensor, m: Tensor, v: Tensor, step: Tensor) -> Tensor:
        if not torch.compiler.is_compiling():
            torch._fused_adamw_([weight], [grad], [m], [v], [], [step], **settings, amsgrad=False, maximize=False)
            return weight
        mean = m.lerp_(grad, 1 - beta1) / (1 - beta1**step)
        square = v.lerp_(grad * grad, 1 - beta2) / (1 - beta2**step)
        return weight.mul_(1 - lr * decay).sub_(lr * mean / (square.sqrt() + eps))

    return Workload(function, lambda: [*(row.random(size).abs() for _ in range(4)), torch.tensor(3.0)])


def create_sgd(row: Row) -> Workload:
    """PyTorch's fused optimizer or, for torch.compile, the formula."""
    (size,), settings = row.sizes("len"), {name: value for name, value in row.fields.items() if name != "len"}
    if row.dtype != torch.float32 or row.parameters.get("method", "momentum") != "momentum":
        raise NotImplementedError("an f16 gradient, or another method than momentum")

    def function(weight: Tensor, grad: Tensor, velocity: Tensor) -> Tensor:
        if not torch.compiler.is_compiling():
            flags = {"nesterov": False, "maximize": False, "is_first_step": False}
            torch._fused_sgd_([weight], [grad], [velocity], **settings, **flags)
            return weight
        direction = (1 - settings["dampening"]) * (grad + settings["weight_decay"] * weight)
        return weight.sub_(settings["lr"] * velocity.mul_(settings["momentum"]).add_(direction))

    return Workload(function, lambda: [row.random(size) for _ in range(3)])


def create_dropout(row: Row) -> Workload:
    """PyTorch stores the mask."""
    shape, p = row.sizes("len"), row.fields["p"]
    return Workload(lambda x: F.dropout(x, p), lambda: [row.random(*shape, grad=row.backward)])


def create_strided_copy(row: Row) -> Workload:
    shape = row.sizes(*(f"size{axis}" for axis in range(4)))

    def create_view(name: str) -> Tensor:
        offset, *strides = row.sizes(f"{name}_offset", *(f"{name}_stride{axis}" for axis in range(4)))
        extent = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        return row.random(offset + extent + 1).as_strided(shape, strides, offset).squeeze()

    return Workload(lambda x, y: y.copy_(x), lambda: [create_view("x"), create_view("y")])


def create_reduction(row: Row) -> Workload:
    """The gradient is in closed form, because autograd would return a broadcast view and write nothing."""
    outer, length, inner = row.sizes("outer", "len", "inner")
    is_mean = row.parameters.get("op") == "mean"

    def forward(x: Tensor, mask: Tensor | None) -> Tensor:
        if mask is None:
            return x.mean(1) if is_mean else x.sum(1)
        sums = x.where(mask, 0).sum(1)
        return sums / mask.sum(1) if is_mean else sums

    def backward(dy: Tensor, mask: Tensor | None) -> Tensor:
        if is_mean:
            dy = dy / (length if mask is None else mask.sum(1, keepdim=True))
        return dy.expand(outer, length, inner).contiguous() if mask is None else dy.where(mask, 0)

    def arguments() -> list[Tensor | None]:
        mask = row.random(outer, length, 1) > 1 if row.flag("masked") else None
        return [row.random(outer, 1 if row.backward else length, inner), mask]

    return Workload(backward if row.backward else forward, arguments)


def create_argmax(row: Row) -> Workload:
    return Workload(lambda x: x.argmax(1), lambda: [row.random(*row.sizes("rows", "cols"))])


def create_pooling(row: Row) -> Workload:
    """The images are in the channels-last memory format."""
    shape, count_padding = row.sizes("batch", "height", "width", "channels"), row.flag("count_padding", True)
    geometry = [row.sizes(f"{name}_height", f"{name}_width") for name in ("window", "stride", "padding")]
    is_mean = row.parameters.get("op") == "mean"

    def function(x: Tensor) -> Tensor:
        return F.avg_pool2d(x, *geometry, count_include_pad=count_padding) if is_mean else F.max_pool2d(x, *geometry)

    return Workload(function, lambda: [row.random(*shape).permute(0, 3, 1, 2).requires_grad_(row.backward)])


WORKLOADS: dict[str, Callable[[Row], Workload]] = {
    "rmsnorm_forward": norm,
    "rmsnorm_backward": norm,
    "layernorm_forward": norm,
    "layernorm_backward": norm,
    "head_rmsnorm_forward": create_head_norm,
    "head_rmsnorm_backward": create_head_norm,
    "causal_conv1d_forward": convolution,
    "causal_conv1d_backward": convolution,
    "conv2d_forward": conv2d,
    "conv2d_backward_input": conv2d,
    "conv2d_backward_weight": conv2d,
    "batched_matmul": batched_matmul,
    "linear_forward": linear,
    "linear_backward_input": linear,
    "linear_backward_weight": linear,
    "attention_forward": attention,
    "attention_backward": attention,
    "embedding_forward": embedding,
    "embedding_backward": embedding,
    "rope_forward": rope,
    "rope_backward": rope,
    "gated_forward": gated,
    "gated_backward": gated,
    "add": flat,
    "scale": flat,
    "cast": flat,
    "gradient_norm": flat,
    "cross_entropy": cross_entropy,
    "adamw": adamw,
    "sgd": create_sgd,
    "dropout_forward": create_dropout,
    "dropout_backward": create_dropout,
    "strided_copy": create_strided_copy,
    "reduce_forward": create_reduction,
    "reduce_backward": create_reduction,
    "argmax": create_argmax,
    "pool2d_forward": create_pooling,
    "pool2d_backward": create_pooling,
}


def workload(row: Row) -> Workload:
    """Raises `NotImplementedError` for a row that PyTorch has no like of."""
    if row.kernel not in WORKLOADS:
        raise NotImplementedError(row.kernel)
    for name in ("accumulate", "fused", "in_place", "segments", "sharded", "strided"):
        if row.flag(name):
            raise NotImplementedError(name)
    if "input_dtype" in row.parameters or "output_dtype" in row.parameters:
        raise NotImplementedError("mixed precision")
    return WORKLOADS[row.kernel](row)
