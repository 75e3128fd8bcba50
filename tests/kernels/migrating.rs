//! Each call in the table of `docs/migrating.md`, as it is written there.

use kernel_testing::Cases;

/// The documented call of a kernel, on these fields.
fn documented(kernel: &str, fields: &str) -> Cases {
    let page = include_str!("../../docs/migrating.md");
    let (_, rest) = page.split_once(&format!("`kernel!(\"{kernel}\"")).expect("the table has a row for the kernel");
    let (parameters, _) = rest.split_once(")`").expect("the call ends");
    Cases::new(format!("{kernel} {} {fields}", parameters.replace(" = ", "=").replace(',', "")))
}

#[test]
fn rmsnorm() {
    documented("rmsnorm_forward", "rows=33 cols=768 eps=1e-6").check();
}

#[test]
fn rmsnorm_backward() {
    documented("rmsnorm_backward", "rows=33 cols=768").check();
}

#[test]
fn rmsnorm_backward_does_not_hide_a_non_finite_gradient() {
    let overflowed = |i, random| if i == 1000 { f64::INFINITY } else { random };
    documented("rmsnorm_backward", "rows=33 cols=768").input("dy", overflowed).check();
}

#[test]
fn layernorm_backward() {
    documented("layernorm_backward", "rows=33 cols=768 eps=1e-5").check();
}

#[test]
fn convolution_input_gradient() {
    documented("causal_conv1d_backward", "batch=1 tokens=100 channels=96").check();
}

#[test]
fn linear_weight_gradient() {
    documented("linear_backward_weight", "m=64 n=48 k=784 alpha=1").check();
}

#[test]
fn q4_k_input_gradient() {
    documented("linear_backward_input", "m=19 n=40 k=512 alpha=0.5").check();
}
