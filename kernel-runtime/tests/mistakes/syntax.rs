use kernel_runtime::kernel;

kernel!(rmsnorm_forward);
kernel!("rmsnorm_forward", workgroup_size = 2 * 64);
kernel!("rmsnorm_forward" dtype = f16);

fn main() {}
