//! What can go wrong.

use std::fmt;

use kernel_plan::{LaunchError, LaunchErrorKind};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message that names its cause.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The classes of [`Error`] that a program might handle differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No adapter could be opened.
    NoAdapter,
    /// The device lacks a feature, or the work is past one of its limits.
    Unsupported,
    /// An argument is missing, too short, misaligned, aliased or from another device.
    Argument,
    /// A plan is malformed or of another version.
    Plan,
    /// The device has no memory left. It stays usable.
    OutOfMemory,
    /// The device was lost or destroyed. Nothing more runs on it.
    DeviceLost,
    /// wgpu or the driver rejected a shader or a command.
    Rejected,
    /// The tuning file cannot be written.
    Io,
    /// A sanitized kernel indexed an array out of bounds. The call has run.
    OutOfBounds,
    /// A sanitized kernel left an element of an output unwritten. The call has run.
    Unwritten,
}

impl Error {
    /// The class of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Says which kernel or operation failed.
    pub(crate) fn within(self, subject: impl fmt::Display) -> Self {
        Self { kind: self.kind, message: format!("{subject}: {}", self.message) }
    }
}

/// Makes an [`Error`] of a kind from a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] unless a condition holds.
macro_rules! ensure {
    ($holds:expr, $($error:tt)+) => {
        if !$holds {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};

// `unwrap` and a `main` that returns an error print this form, so it is the readable one.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<kernel_plan::FormatError> for Error {
    fn from(error: kernel_plan::FormatError) -> Self {
        error!(Plan, "{error}")
    }
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        let kind = match error.kind {
            LaunchErrorKind::Argument => ErrorKind::Argument,
            LaunchErrorKind::Unsupported => ErrorKind::Unsupported,
            LaunchErrorKind::Compilation => ErrorKind::Rejected,
        };
        Self::new(kind, error.message)
    }
}

impl From<wgpu::Error> for Error {
    fn from(error: wgpu::Error) -> Self {
        match error {
            wgpu::Error::OutOfMemory { .. } => {
                error!(OutOfMemory, "the GPU is out of memory; drop some buffers or use smaller ones")
            }
            other => error!(Rejected, "wgpu rejected it: {}", other.to_string().trim_end()),
        }
    }
}

/// The names in backquotes, for a message that lists what is allowed.
pub(crate) fn listed(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// The position of `name` among the names of all things of one kind.
pub(crate) fn index_of<'a>(noun: &str, name: &str, names: impl Iterator<Item = &'a String> + Clone) -> Result<usize> {
    let index = names.clone().position(|candidate| candidate == name);
    index.ok_or_else(|| error!(Argument, "there is no {noun} `{name}`; there are: {}", listed(names)))
}
