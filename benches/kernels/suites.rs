//! The named sets of rows, as lines of cases.

use fastrand::Rng;

pub fn table() -> Vec<String> {
    include_str!("table.txt").lines().map(str::to_owned).collect()
}

/// RMSNorm on tensors of 64 MiB: powers of two, the widths just past them, those of real models, and odd ones.
pub fn widths() -> Vec<String> {
    const WIDTHS: [u64; 32] = [
        128, 129, 136, 192, 256, 264, 384, 520, 576, 768, 896, 1024, 1031, 1032, 1536, 2048, 2056, 2560, 3072, 4095,
        4096, 4104, 5120, 6144, 7176, 8192, 8200, 11008, 12808, 14336, 16383, 16384,
    ];
    let line = |dtype: &str, size: u64, cols: u64| {
        let rows = (64_u64 << 20).div_ceil(size * cols);
        format!("rmsnorm_forward,rmsnorm_backward dtype={dtype} rows={rows} cols={cols}")
    };
    WIDTHS.iter().flat_map(|&cols| [line("f32", 4, cols), line("f16", 2, cols)]).collect()
}

/// Draws the parameters and fields of one row.
type Sampler = fn(&mut Draw) -> String;

/// Every kernel that the sweep covers.
const SAMPLERS: &[(&str, Sampler)] = &[
    ("rmsnorm_forward", norm),
    ("rmsnorm_backward", norm),
    ("layernorm_forward", norm),
    ("layernorm_backward", norm),
    ("causal_conv1d_forward", convolution),
    ("causal_conv1d_backward", convolution),
    ("linear_forward", linear),
    ("linear_forward", quantized_linear),
    ("linear_backward_input", linear),
    ("linear_backward_input", quantized_linear),
    ("linear_backward_weight", linear),
    ("attention_forward", attention),
    ("attention_backward", attention),
    ("embedding_forward", embedding),
    ("embedding_backward", embedding),
    ("rope_forward", rope),
    ("rope_backward", rope),
    ("gated_forward", gated),
    ("gated_backward", gated),
    ("add", flat),
    ("scale", flat),
    ("cast", flat),
    ("cross_entropy", cross_entropy),
    ("gradient_norm", |draw| format!("{} max_norm=1 growth_interval=0", flat(draw))),
    ("adamw", |draw| format!("{} lr=0.001 beta1=0.9 beta2=0.999 weight_decay=0.01", flat(draw))),
    ("gated_delta_rule_forward", delta_rule),
    ("gated_delta_rule_backward", delta_rule),
    ("sgd", |draw| format!("{} lr=0.001 momentum=0.9 dampening=0 weight_decay=0.01", flat(draw))),
    ("dropout_forward", sample_dropout),
    ("dropout_backward", sample_dropout),
    ("strided_copy", sample_copy),
    ("reduce_forward", sample_reduction),
    ("reduce_backward", sample_reduction),
    ("argmax", sample_matrix),
    ("pool2d_forward", sample_pooling),
    ("pool2d_backward", sample_pooling),
    ("attention_forward", sample_masked_attention),
    ("attention_backward", sample_masked_attention),
    ("head_rmsnorm_forward", sample_head_norm),
    ("head_rmsnorm_backward", sample_head_norm),
];

/// Random shapes that nothing was tuned to: `count` for each sampler and dtype.
pub fn sweep(seed: u64, count: usize) -> Vec<String> {
    let mut draw = Draw { rng: Rng::with_seed(seed), turn: 0 };
    let mut lines = Vec::new();
    for (kernel, sampler) in SAMPLERS {
        for dtype in ["f32", "f16"].repeat(count) {
            draw.turn += 1;
            lines.push(format!("{kernel} dtype={dtype} {}", sampler(&mut draw)));
        }
    }
    lines
}

fn norm(draw: &mut Draw) -> String {
    let cols = draw.width();
    format!("activation={} rows={} cols={cols}", draw.activation(), draw.elements().div_ceil(cols))
}

