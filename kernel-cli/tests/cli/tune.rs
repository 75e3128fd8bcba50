//! `tune`, and the options that force a candidate.

use kernel_runtime::bytemuck::pod_collect_to_vec;
use safetensors::SafeTensors;
use safetensors::tensor::TensorView;
use serde_json::Value;

use crate::{Folder, contains};

/// The number of the candidate that `run` uses with these further options.
fn run_candidates(directory: &Folder, options: &str) -> f32 {
    directory.write("in", safetensors::serialize(Vec::<(&str, TensorView<'_>)>::new(), None).unwrap());
    directory.succeeds(format!("run candidates.wgsl --set n=4 --input in --output out {options}").trim());
    let output = directory.read("out");
    pod_collect_to_vec(SafeTensors::deserialize(&output).unwrap().tensor("y").unwrap().data())[0]
}

#[test]
fn run_and_bench_force_a_candidate() {
    let directory = Folder::new();
    assert_eq!(["", "--candidate second"].map(|options| run_candidates(&directory, options)), [1.0, 2.0]);
    let report = directory.succeeds("bench candidates.wgsl --set n=4 --candidate second --json");
    assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["candidate"], "second");
    directory
        .fails("bench candidates.wgsl --set n=4 --candidate third", &["no candidate `third`", "`first`, `second`"]);
    assert!(!directory.path("default-tuning.json").exists());
}

#[test]
fn tune_reports_each_choice_and_later_runs_use_its_file() {
    let directory = Folder::new();
    let output = directory.command("tune candidates.wgsl --set n=4").output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    contains(&stderr, &["checking main/second (2 of 2)", "us  main/first", "excluded  main/second: `y` differs"]);
    contains(&stdout, &["candidates n=4: main/first", "1.00x", "default-tuning.json"]);

    let file = String::from_utf8(directory.read("default-tuning.json")).unwrap();
    directory.write("default-tuning.json", file.replace("\"first\"", "\"second\""));
    assert_eq!(run_candidates(&directory, ""), 2.0);
    // Any change to the kernel's text makes the entry stale.
    directory.write("candidates.wgsl", [&directory.read("candidates.wgsl")[..], b"// An edit.\n"].concat());
    assert_eq!(run_candidates(&directory, ""), 1.0);
}

#[test]
fn tune_writes_the_output_file_for_built_ins_and_unshaped_buffers() {
    let directory = Folder::new();
    directory.succeeds("tune embedding_backward --set tokens=9 --set vocab=5 --set cols=8 --output tuned.json");
    directory.succeeds("tune plain.wgsl --entry negate --workgroups 4 --len points=4 --output tuned.json");
    let file: Value = serde_json::from_slice(&directory.read("tuned.json")).unwrap();
    let kernels = file["devices"][0]["choices"].as_array().unwrap().iter().map(|choice| &choice["kernel"]);
    assert!(kernels.eq(["embedding_backward", "plain::negate"].iter()), "{file}");
    assert!(!directory.path("default-tuning.json").exists());
    directory.fails("tune candidates.wgsl --set n=0", &["nothing to tune"]);
}
