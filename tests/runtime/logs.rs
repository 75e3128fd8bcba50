//! Captures what the runtime and wgpu log on the calling thread.

use std::cell::RefCell;
use std::sync::Once;

thread_local! {
    static MESSAGES: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

struct ThreadLogger;

impl log::Log for ThreadLogger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        MESSAGES.try_with(|messages| messages.borrow().is_some()).unwrap_or(false)
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            let message = format!("{} {}", record.level(), record.args());
            MESSAGES.with_borrow_mut(|messages| messages.get_or_insert_default().push(message));
        }
    }

    fn flush(&self) {}
}

/// Runs `work`, and returns its result with the messages that contain `pattern`. Each starts with its level.
pub fn capture_logs<T>(pattern: &str, work: impl FnOnce() -> T) -> (T, Vec<String>) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        log::set_logger(&ThreadLogger).unwrap();
        log::set_max_level(log::LevelFilter::Trace);
    });
    MESSAGES.set(Some(Vec::new()));
    let result = work();
    (result, MESSAGES.take().into_iter().flatten().filter(|message| message.contains(pattern)).collect())
}
