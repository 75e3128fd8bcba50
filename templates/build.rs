//! Lists the template files for `lib.rs`, so that adding a kernel is adding one file.

use std::{env, fmt::Write, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=.");
    let mut paths = vec!["parameters.toml".to_owned()];
    for directory in fs::read_dir(".")? {
        let directory = directory?;
        if directory.file_type()?.is_dir() {
            for file in fs::read_dir(directory.path())? {
                let path = format!("{}/{}", directory.file_name().display(), file?.file_name().display());
                paths.extend((path.ends_with(".tera") || path.ends_with(".wgsl")).then_some(path));
            }
        }
    }
    paths.sort();

    let mut list = String::new();
    for path in paths {
        writeln!(list, r#"("{path}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{path}"))),"#).unwrap();
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("files.rs"), format!("&[{list}]"))
}
