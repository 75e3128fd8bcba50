//! Writes `cases.rs`: for each random type, its bindings and a test that fills it in.

mod types;

use std::{env, fs, path::PathBuf};

use fastrand::Rng;
use kernel_compiler::Template;
use types::{Member, Type};

const CASES: usize = 48;

/// f16 counts exactly much further, but a long shader is slow to compile.
const SCALARS: std::ops::Range<usize> = 8..120;

/// The compiler may turn a type down only for these reasons: naga's layout is not the specification's, or the type
/// breaks a rule for uniforms.
const REFUSALS: [&str; 2] = ["would be laid out differently", "not a multiple of 16"];

fn main() {
    println!("cargo::rerun-if-env-changed=LAYOUT_SEED");
    let mut random = Rng::with_seed(env::var("LAYOUT_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let mut cases = String::new();
    for index in 0..CASES {
        let path = folder.join(format!("case_{index}.wgsl"));
        let draw = |_| {
            let (shader, test) = case(&mut random, index)?;
            fs::write(&path, shader).unwrap();
            match Template::load(&path).unwrap().bindings(&[]) {
                Ok(bindings) => Some(bindings.to_rust() + &test),
                Err(error) if REFUSALS.iter().any(|reason| error.to_string().contains(reason)) => None,
                Err(error) => panic!("{error}"),
            }
        };
        cases += &(0..1000).find_map(draw).expect("some type is accepted");
    }
    fs::write(folder.join("cases.rs"), cases).unwrap();
}

/// A shader and its test, unless the type is too small or too large. Cases take turns at being a storage buffer, a
/// uniform, a runtime array, and a header before one.
fn case(random: &mut Rng, index: usize) -> Option<(String, String)> {
    let (whole, element) = (Type::random_struct(random, 3), Type::random(random, 2));
    let Type::Struct(name, members) = &whole else { unreachable!() };
    let (mut declarations, mut scalars) = (String::new(), Vec::new());
    let elements = |path: &str, scalars: &mut _| {
        [0, 1].map(|at| element.element_value(&format!("{path}[{at}]"), scalars)).join(", ")
    };
    let (space, ty, argument) = match index % 4 {
        0 => (
            "storage",
            whole.declare(&mut declarations),
            format!("&GPU.upload(&[{}])?", whole.value("it", &mut scalars)),
        ),
        1 => ("uniform", whole.declare(&mut declarations), whole.value("it", &mut scalars)),
        2 => {
            let ty = format!("array<{}>", element.declare(&mut declarations));
            ("storage", ty, format!("&GPU.upload(&[{}])?", elements("it", &mut scalars)))
        }
        _ => {
            let (header, tail) = (Member::declare_all(members, &mut declarations), element.declare(&mut declarations));
            declarations += &format!("struct {name} {{ {header}tail: array<{tail}> }}\n");
            let (header, tail) = (whole.value("it", &mut scalars), elements("it.tail", &mut scalars));
            // A binding is at least as long as its struct, which is rounded up to its alignment.
            let tail = format!("[&[{tail}][..], &[Zeroable::zeroed(); 32]].concat()");
            ("storage", name.clone(), format!("&Prefixed::upload(&GPU, &{header}, &{tail})?"))
        }
    };
    let reads = scalars.iter().enumerate().map(|(at, path)| format!("    seen[{at}] = f32({path});\n"));
    let shader = format!(
        "enable f16;\n{declarations}@group(0) @binding(0) var<{space}> it: {ty};\n\
         @group(0) @binding(1) var<storage, read_write> seen: array<f32>;\n\
         @compute @workgroup_size(1)\nfn main() {{\n{}}}\n",
        reads.collect::<String>()
    );
    let size =
        if index % 4 < 2 { format!("assert_eq!(size_of::<{name}>(), {});", whole.size()) } else { String::new() };
    let test = format!(
        "#[test]
        fn case_{index}() -> kernel_runtime::Result<()> {{
            use case_{index}::*;
            {size}
            let mut seen = GPU.zeros({})?;
            Kernel::new(&GPU)?.run(Args {{ it: {argument}, seen: &mut seen, grid: 1.into() }})?;
            assert_counts_up(&seen);
            Ok(())
        }}\n",
        scalars.len()
    );
    SCALARS.contains(&scalars.len()).then_some((shader, test))
}
