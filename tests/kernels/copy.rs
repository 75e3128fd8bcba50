//! The copy between strided views.

use kernel_testing::{Case, Cases, Instance, Profile, check};

/// Swaps the last two axes of a [2, 3, rows, cols] tensor.
fn describe_transpose(rows: u32, cols: u32) -> String {
    let (matrix, matrices) = (rows * cols, 3 * rows * cols);
    format!(
        "strided_copy size0=2 size1=3 size2={cols} size3={rows} x_stride0={matrices} x_stride1={matrix} x_stride2=1 \
         x_stride3={cols} y_stride0={matrices} y_stride1={matrix} y_stride2={rows}"
    )
}

/// From [batch, tokens, heads, head_dim] to [batch, heads, tokens, head_dim].
const PERMUTATION: &str = "strided_copy size0=2 size1=3 size2=37 size3=20 x_stride0=2220 x_stride1=20 x_stride2=60 \
                           y_stride0=2220 y_stride1=740 y_stride2=20";

#[test]
fn every_variant() {
    let lines = [describe_transpose(132, 68), describe_transpose(67, 129), PERMUTATION.to_owned()];
    let [first, second, third] = lines.map(|line| format!("{line} dtype=f32,f16"));
    Cases::new(first).and(second).and(third).every_variant().check();
}

#[test]
fn slices_concatenations_and_broadcasts() {
    check("strided_copy size2=37 size3=20 x_offset=0,3,8 x_stride2=0,40 y_offset=0,5,12 y_stride2=20,36");
    check("strided_copy size2=5 size3=3 x_stride2=11 x_stride3=0,3 y_stride2=5 y_stride3=2");
    check("strided_copy size2=20 size3=36 x_offset=1,4 x_stride2=1 x_stride3=24 y_offset=8 y_stride2=44");
}

#[test]
fn empty_and_single_elements() {
    check("strided_copy size0=0,1 size3=0,1 x_offset=0,5");
}

#[test]
fn accumulation() {
    check(format!("{PERMUTATION} accumulate=true"));
    check(format!("{} accumulate=true", describe_transpose(67, 17)));
}

#[test]
fn non_finite_values_are_copied() {
    let x = |i, random| [f64::NAN, random, f64::NEG_INFINITY, random, 65504.0][i % 5];
    Cases::new(format!("{} dtype=f16", describe_transpose(132, 68))).input("x", x).check();
}

#[test]
fn workgroup_sizes() {
    check(format!("{} workgroup_size=64,1024", describe_transpose(132, 68)));
}

#[test]
fn other_devices() {
    Cases::new(describe_transpose(132, 68)).on(Profile::Baseline).check();
    Cases::new(describe_transpose(132, 260)).and("strided_copy size3=274436").on(Profile::NarrowGrid).check();
}

#[test]
fn an_overlapping_destination_is_an_error() {
    for case in Case::expand("strided_copy size2=3 size3=8 x_stride2=8 y_stride2=0,1,7").unwrap() {
        let error = Instance::new(&case, Profile::Full).unwrap().call().variant().unwrap_err().to_string();
        assert!(error.contains("the view of `y` overlaps itself: `y_stride2`"), "{case}: {error}");
    }
}
