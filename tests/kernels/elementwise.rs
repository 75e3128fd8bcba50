//! Add, scale, cast and the gated activations.

use kernel_testing::{Cases, Profile, check};

const GATED: &str = "gated_forward,gated_backward";

fn each_kernel(dtypes: &str, lengths: &str) -> Cases {
    Cases::new(format!("add,scale dtype={dtypes} in_place=false,true len={lengths} alpha=-0.75"))
        .and(format!("cast dtype={dtypes} to={dtypes} len={lengths}"))
        .and(format!("{GATED} dtype={dtypes} rows=3 cols={lengths}"))
}

#[test]
fn every_variant_and_length() {
    each_kernel("f32,f16", "0,1,4099,8196").every_variant().check();
    check(format!("{GATED} rows=0 cols=8 stride=0,12"));
}

#[test]
fn devices_without_optional_features() {
    each_kernel("f32", "7,8196").on(Profile::Baseline).check();
}

#[test]
fn surplus_workgroups_of_a_folded_grid_write_nothing() {
    each_kernel("f32", "137217,137220").on(Profile::NarrowGrid).check();
}

#[test]
fn workgroup_sizes() {
    check("add workgroup_size=64,128,256 len=8196");
}

#[test]
fn gates_in_place_fused_and_with_gaps_between_rows() {
    check(format!("{GATED} fused=false,true in_place=false,true rows=37 cols=24 stride=0,52"));
    check(format!("{GATED} dtype=f16 fused=true in_place=true rows=37 cols=7,24 stride=51"));
}

#[test]
fn gate_activations_near_and_far_from_zero() {
    let cases = Cases::new(format!("{GATED} activation=none,relu,gelu,gelu_tanh,silu rows=5 cols=64"));
    cases.clone().check();
    for size in [11.0, 100.0, 2e13, 1e20, 1e37] {
        cases.clone().input("gate", move |_, random| size * random.signum()).check();
    }
}

#[test]
fn non_finite_values_show_in_outputs() {
    for (input, value) in [("x", f64::NAN), ("x", f64::INFINITY), ("gate", f64::NAN), ("up", f64::INFINITY)] {
        each_kernel("f32,f16", "8").input(input, move |i, random| if i == 5 { value } else { random }).check();
    }
}

#[test]
fn results_that_overflow_f16_are_infinite() {
    let large = |size| move |i, random| if i == 5 { size } else { random };
    Cases::new("cast to=f16 len=7,8").input("x", large(7e4)).check();
    Cases::new("add,scale dtype=f16 len=8 alpha=1e5").input("x", large(6e4)).check();
}

#[test]
#[should_panic(expected = "`stride` is shorter than a row")]
fn a_stride_shorter_than_a_row_is_refused() {
    check("gated_forward fused=true rows=2 cols=8 stride=8");
}
