//! Recognizes the schema of a record from its fields.

use anyhow::{Context, Result, bail, ensure};
use minijinja::Value;
use minijinja::value::ValueKind;

use crate::chat::{ASSISTANT, Conversation, Message, SYSTEM, USER};

/// The end of an error message about a record's fields.
pub const EXPECTED_FIELDS: &str =
    "a record needs `text`, `prompt` and `completion`, `messages`, `conversations`, or `instruction` and `output`";

const RECORD_FIELDS: [&str; 11] = [
    "completion",
    "conversations",
    "history",
    "input",
    "instruction",
    "messages",
    "output",
    "prompt",
    "system",
    "text",
    "tools",
];

pub fn is_record_field(name: &str) -> bool {
    RECORD_FIELDS.iter().any(|field| field.eq_ignore_ascii_case(name.trim()))
}

pub enum Record {
    Text(String),
    Completion { prompt: String, completion: String },
    Chat(Conversation),
}

impl Record {
    /// Data sets often store a derived `text` or `prompt` beside the structured fields, so those take precedence.
    pub fn parse(object: Value, has_chat_template: bool) -> Result<Self> {
        let mut fields = Fields::new(object).context("the record")?;
        let has_alpaca_fields = fields.has("instruction") && fields.has("output");
        let is_chat = has_chat_template && (has_alpaca_fields || fields.has("messages") || fields.has("conversations"));
        if fields.has("text") && !is_chat && !fields.has("prompt") && !fields.has("completion") {
            return Ok(Self::Text(fields.require_text("text")?));
        }
        let system = fields.take_text("system")?.filter(|text| !text.is_empty());
        let tools = fields.take_list("tools")?.filter(|tools| !tools.is_empty()).map(Value::from);
        let has_preamble = system.is_some() || tools.is_some();

        let mut messages = if let Some(items) = fields.take_list("messages")? {
            parse_messages(items).context("`messages`")?
        } else if let Some(items) = fields.take_list("conversations")? {
            parse_messages(items).context("`conversations`")?
        } else if fields.has("prompt") && fields.has("completion") {
            if !has_preamble && !fields.is_list("prompt") && !fields.is_list("completion") {
                let (prompt, completion) = (fields.require_text("prompt")?, fields.require_text("completion")?);
                return Ok(Self::Completion { prompt, completion });
            }
            let mut messages = fields.take_turns("prompt", USER)?;
            messages.iter_mut().for_each(|message| message.is_learned = false);
            messages.extend(fields.take_turns("completion", ASSISTANT)?);
            messages
        } else if has_alpaca_fields {
            let mut messages = parse_history(fields.take_list("history")?.unwrap_or_default()).context("`history`")?;
            let (mut prompt, completion) = (fields.require_text("instruction")?, fields.require_text("output")?);
            if let Some(input) = fields.take_text("input")?.filter(|input| !input.trim().is_empty()) {
                prompt = format!("{prompt}\n\n{input}");
            }
            if !has_chat_template && !has_preamble && messages.is_empty() {
                return Ok(Self::Completion { prompt: prompt + "\n\n", completion });
            }
            messages.extend([Message::new(USER, prompt), Message::new(ASSISTANT, completion)]);
            messages
        } else if let Some(text) = fields.take_text("text")? {
            ensure!(!fields.has("prompt") && !fields.has("completion"), "`text` excludes `prompt` and `completion`");
            return Ok(Self::Text(text));
        } else {
            bail!("the record has {}; {EXPECTED_FIELDS}", fields.describe());
        };
        if let Some(system) = system
            && messages.first().is_none_or(|first| first.role != SYSTEM || first.content != system)
        {
            messages.insert(0, Message::new(SYSTEM, system));
        }
        Ok(Self::Chat(Conversation { messages, tools }))
    }
}

fn parse_messages(items: Vec<Value>) -> Result<Vec<Message>> {
    (1..).zip(items).map(|(number, item)| parse_message(item).with_context(|| format!("message {number}"))).collect()
}

