//! RMSNorm and LayerNorm.

use kernel_testing::{Case, Cases, Instance, Profile, check};

const FORWARD: &str = "rmsnorm_forward,layernorm_forward";
const BACKWARD: &str = "rmsnorm_backward,layernorm_backward";
const ALL: &str = "rmsnorm_forward,rmsnorm_backward,layernorm_forward,layernorm_backward";

#[test]
fn every_variant() {
    Cases::new(format!("{ALL} rows=5 cols=128,4096,100000")).every_variant().check();
}

#[test]
fn every_kind_of_width() {
    check(format!("{ALL} rows=5 cols=7,768,1031,2052,8200,16384"));
}

#[test]
fn f16_at_every_kind_of_width() {
    check(format!("{ALL} dtype=f16 rows=3 cols=7,130,768,1031,16384"));
    check("rmsnorm_forward,layernorm_backward dtype=f16 rows=3 cols=100000,100003");
}

#[test]
fn devices_without_optional_features() {
    Cases::new(format!("{ALL} rows=5 cols=7,768,8200")).on(Profile::Baseline).check();
    Cases::new("rmsnorm_forward,layernorm_backward dtype=f16 rows=5 cols=1031,4096").on(Profile::F16Only).check();
}

#[test]
fn the_most_buffers_fit_default_limits() {
    let case = "layernorm_backward activation=silu accumulate=true rows=0,5 cols=7,128,8200";
    Cases::new(case).on(Profile::Baseline).check();
}

#[test]
fn empty_tensors() {
    check(format!("{ALL} rows=0 cols=128"));
    check(format!("{BACKWARD} rows=0,3,2000 cols=0"));
    check("layernorm_backward accumulate=true rows=0 cols=128");
}

#[test]
fn one_row_or_one_column() {
    check(format!("{ALL} rows=1 cols=128"));
    // A lone column normalizes to a constant, so `dx` is what rounding leaves of terms that cancel.
    Cases::new(format!("{ALL} rows=1,13 cols=1")).floor(1.0).check();
}

#[test]
fn many_rows_to_a_workgroup() {
    check(format!("{ALL} rows=2503 cols=128"));
    check("layernorm_backward rows=301 cols=4096,8200");
}

#[test]
fn weight_gradients_of_one_chunk_and_of_several() {
    check(format!("{BACKWARD} dtype=f16 rows=1024,1025,1536,1537,2503 cols=7,768"));
    check(
        "layernorm_backward activation=gelu accumulate=true residual=true saved_stats=true,false rows=1601 cols=7,72",
    );
    check("layernorm_backward rows=131 cols=30000");
    Cases::new(format!("{BACKWARD} rows=1601 cols=72")).every_variant().check();
    Cases::new("layernorm_backward saved_stats=true,false rows=1601 cols=520").on(Profile::NarrowGrid).check();
}

#[test]
fn more_rows_than_a_grid_has_workgroups() {
    check(format!("{ALL} rows=70001 cols=7"));
    // Narrow rows share a workgroup, so it takes this many to fold the grid.
    check("rmsnorm_forward workgroup_size=64 dtype=f16 rows=4200001 cols=1");
}

#[test]
fn surplus_workgroups_of_a_folded_grid_write_nothing() {
    Cases::new(format!("{ALL} rows=67 cols=4096")).on(Profile::NarrowGrid).check();
    Cases::new("rmsnorm_backward weight_grad=false rows=67 cols=4096").on(Profile::NarrowGrid).check();
}

#[test]
fn activations() {
    check("rmsnorm_forward,rmsnorm_backward activation=relu,gelu,gelu_tanh,silu rows=5 cols=128");
    check("layernorm_forward,layernorm_backward activation=relu,gelu dtype=f16 rows=5 cols=1031");
    check(format!("{ALL} activation=silu rows=2 cols=100000"));
}

#[test]
fn activations_far_from_zero() {
    for size in [11.0, 100.0] {
        Cases::new("rmsnorm_forward,rmsnorm_backward activation=relu,gelu,gelu_tanh,silu rows=5 cols=128")
            .input("x", |_, random| random.signum())
            .input("weight", move |_, _| size)
            .check();
    }
}

#[test]
fn weights_of_another_type() {
    check(format!("{ALL} dtype=f32 weight_dtype=f16 rows=3 cols=768"));
    check("rmsnorm_backward,layernorm_forward dtype=f16 weight_dtype=f32 rows=3 cols=7");
}

#[test]
fn workgroup_sizes_and_reductions() {
    check("rmsnorm_forward,layernorm_backward workgroup_size=64,128,256 reduction=tree,subgroup rows=9 cols=768");
}

