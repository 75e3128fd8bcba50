//! The tuned choices that are in force on a device. [`Batch::tune`](crate::Batch::tune) measures them.

#[cfg(not(target_family = "wasm"))]
mod file;
mod table;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{RwLock, RwLockReadGuard};
pub use table::Tuning;
pub(crate) use table::TuningKey;

/// Where a device's tuned choices come from.
#[derive(Clone, Debug, Default)]
pub(crate) enum TuningSource {
    /// The file that `KERNELC_TUNING_FILE` names, or else the one in the user's cache directory.
    #[default]
    DefaultFile,
    #[cfg(not(target_family = "wasm"))]
    File(PathBuf),
    None,
    Pinned(Tuning),
}

pub(crate) struct TuningState {
    tuning: RwLock<Tuning>,
    /// Where new results are saved.
    path: Option<PathBuf>,
    /// Increases with each change, which invalidates cached launch configurations.
    generation: AtomicU64,
}

impl TuningState {
    pub fn new(source: TuningSource, info: &wgpu::AdapterInfo, compute_units: u32) -> Self {
        let empty = Tuning::new(info, compute_units);
        let (tuning, path) = match source {
            TuningSource::Pinned(pinned) if pinned.adapter == empty.adapter => {
                (Tuning { driver: empty.driver, ..pinned }, None)
            }
            TuningSource::Pinned(pinned) => {
                log::warn!("the pinned tuning is for {}, and is ignored on {}", pinned.adapter, empty.adapter);
                return Self::new(TuningSource::DefaultFile, info, compute_units);
            }
            #[cfg(not(target_family = "wasm"))]
            TuningSource::DefaultFile if let Some(path) = file::find_default_path() => {
                (file::load(&path, empty), Some(path))
            }
            #[cfg(not(target_family = "wasm"))]
            TuningSource::File(path) => (file::load(&path, empty), Some(path)),
            _ => (empty, None),
        };
        Self { tuning: RwLock::new(tuning), path, generation: AtomicU64::new(0) }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Tuning> {
        self.tuning.read()
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    /// Puts a choice in force, and saves it if there is a file.
    #[cfg(not(target_family = "wasm"))]
    pub fn insert(&self, key: TuningKey, choice: crate::Choice) -> crate::Result<()> {
        let mut tuning = self.tuning.write();
        tuning.choices.insert(key.clone(), choice.clone());
        self.generation.fetch_add(1, Ordering::Release);
        // Only the new entry is merged, since another process may have replaced the others since they were loaded.
        let update = Tuning { choices: [(key, choice)].into(), ..tuning.clone() };
        drop(tuning);
        self.path.as_ref().map_or(Ok(()), |path| file::merge(path, update))
    }
}
