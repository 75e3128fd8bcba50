//! `gradcheck`.

use crate::run::serialize_floats;
use crate::{Folder, contains};

const SQUARE: &str = "gradcheck square.wgsl.tera square.wgsl.tera";

fn create_directory() -> Folder {
    let directory = Folder::new();
    directory.write("square.wgsl.tera", include_str!("square.wgsl.tera"));
    directory
}

#[test]
fn built_in_pairs_pass() {
    let directory = Folder::new();
    let report = directory.succeeds("gradcheck rmsnorm_forward rmsnorm_backward --set rows=2 --set cols=5");
    contains(&report, &["dx: ok, 10 elements", "dweight: ok, 5 elements"]);
    let report = directory.succeeds("gradcheck rope_forward rope_backward in_place=true --alias dy=dx --samples 4");
    contains(&report, &["--set stride=0", "dy: ok, 4 elements (a sample of", "not checked: `frequencies`"]);
}

#[test]
fn a_wrong_gradient_fails_with_its_worst_element() {
    let directory = create_directory();
    let command = format!("{SQUARE} --set rows=2 --set cols=3");
    contains(&directory.succeeds(&command), &["dx: ok, 6 elements"]);
    directory.fails(&format!("{command} wrong_index=5"), &["do not match `dx`", "1 of 6", "the worst is dx[1, 2] ="]);
    directory.succeeds(&format!("{command} --forward wrong_index=5"));
    directory.succeeds(&format!("{command} --backward wrong_index=5 --tolerance 0.02"));
}

#[test]
fn given_tensors_set_the_sizes_and_may_lie_at_a_kink() {
    let directory = create_directory();
    directory.write("in", serialize_floats(&[("x", &[1, 4], &[0.0, 0.002, -0.002, 1.0])]));
    contains(&directory.succeeds(&format!("{SQUARE} --input in")), &["dx: ok, 4 elements"]);
    directory.write("in", serialize_floats(&[("x", &[1, 2], &[1.0, 1e30])]));
    directory.fails(&format!("{SQUARE} --input in"), &["`y[0, 1]` is inf"]);
}

#[test]
fn kernels_that_are_no_pair_are_rejected() {
    let directory = create_directory();
    directory.fails(&format!("{SQUARE} --backward direction=forward"), &["gradient of no output", "one of: dy"]);
    directory.fails(&format!("{SQUARE} --set rows=0"), &["every gradient is zero"]);
    directory.fails(&format!("{SQUARE} --set row=1"), &["no field `row`"]);
    directory.fails(&format!("{SQUARE} wrong=1"), &["no parameter `wrong`"]);
}

#[test]
fn a_formula_is_both_kernels_and_may_be_sanitized() {
    contains(&Folder::new().succeeds("gradcheck softmax softmax sanitize=true --samples 4"), &["dx: ok, 4 elements"]);
}
