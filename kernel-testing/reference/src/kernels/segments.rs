//! Sequences that are packed from several segments.

use super::named;
use crate::{Call, Tensors};

/// Whether `segment_ids` holds ids already, and not the random numbers that the harness starts with.
fn has_segment_ids(call: &Call) -> bool {
    call.tensors.get("segment_ids").is_none_or(|ids| ids.iter().any(|&id| id > 2.0))
}

/// Segments of 1 to 100 tokens, whose ids are in no order and continue from one sequence into the next.
pub(super) fn generate_segment_ids(call: &Call) -> Tensors {
    if has_segment_ids(call) {
        return Tensors::new();
    }
    let mut rng = fastrand::Rng::with_seed(0);
    let segments = (1_u32..).flat_map(|index| {
        let max_length = if rng.bool() { 8 } else { 100 };
        std::iter::repeat_n(f64::from(index.wrapping_mul(0x9e37_79b9)), rng.usize(1..=max_length))
    });
    named([("segment_ids", segments.take(call.tensors["segment_ids"].len()).collect())])
}

/// For each token of the batch, the number of earlier ones in its segment, or without `segments` in its sequence.
pub(super) fn compute_positions(call: &Call) -> Vec<usize> {
    let [batch, tokens] = call.sizes(["batch", "tokens"]);
    let segment_ids = call.flag("segments", false).then(|| call.tensor("segment_ids"));
    let mut positions = vec![0; batch * tokens];
    for row in (0..batch * tokens).filter(|row| row % tokens > 0) {
        if segment_ids.is_none_or(|ids| ids[row] == ids[row - 1]) {
            positions[row] = positions[row - 1] + 1;
        }
    }
    positions
}
