//! The uniformity analysis, on its own and against Chrome's.

mod random;
mod written;

use std::fs;

use kernel_compiler::{Argument, Template};

use crate::chrome;

/// The compiler's error for a plain shader, if any.
fn error(wgsl: &str, arguments: &[Argument<'_>]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("sum.wgsl"), wgsl).unwrap();
    Template::load_from(&folder, "sum.wgsl").unwrap().compile(arguments).err().map(|error| error.to_string())
}

/// Any other error is a mistake in the test.
fn we_reject(wgsl: &str) -> bool {
    let is_violation = |error: &String| error.contains("non-uniform control flow") || error.contains("is not uniform");
    error(wgsl, &[]).inspect(|error| assert!(is_violation(error), "{error}\n{wgsl}")).is_some()
}

fn chrome_rejects(error: Option<String>) -> bool {
    let is_violation = |line: &str| line.contains(" error: ") && line.contains("uniform");
    error.inspect(|error| assert!(error.lines().any(is_violation), "{error}")).is_some()
}

/// Each written program, and whether it breaks a rule.
fn written_programs() -> (Vec<String>, Vec<bool>) {
    let sets = [(written::UNIFORM, false), (written::DIVERGENT, true)].into_iter();
    sets.flat_map(|(set, broken)| set.iter().map(move |(helpers, body)| (written::shader(helpers, body), broken)))
        .unzip()
}

#[test]
fn written_programs_get_their_verdicts() {
    let (programs, verdicts) = written_programs();
    for (program, broken) in programs.iter().zip(verdicts) {
        assert_eq!(we_reject(program), broken, "{program}");
    }
}

#[test]
#[ignore = "needs Node.js"]
fn chrome_agrees_on_the_written_programs() {
    let (programs, verdicts) = written_programs();
    for ((program, broken), error) in programs.iter().zip(verdicts).zip(chrome::errors(&programs)) {
        assert_eq!(chrome_rejects(error), broken, "{program}");
    }
}

#[test]
#[ignore = "needs Node.js"]
fn no_random_program_that_chrome_accepts_is_rejected() {
    let count = std::env::var("RANDOM_PROGRAMS").map_or(3000, |count| count.parse().unwrap());
    let programs: Vec<_> = (0..count).map(random::program).collect();
    let (mut accepted, mut rejected, mut missed) = (0, 0, 0);
    for (program, error) in programs.iter().zip(chrome::errors(&programs)) {
        // These get no verdict on their uniformity.
        if error.as_ref().is_some_and(|error| error.contains(chrome::CRASH) || error.contains("loop does not exit")) {
            continue;
        }
        if chrome_rejects(error) {
            rejected += 1;
            missed += u64::from(!we_reject(program));
        } else {
            accepted += 1;
            assert!(!we_reject(program), "Chrome accepts this:\n{program}");
        }
    }
    println!("Chrome accepts {accepted} of {count} programs and rejects {rejected}, of which we accept {missed}");
    assert!(accepted > count / 4 && rejected > count / 4 && missed < rejected / 100);
}

const EARLY_RETURN: &str = "\
@group(0) @binding(0) var<storage, read_write> values: array<f32>;
var<workgroup> shares: array<f32, 64>;

fn publish(index: u32, share: f32) {
    shares[index % 64] = share;
    workgroupBarrier();
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let index = id.x;
    if index >= arrayLength(&values) {
        return;
    }
    publish(index, values[index]);
}
";

#[test]
fn the_error_shows_the_barrier_the_call_the_condition_and_the_value() {
    insta::assert_snapshot!("early_return", error(EARLY_RETURN, &[]).unwrap());
}

#[test]
fn a_kernel_can_opt_out() {
    assert_eq!(error(EARLY_RETURN, &[("uniformity", "false")]), None);
    let partial = written::shader("", "if i == 0 SUM");
    assert!(!we_reject(
        &partial.replace("enable subgroups;", "enable subgroups; diagnostic(off, subgroup_uniformity);")
    ));
    let strict = partial.replace("enable subgroups;", "enable subgroups; diagnostic(error, subgroup_uniformity);");
    assert!(we_reject(&strict));
    assert!(we_reject(&format!("// not diagnostic(off, subgroup_uniformity)\n{partial}")));
}

/// Walking each call afresh would take 2⁴⁰ steps here.
#[test]
fn a_function_is_analysed_once_however_often_it_is_called() {
    let mut helpers = "fn f0(n: u32) -> u32 { if n > 0 { return 1; } return 0; }".to_owned();
    helpers.extend((0..40).map(|k| format!("\nfn f{}(n: u32) -> u32 {{ return f{k}(f{k}(n)); }}", k + 1)));
    assert!(we_reject(&written::shader(&helpers, "if f40(i) > 0 SYNC")));
    assert!(!we_reject(&written::shader(&helpers, "if f40(size) > 0 SYNC")));
}
