//! Grouped-query attention.

use kernel_testing::{Cases, Profile, check};

const BOTH: &str = "attention_forward,attention_backward scale=0.125";
/// Later settings of a line replace these.
const USUAL: &str = "dtype=f32,f16 batch=2 tokens=150 heads=4 kv_heads=2 head_dim=64";

fn usual(settings: &str) -> Cases {
    Cases::new(format!("{BOTH} {USUAL} {settings}"))
}

#[test]
fn every_variant() {
    Cases::new(format!("{BOTH} dtype=f16 batch=2 tokens=150 heads=4 kv_heads=2 head_dim=64")).every_variant().check();
}

#[test]
fn enough_blocks_to_fill_a_large_device() {
    check(format!("{BOTH} dtype=f16 batch=66 tokens=21 heads=4 kv_heads=2 head_dim=80"));
}

#[test]
fn devices_without_optional_features() {
    Cases::new(format!("{BOTH} batch=1 tokens=70 heads=2 kv_heads=1 head_dim=7,512")).on(Profile::Baseline).check();
}

#[test]
fn empty_tensors() {
    check(format!("{BOTH} dtype=f32,f16 batch=0,1 tokens=0 heads=4 kv_heads=2 head_dim=64"));
    check(format!("{BOTH} batch=0,1 tokens=3 heads=0 kv_heads=0 head_dim=64"));
    check("attention_forward batch=1 tokens=3 heads=4 kv_heads=2 head_dim=0 scale=1");
}

#[test]
fn sequences_of_any_length() {
    // With one key, the terms of `dq` and `dk` cancel.
    usual("tokens=1").floor(1.0).check();
    usual("batch=1 tokens=2,17,64,65,128,515").check();
}

#[test]
fn heads_of_other_sizes_and_groups() {
    usual("tokens=70 heads=3 kv_heads=1,3").check();
    check(format!("{BOTH} dtype=f16 batch=1 tokens=150 heads=2 kv_heads=1 head_dim=80,200"));
}

#[test]
fn enough_sequences_for_the_larger_blocks() {
    let many = Cases::new(format!("{BOTH} dtype=f16 batch=132 tokens=35 heads=2 kv_heads=1 head_dim=72"));
    many.input("k", |i, random| random + (i / 72 % 35) as f64 / 4.0).input("q", |_, random| random.abs()).check();
}

#[test]
fn gaps_between_tokens() {
    usual("tokens=70 q_stride=264 kv_stride=192").check();
}

#[test]
fn fused_projections() {
    check(format!("{BOTH} fused=true dtype=f16 batch=2 tokens=70 heads=4 kv_heads=2 head_dim=24 stride=0,200"));
}

#[test]
fn a_long_sequence_on_a_folded_grid() {
    Cases::new(format!("{BOTH} batch=1 tokens=2048 heads=4 kv_heads=1 head_dim=8")).on(Profile::NarrowGrid).check();
}

#[test]
fn scores_that_rise_fall_or_lie_far_from_zero() {
    let token = |i: usize| (i / 128 % 150) as f64;
    let forward = Cases::new(format!("attention_forward {USUAL} scale=0.125")).input("q", |_, random| random.abs());
    forward.clone().input("k", move |i, random| random + token(i) / 16.0).check();
    forward.clone().input("k", move |i, random| random - token(i) / 16.0).check();
    forward.input("k", |_, random| random - 8.0).check();
    usual("scale=0.5,-0.125").check();
}

#[test]
fn non_finite_values_show_in_outputs_and_stay_in_their_sequence() {
    for value in [f64::NAN, f64::INFINITY] {
        // Every query sees the second sequence's first token, and the first sequence's last token sees every key.
        usual("").input("v", move |i, random| if i == 150 * 128 { value } else { random }).check();
        usual("").input("dy", move |i, random| if i == 149 * 256 { value } else { random }).check();
    }
    usual("").input("q", |i, random| if i == 149 * 256 { f64::NAN } else { random }).check();
}

#[test]
#[should_panic(expected = "`heads` must be a multiple of `kv_heads`")]
fn uneven_groups_are_refused() {
    usual("kv_heads=3").check();
}

#[test]
fn segments_on_every_variant() {
    usual("segments=true dtype=f16").every_variant().check();
    usual("segments=true fused=true dtype=f16 batch=1 tokens=515 head_dim=24").check();
    usual("segments=true dtype=f32 tokens=0,1,70 head_dim=7").floor(0.1).on(Profile::Baseline).check();
}

#[test]
fn segments_that_end_at_and_beside_tile_and_block_edges() {
    for length in [1, 16, 65, 1000] {
        let cases =
            usual("segments=true dtype=f16 tokens=200 heads=2 kv_heads=1").floor(if length == 1 { 1.0 } else { 1e-3 });
        cases.input("segment_ids", move |i, _| (1000 - i / length) as f64).check();
    }
}

#[test]
fn tiles_of_other_segments_are_not_read() {
    // A masked weight times a NaN is a NaN, so only a skipped tile leaves the other segment finite.
    let cases = usual("segments=true batch=1 tokens=512 heads=1 kv_heads=1");
    let cases = cases.input("segment_ids", |i, _| (7 + i / 256) as f64);
    cases.clone().input("v", |i, random| if i == 0 { f64::NAN } else { random }).check();
    cases.input("dy", |i, random| if i == 511 * 64 { f64::NAN } else { random }).check();
}
