//! The build script API. `scripts/check-generated` runs it under cargo.

use std::{fs, time::SystemTime};

use kernel_compiler::Build;

use crate::{MAIN, Project};

fn modules(project: &Project) -> Vec<String> {
    let rust = fs::read_to_string(project.path("out.rs")).unwrap();
    rust.lines().filter_map(|line| Some(line.strip_prefix("pub mod ")?.trim_end_matches(" {").to_owned())).collect()
}

fn failures(project: &Project, build: Build) -> String {
    let errors = build.write(project.path("out.rs")).unwrap_err();
    assert!(!project.path("out.rs").exists());
    let errors = errors.iter().map(|error| format!("error: {error}\n")).collect::<Vec<_>>().join("\n");
    errors.replace(project.folder.path().to_str().unwrap(), ".").replace('\\', "/")
}

#[test]
fn a_folder_and_a_list_become_modules() {
    let project = Project::new(&[
        ("kernels/2d blur.wgsl", MAIN),
        ("kernels/type.wgsl.tera", &format!("{{% include \"common.wgsl\" %}}\n{MAIN}")),
        ("kernels/common.wgsl", "const A = 1;"),
        ("kernels/notes.txt", "not a shader"),
        ("kernels/.#type.wgsl", "an editor's file"),
    ]);
    let build = Build::new().folder(project.path("kernels")).kernel("rms16", "rmsnorm_forward", &[("dtype", "f16")]);
    build.write(project.path("out.rs")).unwrap();
    assert_eq!(modules(&project), ["_2d_blur", "r#type", "rms16"]);
}

#[test]
fn all_failures_are_reported_at_once() {
    let project = Project::new(&[
        ("kernels/a.wgsl", "const A = ;"),
        ("kernels/b.wgsl.tera", "{% include \"shared.wgsl\" %}"),
        ("kernels/c.wgsl.tera", "{% include \"shared.wgsl\" %}"),
        ("kernels/shared.wgsl", "const B = C;"),
        ("kernels/fine.wgsl", MAIN),
        ("empty/notes.txt", ""),
    ]);
    let build = (Build::new().folder(project.path("kernels")).folder(project.path("empty")))
        .kernel("fine", "rmsnorm_forward", &[])
        .kernel("wide", "rmsnorm_forward", &[("dtype", "f64")]);
    insta::assert_snapshot!(failures(&project, build));
}

#[test]
fn files_that_include_each_other_are_not_passed_over() {
    let project = Project::new(&[
        ("a.wgsl.tera", "{% include \"b.wgsl.tera\" %}"),
        ("b.wgsl.tera", "{% include \"a.wgsl.tera\" %}"),
    ]);
    assert!(
        failures(&project, Build::new().folder(project.path(""))).starts_with("error: `a.wgsl.tera` includes itself")
    );
}

#[test]
fn output_is_written_only_when_it_changes() {
    let project = Project::new(&[("k.wgsl.tera", "{% include \"body.tera\" %}"), ("body.tera", MAIN)]);
    let is_rewritten = || {
        let out = fs::File::options().create(true).append(true).open(project.path("out.rs")).unwrap();
        out.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        Build::new().folder(project.path("")).write(project.path("out.rs")).unwrap();
        out.metadata().unwrap().modified().unwrap() != SystemTime::UNIX_EPOCH
    };
    assert!(is_rewritten());
    assert!(!is_rewritten());
    project.write("body.tera", MAIN.replace('1', "2"));
    assert!(is_rewritten());
}
