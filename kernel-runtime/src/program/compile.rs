//! Compiles pipelines on worker threads, whose stacks are sized for the shaders whatever the caller's stack is.

use std::collections::HashSet;

use super::Pipeline;
use crate::Result;

/// Compiles the pipelines that are pending. Afterwards each has compiled or holds its rejection.
pub(crate) fn compile_all<'a>(pipelines: impl IntoIterator<Item = &'a Pipeline>) -> Result<()> {
    let mut pending: Vec<_> = pipelines.into_iter().filter(|pipeline| pipeline.is_pending()).collect();
    if pending.is_empty() {
        return Ok(());
    }
    let mut seen = HashSet::new();
    pending.retain(|&pipeline| seen.insert(std::ptr::from_ref(pipeline)));
    compile_pending(&pending)
}

/// A browser compiles outside the page's stack.
#[cfg(target_family = "wasm")]
fn compile_pending(pending: &[&Pipeline]) -> Result<()> {
    pending.iter().try_for_each(|pipeline| pipeline.compile())
}

#[cfg(not(target_family = "wasm"))]
fn compile_pending(pending: &[&Pipeline]) -> Result<()> {
    use std::{panic, thread};

    let stack_size = pending.iter().map(|pipeline| estimate_stack_size(pipeline.module.wgsl())).fold(0, usize::max);
    let thread_count = thread::available_parallelism().map_or(1, usize::from).min(pending.len());
    let queue = parking_lot::Mutex::new(pending.iter());
    let drain_queue = || std::iter::from_fn(|| queue.lock().next()).try_for_each(|pipeline| pipeline.compile());
    thread::scope(|scope| {
        let spawn_worker = || thread::Builder::new().stack_size(stack_size).spawn_scoped(scope, drain_queue);
        let first = spawn_worker().map_err(|cause| {
            crate::error::error!(
                OutOfMemory,
                "cannot start a compiler thread with {stack_size} bytes of stack: {cause}"
            )
        })?;
        // A further thread that cannot start only leaves more work to the others.
        let others: Vec<_> = (1..thread_count).map_while(|_| spawn_worker().ok()).collect();
        let mut workers = others.into_iter().chain([first]);
        workers.try_for_each(|worker| worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

/// An upper bound on the stack that compiling a shader needs. A stack is only address space until it is used, and it is
/// sized by the text so that many workers fit under a limit on that.
#[cfg(not(target_family = "wasm"))]
fn estimate_stack_size(wgsl: &str) -> usize {
    /// For nested blocks, and for the driver's compiler.
    const BASE_SIZE: usize = 16 << 20;
    /// Unoptimized, naga takes 20 KiB for each level of an expression and 45 KiB for each `else if`.
    const LEVEL_SIZE: usize = 64 << 10;
    /// It also recurses along a chain of declarations, at about 32 bytes for each byte of their text.
    const SIZE_PER_BYTE: usize = 64;
    /// Twice what the compiler's limits on depth allow.
    const MAX_SIZE: usize = 256 << 20;

    // A level takes at least two bytes of one statement. Only a semicolon that cannot be in a comment ends that.
    let (has_block_comments, mut length, mut max_length) = (wgsl.contains("/*"), 0, 0);
    for line in wgsl.lines() {
        length += line.len();
        max_length = max_length.max(length);
        if line.ends_with(';') && !line.contains("//") && !has_block_comments {
            length = 0;
        }
    }
    let max_levels = max_length / 2 + wgsl.matches("else").count();
    let size = max_levels.saturating_mul(LEVEL_SIZE).saturating_add(wgsl.len().saturating_mul(SIZE_PER_BYTE));
    size.saturating_add(BASE_SIZE).min(MAX_SIZE)
}

#[test]
fn a_semicolon_in_a_comment_does_not_shrink_the_stack() {
    for separator in ["+", "+ // a comment;\n", "+ /* a comment;\n*/"] {
        assert!(estimate_stack_size(&format!("y = {};", vec!["x"; 4096].join(separator))) >= 4096 * (40 << 10));
    }
    assert!(estimate_stack_size(&"y += x;\n".repeat(4096)) < 20 << 20);
}
