//! `run` and `bench`.

use kernel_runtime::bytemuck::{cast_slice, pod_collect_to_vec};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::{AXPY, Folder, contains};

const RUN: &str = "run AXPY --set rows=2 --set cols=3 --set a=10 --input in --output out";
pub const SIX: &[f32] = &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

pub fn serialize_floats(tensors: &[(&str, &[usize], &[f32])]) -> Vec<u8> {
    let view = |shape: &[usize], data| TensorView::new(Dtype::F32, shape.to_vec(), cast_slice(data)).unwrap();
    safetensors::serialize(tensors.iter().map(|&(name, shape, data)| (name, view(shape, data))), None).unwrap()
}

pub fn read_output(folder: &Folder, name: &str) -> (Vec<usize>, Vec<f32>) {
    let bytes = folder.read("out");
    let tensor = SafeTensors::deserialize(&bytes).unwrap().tensor(name).unwrap();
    (tensor.shape().to_vec(), pod_collect_to_vec(tensor.data()))
}

#[test]
fn outputs_start_from_the_input_or_from_zero() {
    let folder = Folder::new();
    folder.write("in", serialize_floats(&[("x", &[6], SIX), ("y", &[7], &[0.5; 7]), ("unused", &[6], SIX)]));
    folder.succeeds(RUN);
    assert_eq!(read_output(&folder, "y"), (vec![7], vec![10.5, 20.5, 30.5, 40.5, 50.5, 60.5, 0.5]));
    assert_eq!(read_output(&folder, "z"), (vec![2, 3], SIX.to_vec()));
    assert_eq!(SafeTensors::deserialize(&folder.read("out")).unwrap().len(), 2);
}

#[test]
fn a_field_that_is_not_set_has_its_default() {
    let folder = Folder::new();
    folder.write(AXPY, [&folder.read(AXPY)[..], b"//@ default a = -2\n//@ default cols = 3\n"].concat());
    folder.write("in", serialize_floats(&[("x", &[6], SIX), ("y", &[6], SIX)]));
    folder.succeeds("run AXPY --set rows=2 --input in --output out");
    assert_eq!(read_output(&folder, "y").1, [-1.0, -2.0, -3.0, -4.0, -5.0, -6.0]);
    folder.succeeds(RUN);
    assert_eq!(read_output(&folder, "y").1, [11.0, 22.0, 33.0, 44.0, 55.0, 66.0]);
}

#[test]
fn empty_tensors_run() {
    let folder = Folder::new();
    folder.write("in", serialize_floats(&[("x", &[0, 3], &[]), ("y", &[0, 3], &[])]));
    folder.succeeds(&RUN.replace("rows=2", "rows=0"));
    assert_eq!(read_output(&folder, "y"), (vec![0, 3], vec![]));
}

#[test]
fn plain_wgsl_takes_an_entry_a_grid_overrides_and_whole_uniforms() {
    let folder = Folder::new();
    folder.write("in", serialize_floats(&[("turn", &[2, 2], &[0.0, 1.0, -1.0, 0.0]), ("points", &[3, 2], SIX)]));
    let run = "run plain.wgsl --input in --output out";
    folder.fails(run, &["`--entry`: rotate, negate"]);
    folder.fails(&format!("{run} --entry rotate"), &["`--invocations`"]);
    folder.succeeds(&format!("{run} --entry rotate --invocations 2 --set gain=2"));
    assert_eq!(read_output(&folder, "points"), (vec![3, 2], vec![-4.0, 2.0, -8.0, 6.0, 5.0, 6.0]));
}

