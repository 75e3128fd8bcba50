//! Batches of matmuls, and what the linear kernels have for split and mixed-precision layers.

use kernel_testing::{Cases, check};

#[test]
fn every_variant() {
    Cases::new("batched_matmul dtype=f16 batch=3 m=40 n=24 k=56 alpha=0.5").every_variant().check();
}

#[test]
fn transposed_operands() {
    check("batched_matmul transpose_a=true transpose_b=true accumulate=true batch=3 m=5 n=7 k=9");
}

#[test]
fn tiles_of_several_matmuls_are_split_along_k() {
    check("batched_matmul dtype=f16 output_dtype=f32 batch=0,3 m=40 n=24 k=2000");
}

#[test]
fn an_output_and_its_gradient_may_be_columns_of_a_wider_matrix() {
    let sizes = "strided=true dtype=f16 activation=silu m=37 n=24 k=16 stride=40";
    check(format!("linear_forward {sizes} bias=true save_preact=true accumulate=true"));
    check(format!("linear_backward_input {sizes} stride=31"));
}

#[test]
fn an_f32_output_holds_what_overflows_f16() {
    let matmuls = Cases::new("linear_forward,linear_backward_input dtype=f16 output_dtype=f32 m=37 n=40 k=48");
    matmuls.input("weight", |_, random| 3e4 * random).check();
}
