//! Prints what it costs to turn a shader into Rust, in kernelc and in two other generators.
//!
//! Jobs take turns, and each is timed by the CPU time of the process and its children, so that a loaded machine
//! slows them alike. An argument keeps only the jobs whose names contain it.

use std::{env, fs, hint::black_box, path::Path};

use anyhow::Result;
use kernel_compiler::{Template, builtins};
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};

const SHADER: &str = include_str!("../shaders/particles.wgsl");
const ROUNDS: usize = 15;

type Generator = fn(&Path) -> Result<()>;

const GENERATORS: [(&str, Generator); 4] =
    [("kernel!", as_macro), ("Build", as_build_script), ("wgsl_to_wgpu", to_wgpu), ("wgsl_bindgen", bindgen)];

/// What `kernel!` does.
fn as_macro(kernel: &Path) -> Result<()> {
    black_box(Template::load(kernel)?.bindings(&[])?.to_tokens());
    Ok(())
}

/// What `Build` does for each kernel.
fn as_build_script(kernel: &Path) -> Result<()> {
    black_box(Template::load(kernel)?.bindings(&[])?.to_rust());
    Ok(())
}

fn to_wgpu(shader: &Path) -> Result<()> {
    let options = wgsl_to_wgpu::WriteOptions {
        derive_bytemuck_host_shareable: true,
        validate: Some(Default::default()),
        ..Default::default()
    };
    black_box(wgsl_to_wgpu::create_shader_module(&fs::read_to_string(shader)?, "shader.wgsl", options)?);
    Ok(())
}

fn bindgen(shader: &Path) -> Result<()> {
    let generator = wgsl_bindgen::WgslBindgenOptionBuilder::default()
        .workspace_root(shader.with_file_name(""))
        .add_entry_point(shader.to_string_lossy())
        .serialization_strategy(wgsl_bindgen::WgslTypeSerializeStrategy::Bytemuck)
        .type_map(wgsl_bindgen::RustWgslTypeMap)
        .emit_rerun_if_change(false)
        .build()?;
    black_box(generator.generate_string()?);
    Ok(())
}

/// Copies of the shader in one file, each with its own names and bindings.
fn repeated(copies: usize) -> String {
    let names = "Settings Particle settings masses before after TILE bodies pull bounce advance";
    let copy = |index: usize| {
        let suffix = format!("_{}{}", char::from(b'a' + (index / 26) as u8), char::from(b'a' + (index % 26) as u8));
        let renamed =
            names.split(' ').fold(SHADER.to_owned(), |text, name| text.replace(name, &(name.to_owned() + &suffix)));
        renamed.replace("@binding(", &format!("@binding({} + ", 4 * index)).replace("//!", "//")
    };
    (0..copies).map(copy).collect()
}

fn cpu_milliseconds() -> Result<f64> {
    let mut total = 0;
    for who in [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN] {
        let usage = getrusage(who)?;
        total += (usage.user_time() + usage.system_time()).num_microseconds();
    }
    Ok(total as f64 / 1e3)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut jobs = Vec::new();
    for copies in [1, 10] {
        let path = folder.path().join(format!("particles_x{copies}.wgsl"));
        fs::write(&path, repeated(copies))?;
        jobs.extend(GENERATORS.map(|(tool, run)| (format!("plain x{copies}, {tool}"), run, path.clone())));
    }
    jobs.extend(builtins().map(|name| (format!("built-in {name}"), as_macro as Generator, name.into())));
    let filter = env::args().nth(1).unwrap_or_default();
    jobs.retain(|(name, ..)| name.contains(&filter));

    let mut times = vec![Vec::new(); jobs.len()];
    for _ in 0..ROUNDS {
        for ((_, run, kernel), times) in jobs.iter().zip(&mut times) {
            let start = cpu_milliseconds()?;
            run(kernel)?;
            times.push(cpu_milliseconds()? - start);
        }
    }

    println!("| job | CPU ms |\n|---|---:|");
    let mut built_in = Vec::new();
    for ((name, ..), time) in jobs.iter().zip(times.into_iter().map(median)) {
        println!("| {name} | {time:.1} |");
        built_in.extend(name.starts_with("built-in").then_some(time));
    }
    if !built_in.is_empty() {
        println!("| the median built-in | {:.1} |", median(built_in));
    }
    Ok(())
}
