//! Every candidate of matmul and attention, each forced in turn.

use std::collections::BTreeSet;
use std::fs;

use kernel_runtime::wgpu::Features;
use kernel_testing::{Case, CheckOptions, Instance, Profile, ReferenceCheck};
use tempfile::TempDir;

/// Checks each valid candidate of a variant on the cases of `line`, and returns the names of those that ran.
fn check_candidates(line: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for case in Case::expand(line).unwrap() {
        // SAFETY: a case names a built-in, or a copy whose fragments and tiles are scaled by the same factor.
        let instance = unsafe { Instance::new_trusted(&case, Profile::Full) }.unwrap();
        let reference_check = ReferenceCheck::new(&instance, &CheckOptions::default()).unwrap();
        for forced in instance.on_each_candidate().unwrap() {
            assert_eq!(forced.call().candidate().unwrap(), forced.forced_candidate.as_deref());
            reference_check.check(&forced).unwrap_or_else(|error| panic!("{forced}: {error:#}"));
            names.extend(forced.forced_candidate);
        }
    }
    names
}

fn has_variant(kernel: &str, variant: &str) -> bool {
    let instance = Instance::new(&Case::expand(kernel).unwrap()[0], Profile::Full).unwrap();
    instance.program.variants().any(|name| name == variant)
}

const MATMUL: &str = "dtype=f16 m=139 n=136 k=296";
const ATTENTION: &str = "dtype=f16 segments=true batch=1 tokens=150 heads=2 kv_heads=1 head_dim=40 scale=0.125";

#[test]
fn simt_candidates() {
    assert_eq!(check_candidates("linear_backward_input variant=registers m=139 n=168 k=136").len(), 7);
    let line = format!("attention_forward,attention_backward variant=vector {ATTENTION} dtype=f32 head_dim=164");
    assert_eq!(check_candidates(&line).len(), 2);
}

#[test]
fn mma_candidates() {
    for (variant, matmul_count) in [("matrix16", 13), ("matrix8", 4)] {
        if has_variant(&format!("linear_forward {MATMUL}"), variant) {
            // This kernel has one operand of each layout.
            let names = check_candidates(&format!("linear_backward_input variant={variant} {MATMUL} n=296 k=136"));
            assert_eq!(names.len(), matmul_count);
            let kernels = "attention_forward,attention_backward";
            assert_eq!(check_candidates(&format!("{kernels} variant={variant} {ATTENTION}")).len(), 4);
        }
    }
}

/// Copies an operation's templates with the side of the `matrix16` variants' fragments and tiles halved. On subgroups of
/// 8, an invocation then has the same share of a fragment as it has of a 16 × 16 one on subgroups of 32.
pub fn copy_at_half_size(operation: &str) -> TempDir {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    for (path, text) in kernel_templates::files() {
        let Some(name) = path.strip_prefix(&format!("{operation}/")) else { continue };
        let mut text = text.replace(&format!("kernelc/{operation}/"), "").replace("mma_size = 16", "mma_size = 8");
        // Two copies of an iteration have the logic of 16, which lavapipe takes minutes to compile.
        text = text.replace("range(end=unroll)", "range(end=2 if unroll > 1 else 1)");
        for (field, size) in ["m", "n", "k"].into_iter().flat_map(|axis| (4..=8).map(move |power| (axis, 1 << power))) {
            text = text.replace(&format!("tile_{field} = {size},"), &format!("tile_{field} = {size} / 2,"));
        }
        fs::write(directory.path().join(name), text).unwrap();
    }
    directory
}

#[test]
#[ignore = "needs 8 × 8 cooperative matrices, as on lavapipe 26"]
fn matrix16_candidates_at_half_size() {
    assert!(Profile::Full.gpu().unwrap().features().contains(Features::EXPERIMENTAL_COOPERATIVE_MATRIX));
    let directory = copy_at_half_size("matmul");
    let get_path = |directory: &TempDir, kernel: &str| {
        let path = directory.path().join(format!("{kernel}.wgsl.tera"));
        path.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap_or(&path).display().to_string()
    };
    let [forward, backward_input, backward_weight] =
        ["linear_forward", "linear_backward_input", "linear_backward_weight"].map(|name| get_path(&directory, name));
    assert_eq!(check_candidates(&format!("{backward_input} variant=matrix16 {MATMUL} n=296 k=136")).len(), 13);
    for line in [
        format!("{forward} variant=matrix16_ragged candidate=tile_128x128x64 {MATMUL} n=67 k=133"),
        format!("{forward} variant=matrix16_panel candidate=tile_32x64x64 {MATMUL} weight_dtype=q8_0 k=96"),
        format!(
            "{forward} variant=matrix16 candidate=tile_32x64x64 {MATMUL} weight_dtype=q4_0 k=96 low_rank=true rank=8"
        ),
        format!("{backward_weight} variant=matrix16 candidate=tile_128x64x16 {MATMUL}"),
    ] {
        assert_eq!(check_candidates(&line).len(), 1);
    }

    let directory = copy_at_half_size("attention");
    let kernels = ["attention_forward", "attention_backward"].map(|name| get_path(&directory, name)).join(",");
    assert_eq!(check_candidates(&format!("{kernels} variant=matrix16 {ATTENTION} head_dim=24")).len(), 4);
}
