//! Empties the cache of generated modules. The compiler is a dependency of this script, so that cargo runs it again
//! whenever the compiler changes.

use std::{env, fs, io, path::Path};

use kernel_compiler as _;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let cache = Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("modules");
    if cache.exists() {
        fs::remove_dir_all(&cache)?;
    }
    fs::create_dir(cache)
}
