use kernel_runtime::kernel;

kernel!(mod misspelt_parameter = "rmsnorm_forward", dtpye = f16);
kernel!(mod bad_value = "rmsnorm_forward", dtype = f32, activation = gelu_tan);
kernel!(mod given_twice = "rmsnorm_forward", dtype = f32, dtype = f16);
kernel!(mod different_arguments = "rmsnorm_forward", residual = [false, true], dtype = [f32, f16]);

// Uses of a module that failed add no errors.
fn main() {
    let _ = misspelt_parameter::Params { rows: 1, cols: 1, eps: 0.0 };
}
