//! The output directory of a run.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::checkpoint::Checkpoint;

pub const CHECKPOINT: &str = "checkpoint.safetensors";
pub const ADAPTER: &str = "adapter.gguf";
const LOSSES: &str = "loss.csv";
const LOCK: &str = ".lock";

/// Keeps other runs out of the directory until it is dropped.
pub struct OutputDirectory {
    path: PathBuf,
    _lock: File,
}

impl OutputDirectory {
    /// Creates the directory if it is missing.
    pub fn lock(path: &Path) -> Result<Self> {
        let lock = std::fs::create_dir_all(path).and_then(|()| File::create(path.join(LOCK)));
        let lock = lock.with_context(|| format!("cannot write in {}", path.display()))?;
        lock.try_lock()
            .with_context(|| format!("another run is writing in {}; choose another --output", path.display()))?;
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    /// Checks that a new run would replace no file.
    pub fn check_unused(&self) -> Result<()> {
        let directory = self.path.display();
        ensure!(
            !self.path.join(CHECKPOINT).exists(),
            "another run has started in {directory}; choose another --output"
        );
        for path in [ADAPTER, LOSSES].map(|name| self.path.join(name)) {
            ensure!(!path.exists(), "{} exists and has no checkpoint; choose another --output", path.display());
        }
        Ok(())
    }

    pub fn read_checkpoint(&self) -> Result<Checkpoint> {
        Checkpoint::deserialize(&std::fs::read(self.path.join(CHECKPOINT))?)
    }

    pub fn write_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.write_atomically(CHECKPOINT, &checkpoint.serialize()?)
    }

    pub fn remove_checkpoint(&self) -> Result<()> {
        let path = self.path.join(CHECKPOINT);
        std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
    }

    pub fn write_results(&self, adapter: &[u8], losses: &[f32]) -> Result<()> {
        self.write_atomically(ADAPTER, adapter)?;
        let mut table = "step,loss\n".to_owned();
        (1..).zip(losses).try_for_each(|(step, loss)| writeln!(table, "{step},{loss}"))?;
        self.write_atomically(LOSSES, table.as_bytes())
    }

    /// The name refers to the old file or the complete new one, whenever the program or the machine stops.
    fn write_atomically(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        // A fixed name lets the next run replace what a killed one left.
        let partial = path.with_added_extension("partial");
        let write = || {
            let mut file = File::create(&partial)?;
            file.write_all(bytes)?;
            file.sync_all()?;
            std::fs::rename(&partial, &path)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}
