//! Runs work on threads with large stacks. Tera and naga recurse with large frames when they are built unoptimized, as
//! they are for a macro or a build script.
//!
//! Inside a macro, proc-macro2 panics on any thread but the caller's, so reflection and emission must stay there.

use std::{
    cell::Cell,
    num::NonZero,
    panic,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread::{self, Scope, ScopedJoinHandle},
};

/// Enough for any input within the limits on nesting.
const STACK_SIZE: usize = 128 << 20;

/// Bounds the address space that stacks reserve, which `ulimit -v` counts.
const MAX_THREADS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum ThreadKind {
    Foreign,
    LargeStack,
    /// It has a large stack and works for [`map`], so the other cores are busy.
    Worker,
}

thread_local! {
    static THREAD_KIND: Cell<ThreadKind> = const { Cell::new(ThreadKind::Foreign) };
}

pub(crate) fn run_on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if THREAD_KIND.get() != ThreadKind::Foreign {
        return work();
    }
    thread::scope(|scope| join_thread(spawn_thread(scope, ThreadKind::LargeStack, work)))
}

/// `items.iter().map(work)`, in order, in parallel and on large stacks.
pub(crate) fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    if items.len() <= 1 || THREAD_KIND.get() == ThreadKind::Worker {
        return run_on_large_stack(|| items.iter().map(&work).collect());
    }
    let thread_count = thread::available_parallelism().map_or(1, NonZero::get).min(items.len()).min(MAX_THREADS);
    let next_index = AtomicUsize::new(0);
    let process_items = || {
        let indices = std::iter::repeat_with(|| next_index.fetch_add(1, Relaxed));
        Vec::from_iter(indices.map_while(|index| Some((index, work(items.get(index)?)))))
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let workers = Vec::from_iter((0..thread_count).map(|_| spawn_thread(scope, ThreadKind::Worker, process_items)));
        workers.into_iter().flat_map(join_thread).collect()
    });
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

fn spawn_thread<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    kind: ThreadKind,
    work: impl FnOnce() -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    let spawned = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, move || {
        THREAD_KIND.set(kind);
        work()
    });
    spawned.expect("a thread starts")
}

fn join_thread<T>(handle: ScopedJoinHandle<'_, T>) -> T {
    handle.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
}
