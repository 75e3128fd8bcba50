//! Keeps generated modules in cargo's target directory. A macro runs again on every edit of its crate, and naga,
//! which cargo builds unoptimized for it, is most of that time.

use std::{
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    path::Path,
    str::FromStr,
};

use proc_macro2::TokenStream;

const DIRECTORY: &str = concat!(env!("OUT_DIR"), "/modules");

/// What `generate` gives, which must follow from `inputs` alone. Each `slot` holds one result, so edits do not pile up.
pub fn get_or_compute<E>(
    slot: impl Hash,
    inputs: impl Hash,
    generate: impl FnOnce() -> Result<TokenStream, E>,
) -> Result<TokenStream, E> {
    let (path, inputs) = (Path::new(DIRECTORY).join(hash(slot)), hash(inputs));
    // The seal covers the code too, so a file that is cut short, or written by two builds at once, is not used.
    let seal = |code: &str| hash((&inputs, code));
    if let Ok(kept) = fs::read_to_string(&path)
        && let Some((found, code)) = kept.split_once('\n')
        && found == seal(code)
        && let Ok(tokens) = proc_macro::TokenStream::from_str(code)
    {
        return Ok(tokens.into());
    }
    let tokens = generate()?;
    let code = tokens.to_string();
    // Where the directory is read-only, each build generates anew.
    _ = fs::write(path, format!("{}\n{code}", seal(&code)));
    Ok(tokens)
}

fn hash(value: impl Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
}
