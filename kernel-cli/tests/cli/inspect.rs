//! The commands that run no kernel.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use kernel_plan::Plan;

use crate::{AXPY, Folder, contains};

#[test]
fn list_starts_each_line_with_a_name() {
    let listing = Folder::new().succeeds("list");
    let names: Vec<_> = listing.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"rmsnorm_backward") && names.into_iter().eq(kernel_compiler::builtins()), "{listing}");
}

#[test]
fn show_and_bindings_describe_the_kernel() {
    let folder = Folder::new();
    contains(&folder.succeeds("show AXPY"), &["`dtype`", "f32, f16", "[rows, cols]", "`wide`", "`narrow`"]);
    contains(&folder.succeeds("bindings AXPY dtype=f16"), &["pub mod axpy {\n", "pub struct Args", "f16"]);
}

#[test]
fn check_needs_no_gpu_and_run_says_that_there_is_none() {
    let folder = Folder::new();
    let without_gpu = |words| folder.command(words).env("WGPU_BACKEND", "noop").output().unwrap();
    assert_eq!(without_gpu("check AXPY dtype=f16").stdout, b"axpy: ok\n");
    let bench = without_gpu("bench AXPY --set rows=1 --set cols=1");
    assert_eq!(bench.status.code(), Some(1));
    contains(&String::from_utf8_lossy(&bench.stderr), &["no GPU adapter", "mesa-vulkan-drivers"]);
}

#[test]
fn check_names_the_mistake() {
    let folder = Folder::new();
    folder.fails("check rmsnorm_bakward", &["did you mean `rmsnorm_backward`"]);
    folder.fails("check missing.wgsl", &["cannot read `missing.wgsl`"]);
    folder.fails("check AXPY dtype=f64", &["f64", "f16"]);
    folder.fails("check AXPY dtype", &["name=value"]);
}

#[test]
fn check_takes_lists_as_a_build_does() {
    let folder = Folder::new();
    folder.succeeds("check AXPY dtype=[f32,f16]");
    folder.fails("check linear_forward bias=[false,true]", &["each needs its own module"]);
}

#[test]
fn check_all_finds_what_the_defaults_hide() {
    let folder = Folder::new();
    contains(&folder.succeeds("check AXPY --all"), &["2 sets"]);
    folder.write(AXPY, include_str!("axpy.wgsl.tera").replace("enable f16;", ""));
    folder.succeeds("check AXPY");
    folder.fails("check AXPY --all", &["axpy.wgsl.tera:22:", "enable f16"]);
}

#[test]
fn check_watch_follows_includes_through_errors() {
    struct Running(Child);
    impl Drop for Running {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).unwrap();
        }
    }
    let folder = Folder::new();
    folder.write("main.wgsl.tera", "{% include \"my kernels/part.wgsl\" %}\n@compute @workgroup_size(N) fn main() {}");
    folder.write("my kernels/part.wgsl", "const N = 1;");
    let (output, input) = std::io::pipe().unwrap();
    let mut command = folder.command("check main.wgsl.tera --watch");
    let _running =
        Running(command.stdin(Stdio::null()).stdout(input.try_clone().unwrap()).stderr(input).spawn().unwrap());
    drop(command);
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || BufReader::new(output).lines().try_for_each(|line| sender.send(line.unwrap())));
    let expect = |part: &str| while !lines.recv_timeout(Duration::from_secs(60)).expect(part).contains(part) {};

    expect("main: ok");
    folder.write("my kernels/part.wgsl", "const N = oops;");
    expect("oops");
    std::fs::remove_file(folder.path("my kernels/part.wgsl")).unwrap();
    expect("cannot read");
    folder.write("saved", "const N = 2;");
    std::fs::rename(folder.path("saved"), folder.path("my kernels/part.wgsl")).unwrap();
    expect("main: ok");
    folder.fails("check rmsnorm_forward --watch", &["built-in never changes"]);
}

#[test]
fn render_prints_one_variant_or_writes_them_all() {
    let folder = Folder::new();
    let (last, wide) = (folder.succeeds("render AXPY"), folder.succeeds("render AXPY --variant wide"));
    contains(&last, &["@workgroup_size(8)"]);
    contains(&wide, &["@workgroup_size(64)"]);
    folder.fails("render AXPY --variant tall", &["`tall`", "wide, narrow"]);
    folder.succeeds("render AXPY --out new/folder");
    assert_eq!(folder.read("new/folder/narrow.wgsl"), last.as_bytes());
    let plan = Plan::from_json(std::str::from_utf8(&folder.read("new/folder/plan.json")).unwrap()).unwrap();
    assert_eq!(plan.shaders[0].wgsl, wide);
}

#[test]
fn render_names_a_sole_shader_after_its_kernel_and_never_replaces_a_source() {
    let folder = Folder::new();
    folder.fails("render plain.wgsl --out .", &["plain.wgsl` is a source"]);
    assert!(folder.read("plain.wgsl") == include_bytes!("plain.wgsl") && !folder.path("plan.json").exists());
    folder.succeeds("render plain.wgsl --out rendered");
    assert!(folder.path("rendered/plain.wgsl").exists());
}

#[test]
fn only_the_web_target_enables_subgroups() {
    let folder = Folder::new();
    let body = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(8) fn main() { y[0] = subgroupAdd(1u); }";
    folder.write("sum.wgsl", body);
    assert!(folder.succeeds("render sum.wgsl --target web").contains("enable subgroups;"));
    assert!(!folder.succeeds("render sum.wgsl").contains("enable subgroups;"));
}

#[test]
fn devices_lists_the_default_adapter() {
    let name = kernel_runtime::Gpu::new().unwrap().info().name.clone();
    contains(&Folder::new().succeeds("devices"), &[&name, "the default", "f16", "subgroups", "matrices"]);
}

#[test]
fn check_all_reports_unchecked_values_and_exhaustive_checks_them() {
    let folder = Folder::new();
    let header = "{# kernel\nparameters.n.range = [1, 70]\n#}";
    folder
        .write("k.wgsl.tera", format!("{header}\n@compute @workgroup_size({{{{ (n - 33) | abs }}}})\nfn main() {{}}"));
    contains(
        &folder.succeeds("check k.wgsl.tera --all"),
        &["not checked: values of `n` other than 1, 70", "`--exhaustive`"],
    );
    folder.fails("check k.wgsl.tera --exhaustive", &["with n = 33"]);
}

#[test]
fn check_prints_errors_as_json() {
    let directory = Folder::new();
    assert_eq!(directory.succeeds("check AXPY --message-format json"), "");
    let check = |words: &str| {
        let output = directory.command(&format!("check {words} --message-format json")).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()
    };
    directory.write(AXPY, include_str!("axpy.wgsl.tera").replace("z[id.x] = x[", "z[id.x] = ex["));
    for error in [check("AXPY"), check("AXPY --all")] {
        let position = ["line", "column", "end_line", "end_column"].map(|key| error[key].as_u64().unwrap());
        assert_eq!((error["file"].as_str(), position), (Some(AXPY), [30, 19, 30, 21]));
        assert_eq!(error["message"], "no definition in scope for identifier: `ex`");
        contains(error["rendered"].as_str().unwrap(), &["error: no definition", "z[id.x] = ex[id.x];"]);
    }
    let error = check("missing.wgsl");
    assert!(error["line"].is_null() && error["message"].as_str().unwrap().contains("missing.wgsl"));
}
