//! The built-in kernels on a real driver, against the float64 reference.

mod attention;
mod batched_matmul;
mod candidates;
mod conv;
mod conv2d;
mod copy;
mod cross_entropy;
mod delta_rule;
mod dropout;
mod elementwise;
mod embedding;
mod formulas;
mod harness;
mod head_norm;
mod linear;
mod masked_attention;
mod migrating;
mod norm;
mod optimizer;
mod pool;
mod reduce;
mod rope;
mod saturation;
