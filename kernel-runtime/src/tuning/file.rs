//! The tuning file. It is a cache: one that cannot be read counts as empty.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::table::{Tuning, format_document, parse_document};
use crate::Result;
use crate::error::error;

/// Far more than tuning writes, at about 250 bytes for each choice.
const MAX_FILE_SIZE: u64 = 64 << 20;

pub(super) fn find_default_path() -> Option<PathBuf> {
    match std::env::var_os("KERNELC_TUNING_FILE") {
        Some(path) if path.is_empty() || path == "none" => None,
        Some(path) => Some(path.into()),
        None => Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("kernelc").join("tuning.json")),
    }
}

/// The file's tuning for the device that `empty` describes, or else `empty`.
pub(super) fn load(path: &Path, empty: Tuning) -> Tuning {
    read_devices(path).into_iter().find(|stored| is_same_device(stored, &empty)).unwrap_or(empty)
}

/// Adds choices to the file, and keeps its other choices and devices. Readers see the old file or the new one.
pub(super) fn merge(path: &Path, update: Tuning) -> Result<()> {
    try_merge(path, update).map_err(|cause| error!(Io, "cannot write the tuning file `{}`: {cause}", path.display()))
}

fn try_merge(path: &Path, update: Tuning) -> io::Result<()> {
    // A link's target is replaced, and the link stays.
    let path = &fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    // The file is replaced, so the lock is on its directory. Where that cannot be locked, as on Windows, writers that
    // race can lose an entry, and still cannot damage the file.
    let _lock = File::open(directory).and_then(|directory| directory.lock().map(|()| directory));

    let mut devices = read_devices(path);
    match devices.iter_mut().find(|stored| is_same_device(stored, &update)) {
        Some(stored) => stored.choices.extend(update.choices),
        None => devices.push(update),
    }
    let temporary_path = &path.with_added_extension(format!("{:016x}.tmp", fastrand::u64(..)));
    let mut file = File::create_new(temporary_path)?;
    let written = file.write_all(format_document(devices).as_bytes()).and_then(|()| file.sync_all());
    drop(file);
    written.and_then(|()| fs::rename(temporary_path, path)).inspect_err(|_| _ = fs::remove_file(temporary_path))
}

fn read_devices(path: &Path) -> Vec<Tuning> {
    // Opening a pipe would block.
    if !path.is_file() {
        return Vec::new();
    }
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_FILE_SIZE)));
    let devices = text.map_err(|cause| error!(Io, "{cause}")).and_then(|text| parse_document(&text));
    devices
        .inspect_err(|error| log::warn!("ignoring the tuning file `{}`: {error}", path.display()))
        .unwrap_or_default()
}

fn is_same_device(a: &Tuning, b: &Tuning) -> bool {
    (&a.adapter, &a.driver, a.compute_units) == (&b.adapter, &b.driver, b.compute_units)
}
