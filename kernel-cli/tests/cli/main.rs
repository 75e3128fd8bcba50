//! `kernelc`, as a shell runs it.

mod gradcheck;
mod inspect;
mod run;
mod tensors;
mod tune;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

const AXPY: &str = "my kernels/axpy.wgsl.tera";

/// A folder with a template and a plain shader, in which commands run.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path("my kernels")).unwrap();
        folder.write(AXPY, include_str!("axpy.wgsl.tera"));
        folder.write("plain.wgsl", include_str!("plain.wgsl"));
        folder.write("candidates.wgsl", include_str!("candidates.wgsl"));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The command with these words, among which `AXPY` stands for the template's path.
    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernelc"));
        command.current_dir(&self.0).args(words.split(' ').map(|word| word.replace("AXPY", AXPY)));
        // The user's tuning file must neither affect a test nor be changed by one.
        command.env("KERNELC_TUNING_FILE", self.path("default-tuning.json"));
        command
    }

    /// The standard output of a command that succeeds.
    #[track_caller]
    fn succeeds(&self, words: &str) -> String {
        let Output { status, stdout, stderr } = self.command(words).output().unwrap();
        assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// Asserts a failure, and no panic, with all these parts in its reason.
    #[track_caller]
    fn fails(&self, words: &str, parts: &[&str]) {
        let Output { status, stdout, stderr } = self.command(words).output().unwrap();
        assert!(matches!(status.code(), Some(1 | 2)) && stdout.is_empty(), "{status}");
        contains(&String::from_utf8(stderr).unwrap(), parts);
    }
}

#[track_caller]
fn contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}