/// Accepts `role` and `content`, and ShareGPT's `from` and `value`.
fn parse_message(object: Value) -> Result<Message> {
    let mut fields = Fields::new(object)?;
    let (role_key, content_key) = if fields.has("from") { ("from", "value") } else { ("role", "content") };
    let role = match fields.require_text(role_key)?.trim().to_lowercase().as_str() {
        "system" => SYSTEM,
        "user" | "human" => USER,
        "assistant" | "gpt" | "model" => ASSISTANT,
        "developer" => "developer",
        "tool" => "tool",
        "ipython" => "ipython",
        role => bail!("the role `{role}` is not supported; use `system`, `user`, `assistant` or `tool`"),
    };
    let content = if fields.is_list(content_key) {
        let parts = fields.take_list(content_key)?.unwrap_or_default().into_iter();
        let texts = parts.map(|part| Fields::new(part)?.require_text("text"));
        texts.collect::<Result<_>>().with_context(|| format!("`{content_key}` may have only text parts"))?
    } else if fields.has("tool_calls") {
        fields.take_text(content_key)?.unwrap_or_default()
    } else {
        fields.require_text(content_key)?
    };
    let is_learned = match fields.take("weight") {
        Some(weight) if weight == Value::from(0) => false,
        Some(weight) if weight != Value::from(1) => bail!("`weight` is {weight}, but must be 0 or 1"),
        _ => role == ASSISTANT,
    };
    Ok(Message { role, content, extra_fields: fields.0, is_learned })
}

/// Alpaca's earlier turns, each a pair of the user's text and the assistant's.
fn parse_history(pairs: Vec<Value>) -> Result<Vec<Message>> {
    let mut messages = Vec::new();
    for pair in pairs {
        ensure!(pair.kind() == ValueKind::Seq && pair.len() == Some(2), "each item must be a list of two strings");
        for (role, text) in [USER, ASSISTANT].into_iter().zip(pair.try_iter()?) {
            messages.push(Message::new(role, convert_to_text(&text)?));
        }
    }
    Ok(messages)
}

/// An integer has one spelling. Other numbers and booleans have lost theirs.
fn convert_to_text(value: &Value) -> Result<String> {
    match value.as_str() {
        Some(text) => Ok(text.to_owned()),
        None if value.is_integer() => Ok(value.to_string()),
        None => bail!("expected a string, found a {}", value.kind()),
    }
}

/// An object's fields that are not null, with trimmed, lowercase names.
struct Fields(Vec<(String, Value)>);

impl Fields {
    fn new(object: Value) -> Result<Self> {
        let pairs = object.as_object().filter(|_| object.kind() == ValueKind::Map).and_then(|map| map.try_iter_pairs());
        let pairs = pairs.with_context(|| format!("expected an object, found a {}", object.kind()))?;
        let mut fields = Self(Vec::new());
        for (key, value) in pairs.filter(|(_, value)| !value.is_none()) {
            let name = key.to_string().trim().to_lowercase();
            ensure!(!is_record_field(&name) || !fields.has(&name), "two fields are named `{name}`");
            fields.0.push((name, value));
        }
        Ok(fields)
    }

    fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    fn is_list(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.kind() == ValueKind::Seq)
    }

    fn take(&mut self, name: &str) -> Option<Value> {
        Some(self.0.remove(self.0.iter().position(|(key, _)| key == name)?).1)
    }

    fn take_text(&mut self, name: &str) -> Result<Option<String>> {
        self.take(name).map(|value| convert_to_text(&value).with_context(|| format!("`{name}`"))).transpose()
    }

    fn require_text(&mut self, name: &str) -> Result<String> {
        self.take_text(name)?.with_context(|| format!("`{name}` is missing or null"))
    }

    /// A table stores a list as a string of JSON, and no list as an empty string.
    fn take_list(&mut self, name: &str) -> Result<Option<Vec<Value>>> {
        let Some(value) = self.take(name) else { return Ok(None) };
        match value.as_str() {
            Some("") => Ok(None),
            Some(json) => serde_json::from_str(json).with_context(|| format!("`{name}` is not a JSON list")),
            None if value.kind() == ValueKind::Seq => Ok(Some(value.try_iter()?.collect())),
            None => bail!("`{name}`: expected a list, found a {}", value.kind()),
        }
    }

    /// A list of messages, or a string that is one message of `role`.
    fn take_turns(&mut self, name: &str, role: &'static str) -> Result<Vec<Message>> {
        if !self.is_list(name) {
            return Ok(vec![Message::new(role, self.require_text(name)?)]);
        }
        parse_messages(self.take_list(name)?.unwrap_or_default()).with_context(|| format!("`{name}`"))
    }

    fn describe(&self) -> String {
        let names: Vec<_> = self.0.iter().take(20).map(|(name, _)| format!("`{name}`")).collect();
        if names.is_empty() { "no usable field".to_owned() } else { format!("only {}", names.join(", ")) }
    }
}
