//! Conversations, rendered by the model's chat template.

mod spans;
mod template;

use minijinja::Value;
pub use spans::ChatFormat;

pub const ASSISTANT: &str = "assistant";
pub const SYSTEM: &str = "system";
pub const USER: &str = "user";

pub struct Message {
    pub role: &'static str,
    pub content: String,
    /// The other fields that the template receives, such as `tool_calls`.
    pub extra_fields: Vec<(String, Value)>,
    /// True only for an assistant's message that the loss covers.
    pub is_learned: bool,
}

impl Message {
    pub fn new(role: &'static str, content: String) -> Self {
        Self { role, content, extra_fields: Vec::new(), is_learned: role == ASSISTANT }
    }
}

pub struct Conversation {
    pub messages: Vec<Message>,
    /// The definitions of the functions that the assistant may call.
    pub tools: Option<Value>,
}
