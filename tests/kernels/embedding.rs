//! Embedding lookup and its gradient.

use kernel_testing::{Cases, Profile, check};

const BOTH: &str = "embedding_forward,embedding_backward";

#[test]
fn every_variant() {
    Cases::new(format!("{BOTH} dtype=f32,f16 tokens=301 vocab=97 cols=7,263,264")).every_variant().check();
}

#[test]
fn devices_without_optional_features() {
    Cases::new(format!("{BOTH} tokens=301 vocab=97 cols=7,72")).on(Profile::Baseline).check();
}

#[test]
fn few_tokens_in_one_pass() {
    let cases = Cases::new("embedding_backward accumulate=false,true tokens=0,4096,4097 vocab=5,1031 cols=263");
    cases.clone().check();
    cases.input("ids", |i, _| [4.0, 4.0, 1031.0, f64::from(u32::MAX)][i % 4]).check();
    check("embedding_backward workgroup_size=64,128 tokens=1000 vocab=9001 cols=8");
}

#[test]
fn empty_and_least_tensors() {
    check(format!("{BOTH} tokens=0,1 vocab=0,1 cols=0,1"));
}

#[test]
fn tables_of_another_type() {
    check("embedding_forward dtype=f32,f16 weight_dtype=f32,f16 tokens=31 vocab=97 cols=72");
}

#[test]
fn quantized_tables() {
    check("embedding_forward dtype=f32,f16 weight_dtype=q4_k,q5_k,q6_k tokens=31 vocab=7 cols=768");
    check("embedding_forward dtype=f32,f16 weight_dtype=q8_0,q5_0,q4_0 tokens=31 vocab=7 cols=96");
    check("embedding_forward weight_dtype=q2_k,q3_k,iq4_xs tokens=31 vocab=7 cols=768");
    check("embedding_forward weight_dtype=q4_1,q5_1,iq4_nl tokens=31 vocab=7 cols=96");
}

#[test]
fn shards_of_a_table() {
    let sizes = "sharded=true tokens=301 vocab=97 vocab_offset=0,40";
    let cases = Cases::new(format!("{BOTH} {sizes} cols=72")).and(format!("embedding_backward {sizes} cols=264"));
    let cases = cases.and(format!("embedding_forward weight_dtype=q8_0 {sizes} cols=96"));
    cases.input("ids", |i, _| if i == 7 { f64::from(u32::MAX) } else { (i % 150) as f64 }).check();
}

#[test]
fn accumulation() {
    check("embedding_backward accumulate=true tokens=0,31 vocab=97 cols=7,72");
}

#[test]
fn large_tables() {
    check(format!("{BOTH} tokens=20011 vocab=70001 cols=7"));
}

#[test]
fn surplus_workgroups_of_a_folded_grid_write_nothing() {
    Cases::new(format!("{BOTH} tokens=20011 vocab=2477 cols=7")).on(Profile::NarrowGrid).check();
    Cases::new("embedding_backward tokens=301 vocab=1031 cols=131").on(Profile::NarrowGrid).check();
}

#[test]
fn one_id_for_the_most_tokens() {
    let cases = Cases::new("embedding_backward dtype=f32,f16 tokens=262144 vocab=3 cols=7,8").input("ids", |_, _| 1.0);
    cases.clone().check();
    cases.input("dy", |_, _| 4.0).check();
}

#[test]
fn an_id_past_the_table_reads_nan_and_adds_nothing() {
    let ids = |i, _| [5.0, 97.0, 96.0, f64::from(u32::MAX)][i % 4];
    Cases::new(format!("{BOTH} dtype=f32,f16 tokens=31 vocab=97 cols=72")).input("ids", ids).check();
}

#[test]
fn a_non_finite_gradient_stays_in_its_row() {
    let dy = |i, random| if i == 700 { f64::NAN } else { random };
    Cases::new("embedding_backward tokens=31 vocab=97 cols=72").input("dy", dy).check();
}
