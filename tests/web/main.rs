//! What builds also runs in browsers and on other back ends.
//!
//! The ignored tests need Node.js, and `npm ci` in this folder. docs/development.md says how to run them.

mod builtins;
mod chrome;
mod dispatcher;
mod language;
mod translation;
mod uniformity;
