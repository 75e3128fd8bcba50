//! Why a call has no launch.

use crate::DeviceProperties;

/// Why a call, or one of its variants or candidates, cannot run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct LaunchError {
    /// The class of failure.
    pub kind: LaunchErrorKind,
    /// The cause, with the values concerned.
    pub message: String,
}

/// The classes of [`LaunchError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchErrorKind {
    /// The uniforms break a requirement, or leave an expression without a value.
    Argument,
    /// A condition does not hold, the device lacks a feature, or a limit is exceeded.
    Unsupported,
    /// A pipeline failed to compile. Only an [`Exclusion`](crate::Exclusion) introduces this kind.
    Compilation,
}

impl LaunchError {
    pub(crate) fn argument(message: String) -> Self {
        Self { kind: LaunchErrorKind::Argument, message }
    }

    /// An error of the kind [`Unsupported`](LaunchErrorKind::Unsupported).
    pub fn unsupported(message: String) -> Self {
        Self { kind: LaunchErrorKind::Unsupported, message }
    }

    /// The error for a call in which nothing can run, from the name and the reason of each rejected alternative.
    pub fn from_rejections(device: &DeviceProperties, rejections: &[(String, Self)]) -> Self {
        let adapter = &device.name;
        if let [(name, reason)] = rejections {
            let message = format!("the variant `{name}` cannot run on {adapter}: {reason}");
            return Self { kind: reason.kind, message };
        }
        let reasons: String = rejections.iter().map(|(name, reason)| format!("\n  {name}: {reason}")).collect();
        let failed_to_compile = rejections.iter().any(|(_, reason)| reason.kind == LaunchErrorKind::Compilation);
        let kind = if failed_to_compile { LaunchErrorKind::Compilation } else { LaunchErrorKind::Unsupported };
        Self { kind, message: format!("no variant can run on {adapter}:{reasons}") }
    }
}
