//! How `run` infers sizes, converts indices and sanitizes.

use kernel_runtime::bytemuck::cast_slice;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::run::{SIX, read_output, serialize_floats};
use crate::{AXPY, Folder};

const FILES: &str = "--input in --output out";

/// A file with a 3 by 2 matrix and two indices.
fn serialize_with_indices(matrix: &str, name: &str, dtype: Dtype, bytes: &[u8]) -> Vec<u8> {
    let views = [
        (matrix, TensorView::new(Dtype::F32, vec![3, 2], cast_slice(SIX)).unwrap()),
        (name, TensorView::new(dtype, vec![8 * bytes.len() / dtype.bitsize()], bytes).unwrap()),
    ];
    safetensors::serialize(views, None).unwrap()
}

#[test]
fn sizes_follow_from_the_shapes_that_determine_them() {
    let (directory, run) = (Folder::new(), format!("run AXPY --set a=1 {FILES}"));
    directory.write("in", serialize_floats(&[("x", &[3, 2], SIX), ("y", &[7], &[0.0; 7])]));
    directory.succeeds(&run);
    assert_eq!(read_output(&directory, "z").0, [3, 2]);

    directory.write("in", serialize_floats(&[("x", &[6], SIX), ("y", &[6], SIX)]));
    directory.fails(&run, &["do not determine", "`rows`, `cols`"]);
    directory.succeeds(&format!("{run} --set cols=3"));
    assert_eq!(read_output(&directory, "z").0, [2, 3]);

    directory.write("in", serialize_floats(&[("x", &[3, 2], SIX), ("y", &[2, 3], SIX)]));
    directory.fails(&run, &["`y` has the shape [2, 3]", "inferred rows = 3 from `x`, cols = 2 from `x`"]);
    directory.write("in", serialize_floats(&[("y", &[6], SIX)]));
    directory.fails(&run, &["no tensor `x`"]);
}

#[test]
fn sizes_follow_from_strided_and_rounded_dimensions() {
    let directory = Folder::new();
    directory.write("in", serialize_floats(&[("x", &[1, 1, 1, 6], SIX), ("frequencies", &[3], &[0.5; 3])]));
    directory.succeeds(&format!("run rope_forward --set first_position=0 {FILES}"));
    assert_eq!(read_output(&directory, "y").1, SIX);
    // `head_dim / 2` is 3, and `head_dim` must be even.
    directory.write("in", serialize_floats(&[("x", &[6], SIX), ("frequencies", &[3], &[0.5; 3])]));
    let sizes = "--set batch=1 --set tokens=1 --set stride=0 --set first_position=0";
    directory.succeeds(&format!("run rope_forward {sizes} {FILES}"));
}

#[test]
fn signed_indices_are_converted_within_their_range() {
    let (directory, run) = (Folder::new(), format!("run embedding_forward {FILES}"));
    let write_ids = |dtype, bytes: &[u8]| directory.write("in", serialize_with_indices("weight", "ids", dtype, bytes));
    for (dtype, bytes) in [(Dtype::I32, cast_slice(&[2_i32, 0])), (Dtype::I64, cast_slice(&[2_i64, 0]))] {
        write_ids(dtype, bytes);
        directory.succeeds(&run);
        assert_eq!(read_output(&directory, "y"), (vec![2, 2], vec![5.0, 6.0, 1.0, 2.0]));
    }
    write_ids(Dtype::I32, cast_slice(&[0_i32, -1]));
    directory.fails(&run, &["`ids[1]` is -1, outside the range 0 to 4294967295"]);
    write_ids(Dtype::I64, cast_slice(&[1_i64 << 32, 0]));
    directory.fails(&run, &["`ids[0]` is 4294967296"]);
}

#[test]
fn a_negative_target_must_be_the_ignore_index() {
    let directory = Folder::new();
    directory.write("in", serialize_with_indices("logits", "targets", Dtype::I64, cast_slice(&[1_i64, -100, 0])));
    directory.fails(&format!("run cross_entropy --set ignore_index=7 {FILES}"), &["`targets[1]` is -100"]);
    directory.succeeds(&format!("run cross_entropy --set ignore_index=-100 {FILES}"));
    assert!(matches!(read_output(&directory, "loss").1[..], [0.3..0.4, 0.0, 1.3..1.4]));
}

#[test]
fn the_sanitizer_finds_an_off_by_one_error() {
    let (directory, run) = (Folder::new(), format!("run AXPY --set a=1 {FILES}"));
    let (source, sanitize) = (include_str!("axpy.wgsl.tera"), format!("{run} --sanitize"));
    directory.write("in", serialize_floats(&[("x", &[2, 3], SIX), ("y", &[2, 3], SIX)]));
    directory.succeeds(&sanitize);
    assert_eq!(read_output(&directory, "z").1, SIX);

    directory.write(AXPY, source.replace("z[id.x] = x[id.x]", "z[id.x] = x[id.x + 1]"));
    directory.succeeds(&run);
    directory.fails(&sanitize, &["read of `x` at index 6", "my kernels/axpy.wgsl.tera:30: z[id.x] = x[id.x + 1];"]);
    directory.write(AXPY, source.replace("id.x < params", "id.x + 1 < params"));
    directory.fails(&sanitize, &["`z` has 1 of 6 elements unwritten, the first at index 5, which is [1, 2]"]);
}

#[test]
fn a_template_keeps_its_own_parameter_named_sanitize() {
    let directory = Folder::new();
    directory
        .write(AXPY, include_str!("axpy.wgsl.tera").replace("[parameters]", "[parameters]\nsanitize.default = true"));
    assert!(!directory.succeeds("render AXPY sanitize=true").contains("kernelc_report"));
    directory.write("in", serialize_floats(&[]));
    directory.fails(&format!("run AXPY --sanitize {FILES}"), &["a parameter `sanitize` of its own"]);
}