fn convolution(draw: &mut Draw) -> String {
    let (channels, batch) = (draw.width(), draw.between(1, 16));
    let tokens = draw.elements().div_ceil(batch * channels);
    let (activation, bias, taps) = (draw.activation(), draw.rng.bool(), draw.pick(&[2, 3, 4, 4, 4, 7, 16]));
    format!("activation={activation} bias={bias} taps={taps} batch={batch} tokens={tokens} channels={channels}")
}

fn linear(draw: &mut Draw) -> String {
    let k = draw.width();
    product(draw, k)
}

fn quantized_linear(draw: &mut Draw) -> String {
    let format = reference::Format::ALL[draw.turn % reference::Format::ALL.len()];
    let k = draw.width().next_multiple_of(format.block_len as u64);
    format!("weight_dtype={} {}", format.name, product(draw, k))
}

fn product(draw: &mut Draw, k: u64) -> String {
    let n = draw.width();
    let tokens = draw.between(8, 8192).min((1 << 36) / (n * k));
    let m = if draw.rng.bool() { tokens.next_power_of_two() } else { tokens };
    format!("activation={} m={m} n={n} k={k}", draw.activation())
}

fn attention(draw: &mut Draw) -> String {
    let (kv_heads, head_dim) = (draw.pick(&[2, 4, 8]), draw.pick(&[64, 64, 80, 128, 128, 256]));
    let (batch, tokens, heads) = (draw.between(1, 4), draw.between(128, 4096), kv_heads * draw.pick(&[1, 2, 4]));
    format!("batch={batch} tokens={tokens} heads={heads} kv_heads={kv_heads} head_dim={head_dim} scale=0.1")
}

fn sample_masked_attention(draw: &mut Draw) -> String {
    let (causal, segments, window) = (draw.rng.bool(), draw.rng.bool(), draw.between(128, 4096));
    format!("causal={causal} segments={segments} sliding_window=true {} window={window}", attention(draw))
}

fn sample_head_norm(draw: &mut Draw) -> String {
    let (heads, head_dim) = (draw.between(2, 32), draw.pick(&[64, 80, 128, 256]));
    let (tokens, stride) = (draw.elements().div_ceil(heads * head_dim), (heads + draw.pick(&[0, 4])) * head_dim);
    format!("tokens={tokens} heads={heads} head_dim={head_dim} x_stride={stride}")
}

fn delta_rule(draw: &mut Draw) -> String {
    let (key_heads, key_dim) = (draw.pick(&[2, 4, 8]), draw.pick(&[64, 96, 128, 128, 256]));
    let (heads, value_dim) = (key_heads * draw.pick(&[1, 2]), draw.pick(&[64, 128, 128, 192]));
    let (segments, batch, tokens) = (draw.rng.bool(), draw.between(1, 4), draw.between(128, 4096));
    let sizes = format!("heads={heads} key_heads={key_heads} key_dim={key_dim} value_dim={value_dim}");
    format!("segments={segments} batch={batch} tokens={tokens} {sizes} scale=0.1")
}

fn embedding(draw: &mut Draw) -> String {
    let cols = draw.width();
    format!("tokens={} vocab={} cols={cols}", draw.between(512, 8192), draw.elements().div_ceil(cols).max(8192))
}

fn rope(draw: &mut Draw) -> String {
    let (pairing, heads) = (draw.pick(&["half_split", "interleaved"]), draw.between(2, 32));
    let (batch, head_dim) = (draw.between(1, 16), draw.pick(&[64, 80, 128, 256]));
    let tokens = draw.elements().div_ceil(batch * heads * head_dim);
    format!("pairing={pairing} batch={batch} tokens={tokens} heads={heads} head_dim={head_dim}")
}