#[test]
fn a_bad_input_is_named_and_the_old_output_survives() {
    let folder = Folder::new();
    folder.write("out", "precious");
    let good = serialize_floats(&[("x", &[2, 3], SIX), ("y", &[2, 3], SIX)]);
    let edited = |from: &[u8], to: &[u8]| {
        let at = good.windows(from.len()).position(|window| window == from).unwrap();
        [&good[..at], to, &good[at + to.len()..]].concat()
    };
    let cases: [(Vec<u8>, &[&str]); 12] = [
        (good[..good.len() - 1].to_vec(), &["`in`", "truncated", "`y`"]),
        (good[..good.len() - 30].to_vec(), &["truncated", "`x`"]),
        (good[..20].to_vec(), &["`in`", "not a whole safetensors file"]),
        (Vec::new(), &["not a whole safetensors file"]),
        (edited(b"[2,3]", b"[2,9]"), &["`x`", "[2, 9]", "24 bytes"]),
        (edited(b"F32", b"X32"), &["`x`", "malformed"]),
        (edited(b"F32", b"I32"), &["`x` is I32", "takes F32"]),
        (serialize_floats(&[("w", &[6], SIX)]), &["no tensor `x`", "it has: w"]),
        (serialize_floats(&[("x", &[6], SIX)]), &["no tensor `y`, which the kernel reads as well as writes"]),
        (serialize_floats(&[("x", &[5], &SIX[..5])]), &["`x`", "[5]", "[2, 3]"]),
        (serialize_floats(&[("x", &[7], &[0.0; 7])]), &["`x`", "[7]", "[2, 3]"]),
        (serialize_floats(&[("x", &[3, 2], SIX)]), &["`x`", "[3, 2]", "[2, 3]"]),
    ];
    for (input, parts) in cases {
        folder.write("in", input);
        folder.fails(RUN, parts);
    }
    folder.write("in", good);
    folder.fails(&RUN.replace(" --set a=10", ""), &["need a value: `a`"]);
    folder.fails(&RUN.replace("rows=2", "row=2"), &["no field `row`", "`rows`"]);
    folder.fails(&RUN.replace("rows=2", "rows=2.5"), &["`rows`", "2.5"]);
    folder.fails(&RUN.replace("--output out", "--output nowhere/out"), &["cannot write `nowhere/out`"]);
    assert_eq!(folder.read("out"), b"precious");
}

#[test]
#[cfg(unix)]
fn an_output_keeps_its_link_and_its_permissions() {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new();
    folder.write("in", serialize_floats(&[("x", &[6], SIX), ("y", &[6], SIX)]));
    folder.write("target", "old");
    fs::set_permissions(folder.path("target"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("target", folder.path("out")).unwrap();
    folder.succeeds(RUN);
    assert!(folder.path("out").is_symlink() && read_output(&folder, "z").1 == SIX);
    assert_eq!(fs::metadata(folder.path("target")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
#[cfg(target_os = "linux")]
fn a_reader_may_leave_a_listing_early_but_not_an_output_file() {
    let folder = Folder::new();
    let succeeds_unread = |words: &str| {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let mut child = folder.command(words).stdout(writer).spawn().unwrap();
        std::io::Read::read_exact(&mut reader, &mut [0]).unwrap();
        drop(reader);
        child.wait().unwrap().success()
    };
    assert!(succeeds_unread("list"));
    let zeros = vec![0.0; 100_000];
    folder.write("in", serialize_floats(&[("x", &[2, 50_000], &zeros), ("y", &[2, 50_000], &zeros)]));
    assert!(!succeeds_unread(&RUN.replace("cols=3", "cols=50000").replace("--output out", "--output /dev/stdout")));
}

#[test]
fn bench_reports_the_time_and_the_adapter() {
    let folder = Folder::new();
    let report = folder.succeeds("bench AXPY dtype=f16 --set rows=33 --set cols=7 --json");
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert!(report["gpu_us"].as_f64().unwrap() > 0.0 && !report["adapter"].as_str().unwrap().is_empty());
    assert_eq!((report["variant"].as_str(), report["bytes"].as_u64()), (Some("wide"), Some(3 * 33 * 7 * 2)));
    let plain = "bench plain.wgsl --entry negate --workgroups 4";
    folder.fails(plain, &["--len points="]);
    contains(&folder.succeeds(&format!("{plain} --len points=4")), &["median", "32 bytes"]);
    folder.fails("bench AXPY --set rows=65536 --set cols=65536", &["`x`", "4294967296"]);
}

#[test]
fn bench_times_each_combination_of_its_lists() {
    let directory = Folder::new();
    let table = directory.succeeds("bench AXPY dtype=f32,f16 --set rows=3 --set cols=7");
    let first_cells = table.lines().skip(1).map(|line| line.split_whitespace().next().unwrap());
    assert_eq!(Vec::from_iter(first_cells), ["dtype", "f32", "f16"]);
    contains(&table, &["median us", "GB/s", "wide"]);

    // A bracketed list is one value where the parameter takes it, and a failed combination does not end the sweep.
    let parameter = "[parameters]\nfrozen.values = [\"[]\", \"[x,y]\"]";
    directory.write(AXPY, include_str!("axpy.wgsl.tera").replace("[parameters]", parameter));
    let output = directory.command("bench AXPY frozen=[x,y] --set rows=[0.5,2] --set cols=7 --json").output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (report["parameters"]["frozen"].as_str(), report["settings"]["rows"].as_u64()),
        (Some("[x,y]"), Some(2))
    );
    assert_eq!(output.status.code(), Some(1));
    contains(
        &String::from_utf8_lossy(&output.stderr),
        &["frozen=[x,y] rows=0.5 cols=7: ", "1 of 2 combinations failed"],
    );
    directory.fails("bench AXPY --set rows=1,,2", &["rows=1,,2", "empty"]);
}
