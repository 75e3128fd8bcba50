//! The WGSL on which naga and Chrome differ: what only Chrome accepts runs, and what only naga accepts stays native.

mod chrome_only;
mod naga_only;

use std::{fs, sync::LazyLock};

use kernel_compiler::{Error, Kernel, Target, Template};
use kernel_runtime::{Gpu, Program};

use crate::chrome;

static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::new().unwrap());

/// The number of words in the uniform `words`, for a shader that declares it. Each holds its index.
const UNIFORM_WORDS: usize = 24;

/// Makes a shader of declarations, and of statements for one invocation unless the declarations have `main`.
fn create_shader(declarations: &str, statements: &str) -> String {
    let main =
        format!("@compute @workgroup_size(1) fn main(@builtin(local_invocation_index) zero: u32) {{ {statements} }}");
    let (main, grid) = if declarations.contains("fn main") { ("", "2, 3") } else { (main.as_str(), "1") };
    let enables = ["f16", "subgroups"].into_iter().zip(["f16", "subgroup"]);
    let enables = enables.filter(|(_, word)| declarations.contains(word) || statements.contains(word));
    let enables: String = enables.flat_map(|(extension, _)| ["enable ", extension, ";"]).collect();
    let output = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;";
    format!("{enables}\n{declarations}\n{main}\n{output}\n//@ pass main: workgroups({grid})\n")
}

fn compile(wgsl: &str) -> Result<Kernel, Error> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("k.wgsl"), wgsl).unwrap();
    Template::load_from(&directory, "k.wgsl")?.compile(&[])
}

fn run(wgsl: &str, output_length: usize) -> anyhow::Result<Vec<u32>> {
    let program = Program::new(&GPU, &compile(wgsl)?.plan(Target::Native)?, "k", &[])?;
    let mut output = GPU.zeros(output_length)?;
    let mut call = program.call().output("out", &mut output);
    if wgsl.contains("var<uniform> words") {
        call = call.uniform("words", &std::array::from_fn::<u32, UNIFORM_WORDS, _>(|index| index as u32));
    }
    call.run()?;
    Ok(output.read()?)
}

fn render(wgsl: &str, target: Target) -> Result<String, Error> {
    Ok(compile(wgsl)?.plan(target)?.shaders.remove(0).wgsl)
}

#[test]
fn lowered_and_respelled_shaders_compute_the_expected_values() {
    for (declarations, statements, expected) in chrome_only::SHADERS.iter().chain(naga_only::RESPELLED) {
        let wgsl = create_shader(declarations, statements);
        assert_eq!(run(&wgsl, expected.len()).unwrap_or_else(|error| panic!("{error}\n{wgsl}")), *expected, "{wgsl}");
    }
    for (declarations, statements, expected) in naga_only::RESPELLED {
        let wgsl = render(&create_shader(declarations, statements), Target::Web).unwrap();
        assert_eq!(run(&wgsl, expected.len()).unwrap(), *expected, "{wgsl}");
    }
}

#[test]
fn the_web_target_rejects_what_only_naga_accepts() {
    for (declarations, statements, expected) in naga_only::REJECTED {
        let wgsl = create_shader(declarations, statements);
        let error = compile(&wgsl).unwrap().plan(Target::Web).expect_err(&wgsl);
        assert_eq!(&wgsl[error.labels().next().unwrap().range], *expected, "{error}");
    }
}

#[test]
#[ignore = "needs Node.js"]
fn chrome_accepts_the_web_target_and_the_lowered_text() {
    let (mut valid, mut invalid) = (Vec::new(), Vec::new());
    for (declarations, statements, _) in chrome_only::SHADERS {
        let wgsl = create_shader(declarations, statements);
        // Generated Rust embeds the native text, which the runtime also gives to a browser.
        let native = format!("enable subgroups; {}", render(&wgsl, Target::Native).unwrap());
        valid.extend([render(&wgsl, Target::Web).unwrap(), native, wgsl]);
    }
    for (declarations, statements, _) in naga_only::RESPELLED {
        let wgsl = create_shader(declarations, statements);
        valid.push(render(&wgsl, Target::Web).unwrap());
        invalid.push(wgsl);
    }
    invalid.extend(
        naga_only::REJECTED.iter().map(|(declarations, statements, _)| create_shader(declarations, statements)),
    );
    for (wgsl, error) in valid.iter().zip(chrome::errors(&valid)) {
        assert_eq!(error, None, "{wgsl}");
    }
    for (wgsl, error) in invalid.iter().zip(chrome::errors(&invalid)) {
        assert!(error.is_some(), "{wgsl}");
    }
}

#[test]
#[ignore = "needs Node.js"]
fn constants_fold_to_the_values_that_chrome_computes() {
    // Both compilers check the assertions, and the second shader shows that they do.
    let shaders = chrome_only::CONSTANT_IDENTITIES.iter().flat_map(|identity| {
        ["", "!"].map(|negation| create_shader(&format!("const_assert {negation}all({identity});"), "out[0] = 1u;"))
    });
    let shaders: Vec<_> = shaders.collect();
    for (index, (wgsl, error)) in shaders.iter().zip(chrome::errors(&shaders)).enumerate() {
        assert_eq!(error.is_none(), index % 2 == 0, "{error:?}\n{wgsl}");
    }
}

#[test]
fn constants_fold_to_the_expected_values() {
    for identity in chrome_only::CONSTANT_IDENTITIES {
        let assert =
            |negation| compile(&create_shader(&format!("const_assert {negation}all({identity});"), "out[0] = 1u;"));
        assert("").unwrap();
        assert!(assert("!").is_err_and(|error| error.message().contains("const_assert")), "{identity}");
    }
}