#[test]
fn frozen_weights() {
    check(format!("{BACKWARD} weight_grad=false rows=37 cols=7,768,100000"));
}

#[test]
fn accumulation() {
    check(format!("{BACKWARD} accumulate=true rows=37 cols=7,768,100000"));
}

#[test]
fn fused_residual() {
    check(format!("{ALL} residual=true rows=5 cols=7,768"));
    check("rmsnorm_forward,rmsnorm_backward residual=true dtype=f16 rows=5 cols=768,100000");
}

#[test]
fn recomputed_statistics() {
    check("layernorm_backward saved_stats=false rows=5 cols=7,768,100000 eps=0.1");
    check("layernorm_backward saved_stats=false activation=gelu_tanh dtype=f16 rows=5 cols=4096");
}

#[test]
fn eps_is_inside_the_root() {
    check(format!("{FORWARD} rows=3 cols=128 eps=0,0.5"));
    Cases::new(format!("{ALL} rows=3 cols=128")).input("x", |_, _| 0.0).check();
}

#[test]
fn variance_is_centred() {
    for kernel in ["layernorm_forward", "layernorm_backward saved_stats=false"] {
        for cols in [768, 100_000] {
            Cases::new(format!("{kernel} rows=2 cols={cols}")).input("x", |i, _| 100.0 + i as f64 / 1000.0).check();
        }
    }
}

#[test]
fn squares_that_overflow_f16() {
    Cases::new(format!("{ALL} dtype=f16 rows=3 cols=7,768"))
        .input("x", |_, random| 800.0 * random.signum() + 20.0 * random)
        .input("dy", |_, random| 100.0 * random)
        .check();
}

#[test]
fn sums_are_f32_under_f16() {
    let cases = Cases::new("layernorm_backward dtype=f16 rows=20000 cols=7");
    cases.input("dy", |_, random| 4.0 + random).check();
    Cases::new(format!("{FORWARD} dtype=f16 rows=3 cols=16384")).input("x", |_, random| 4.0 + random).check();
}

#[test]
fn non_finite_values_show_in_outputs() {
    let at = |index, value| move |i, random| if i == index { value } else { random };
    for kernels in [ALL, "rmsnorm_forward,rmsnorm_backward activation=relu,gelu,gelu_tanh,silu"] {
        let cases = Cases::new(format!("{kernels} rows=5 cols=128"));
        for value in [f64::NAN, f64::INFINITY] {
            cases.clone().input("x", at(200, value)).check();
            cases.clone().input("dy", at(200, value)).check();
            cases.clone().input("weight", at(9, value)).check();
        }
    }
}

#[test]
fn gradients_that_overflow_f16_are_infinite() {
    Cases::new(format!("{BACKWARD} dtype=f16 rows=3 cols=768"))
        .input("weight", |_, _| 8.0)
        .input("dy", |i, random| if i == 5 { 60000.0 } else { random })
        .check();
}

#[test]
fn an_empty_row_has_no_statistics() {
    check(format!("{FORWARD} rows=3 cols=0"));
}

#[test]
fn the_largest_workgroups_hold_several_teams() {
    check("layernorm_backward,rmsnorm_backward dtype=f16 workgroup_size=1024 rows=40 cols=768");
}

#[test]
fn partial_sums_of_wide_rows_fit_a_binding() {
    let case = &Case::expand("layernorm_backward rows=140 cols=131072").unwrap()[0];
    let instance = Instance::new(case, Profile::Baseline).unwrap();
    assert!(instance.call().scratch_bytes().unwrap() <= 128 << 20);
}

/// So a batch that was recorded with the most rows can be set to any fewer.
#[test]
fn fewer_rows_need_no_more_scratch() {
    let cases = Case::expand("layernorm_backward rows=1,1536,1537,2048,2049,4096,4097,20000 cols=520").unwrap();
    let scratch = |case| Instance::new(case, Profile::Baseline).unwrap().call().scratch_bytes().unwrap();
    let sizes: Vec<_> = cases.iter().map(scratch).collect();
    assert!(sizes.is_sorted() && sizes.first() < sizes.last(), "{sizes:?}");
}

#[test]
fn a_residual_stream_past_the_range_of_f16() {
    let kernels = "rmsnorm_forward,rmsnorm_backward,layernorm_forward,layernorm_backward";
    let cases = Cases::new(format!("{kernels} dtype=f16 input_dtype=f32 residual=true rows=5 cols=72"));
    cases.input("x", |_, random| 1e5 * random).check();
}