fn gated(draw: &mut Draw) -> String {
    let (activation, cols) = (draw.pick(&["silu", "gelu", "gelu_tanh"]), draw.width());
    format!("activation={activation} rows={} cols={cols}", draw.elements().div_ceil(cols))
}

fn flat(draw: &mut Draw) -> String {
    format!("len={}", draw.elements().next_multiple_of(draw.pick(&[1, 8])))
}

fn cross_entropy(draw: &mut Draw) -> String {
    let cols = draw.pick(&[1000, 32000, 49152, 50257, 128256, 151936, 256000]);
    format!("rows={} cols={cols} ignore_index=0 scale=64", draw.elements().div_ceil(cols).max(64))
}

fn sample_dropout(draw: &mut Draw) -> String {
    format!("{} p=0.1 seed=1 stream=0 step=0", flat(draw))
}

/// A transpose, or a slice of half of each row.
fn sample_copy(draw: &mut Draw) -> String {
    let cols = draw.width();
    let rows = draw.elements().div_ceil(cols).next_multiple_of(draw.pick(&[1, 8]));
    let [row_stride, column_stride] = draw.pick(&[[1, rows], [2 * cols, 1]]);
    format!("size2={rows} size3={cols} x_stride2={row_stride} x_stride3={column_stride} y_stride2={cols}")
}

/// Along the rows of a matrix, down its columns, or over the tokens of each sequence.
fn sample_reduction(draw: &mut Draw) -> String {
    let (cols, batch) = (draw.width(), draw.between(2, 64));
    let rows = draw.elements().div_ceil(cols);
    let [outer, len, inner] = draw.pick(&[[rows, cols, 1], [1, rows, cols], [batch, rows.div_ceil(batch), cols]]);
    format!("op={} masked={} outer={outer} len={len} inner={inner}", draw.pick(&["sum", "mean"]), draw.rng.bool())
}

fn sample_matrix(draw: &mut Draw) -> String {
    let cols = draw.width();
    format!("rows={} cols={cols}", draw.elements().div_ceil(cols))
}

fn sample_pooling(draw: &mut Draw) -> String {
    let (width, channels) = (draw.between(14, 224), draw.pick(&[3, 32, 64, 96, 256]));
    let height = draw.elements().div_ceil(width * channels).max(14);
    let (op, [window, stride, padding]) = (draw.pick(&["max", "mean"]), draw.pick(&[[2, 2, 0], [3, 2, 1], [3, 1, 1]]));
    let geometry = ["height", "width"]
        .map(|axis| format!("window_{axis}={window} stride_{axis}={stride} padding_{axis}={padding}"));
    format!("op={op} batch=1 height={height} width={width} channels={channels} {}", geometry.join(" "))
}

struct Draw {
    rng: Rng,
    /// Counts rows. Choices that take turns are all covered by even a short sweep.
    turn: usize,
}

impl Draw {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Each order of magnitude is as likely as the next.
    fn between(&mut self, low: u64, high: u64) -> u64 {
        (low as f64 * (high as f64 / low as f64).powf(self.rng.f64())).round() as u64
    }

    fn elements(&mut self) -> u64 {
        self.between(1 << 16, 1 << 26)
    }

    /// A width of Llama, Qwen, Gemma or GPT-2 half of the time, otherwise an aligned or a ragged one.
    fn width(&mut self) -> u64 {
        const MODELS: [u64; 18] =
            [576, 768, 896, 1024, 1152, 1280, 1536, 1600, 2048, 2304, 3072, 3584, 4096, 4864, 5120, 8192, 11008, 14336];
        match self.rng.u8(..4) {
            0 => self.between(64, 16384),
            1 => self.between(64, 16384).next_multiple_of(8),
            _ => self.pick(&MODELS),
        }
    }

    fn activation(&self) -> &'static str {
        let turns = ["none", "relu", "none", "gelu", "none", "gelu_tanh", "silu"];
        turns[self.turn % turns.len()]
    }
}
