//! What the built-ins render to, and the pages generated from them. No GPU is needed.

mod defaults;
mod pages;
mod snapshots;
