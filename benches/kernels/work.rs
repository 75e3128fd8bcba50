//! The least work that a call must do.

use anyhow::Result;
use kernel_testing::{Instance, ReferenceCheck, Tensor};

/// The length of a segment in the timed attention calls. `comparison/attention.py` has the same.
const SEGMENT_LENGTH: usize = 700;

/// The operations in its matrix products.
pub fn flops(instance: &Instance) -> f64 {
    let field = |name| field(instance, name);
    // One matmul of attention. The forward kernel has two, and its gradient five.
    let attention = || 2.0 * field("batch") * field("heads") * count_visible_pairs(instance) * field("head_dim");
    // One product of a vector with the state for each token. The recurrence has three, and its gradient six.
    let state = 2.0 * field("batch") * field("tokens") * field("heads") * field("key_dim") * field("value_dim");
    match instance.kernel.as_str() {
        "linear_forward" | "linear_backward_input" | "linear_backward_weight" => {
            2.0 * field("m") * field("n") * field("k")
        }
        "batched_matmul" => 2.0 * field("batch") * field("m") * field("n") * field("k"),
        "conv2d_forward" | "conv2d_backward_input" | "conv2d_backward_weight" => {
            let count_windows = |extent| {
                ((field(extent) + 2.0 * field("padding") - field("kernel_size")) / field("stride")).floor() + 1.0
            };
            let pixel_count = field("batch") * count_windows("height") * count_windows("width");
            2.0 * pixel_count * field("kernel_size").powi(2) * field("in_channels") * field("out_channels")
        }
        "attention_forward" => 2.0 * attention(),
        "attention_backward" => 5.0 * attention(),
        "gated_delta_rule_forward" => 3.0 * state,
        "gated_delta_rule_backward" => 6.0 * state,
        _ => 0.0,
    }
}

/// The pairs of a query and a key that attention's masks leave visible, in one head of one sequence.
fn count_visible_pairs(instance: &Instance) -> f64 {
    let is_enabled = |name| instance.parameter(name) == Some("true");
    let (query_count, key_count) = (field(instance, "tokens") as usize, count_keys(instance));
    let window = if is_enabled("sliding_window") { field(instance, "window") as usize } else { key_count };
    let segment_length = if is_enabled("segments") { SEGMENT_LENGTH } else { key_count.max(1) };
    let count_visible_keys = |query: usize| {
        let position = (key_count + query).saturating_sub(query_count);
        let segment_start = position / segment_length * segment_length;
        let end = position + if instance.parameter("causal") == Some("false") { window } else { 1 };
        let start = (position + 1).saturating_sub(window).max(segment_start);
        end.min(segment_start + segment_length).min(key_count).saturating_sub(start)
    };
    (0..query_count).map(count_visible_keys).sum::<usize>() as f64
}

fn count_keys(instance: &Instance) -> usize {
    field(instance, if instance.parameter("separate_lengths") == Some("true") { "kv_tokens" } else { "tokens" })
        as usize
}

/// The bytes that it reads and writes, if it does each once.
pub fn bytes(instance: &Instance, reference_check: &ReferenceCheck) -> Result<usize> {
    // A view's gaps are neither read nor written, and the checked shape may have gaps where the timed one has none.
    if instance.kernel == "strided_copy" {
        let count: f64 = ["size0", "size1", "size2", "size3"].iter().map(|name| field(instance, name)).product();
        let passes = 2 + usize::from(instance.parameter("accumulate") == Some("true"));
        return Ok(count as usize * instance.tensors()?[0].element.size() * passes);
    }
    // The reference reads a strided output only to check that its gaps are unchanged.
    let is_strided_output = |name: &str| instance.kernel.starts_with("head_rmsnorm") && ["y", "dx"].contains(&name);
    let passes = |name: &str, written: bool| {
        usize::from(reference_check.contents(name).is_some() && !is_strided_output(name)) + usize::from(written)
    };
    let touched = |tensor: &Tensor| match (instance.kernel.as_str(), tensor.name.as_str()) {
        ("embedding_forward", "weight") => {
            (tensor.size() as f64 * (field(instance, "tokens") / field(instance, "vocab")).min(1.0)) as usize
        }
        // The gaps between the heads are not accessed.
        ("head_rmsnorm_forward" | "head_rmsnorm_backward", "x" | "y" | "dx" | "dy") => {
            ["tokens", "heads", "head_dim"].map(|name| field(instance, name) as usize).iter().product::<usize>()
                * tensor.element.size()
        }
        _ => tensor.size(),
    };
    Ok(instance.tensors()?.iter().map(|tensor| touched(tensor) * passes(&tensor.name, tensor.writable)).sum())
}

/// Ids from all over an embedding's table. Those of a smaller shape, repeated, would keep its rows in the cache.
pub fn scattered_ids(instance: &Instance, tensor: &Tensor) -> Option<Vec<u8>> {
    let (mut rng, vocab) = (fastrand::Rng::with_seed(0), field(instance, "vocab") as u32);
    (tensor.name == "ids").then(|| (0..tensor.len).flat_map(|_| rng.u32(..vocab.max(1)).to_le_bytes()).collect())
}

/// Attention's ids for segments of [`SEGMENT_LENGTH`], on which its time depends.
pub fn generate_segment_ids(instance: &Instance, tensor: &Tensor) -> Option<Vec<u8>> {
    let capacity = count_keys(instance).max(field(instance, "kv_capacity") as usize);
    let ids = (0..tensor.len).flat_map(|index| ((index % capacity / SEGMENT_LENGTH) as u32).to_le_bytes());
    (instance.kernel.starts_with("attention_") && tensor.name == "segment_ids").then(|| ids.collect())
}

fn field(instance: &Instance, name: &str) -> f64 {
    instance.fields.iter().find(|field| field.name == name).map_or(0.0, |field| field.value)
}
