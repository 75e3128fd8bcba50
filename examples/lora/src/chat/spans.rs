//! Locates the assistant's turns in a rendered conversation.
//!
//! Searching for a turn's content fails when the prompt quotes it, and rendering each prefix of the conversation fails
//! when the template rewrites earlier turns. So the conversation is rendered again as a *skeleton*, with a placeholder
//! for each assistant turn. The text between placeholders is the prompt, and aligning it with the real rendering leaves
//! the assistant's text.

use std::collections::HashSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use anyhow::{Context, Result, ensure};
use minijinja::Value;

use super::template::Template;
use super::{ASSISTANT, Conversation, Message, USER};
use crate::Tokenizer;

/// Unicode noncharacters, which are reserved for a program's internal use.
const PLACEHOLDER: &str = "\u{fdd0}\u{fdd1}";

pub struct RenderedChat {
    pub text: String,
    /// The byte range of each learned turn's content and end token, in order.
    pub learned_spans: Vec<Range<usize>>,
    /// The template has no end token, so `text` stops at the last turn's content and EOS must follow it.
    pub needs_eos: bool,
}

/// A model's chat template, and the tokens that end a turn in it.
pub struct ChatFormat {
    template: Template,
    end_tokens: Vec<String>,
    end_token_matcher: AhoCorasick,
}

impl ChatFormat {
    pub fn new(source: &str, tokenizer: &Tokenizer) -> Result<Self> {
        let get_spelling = |id| tokenizer.get_spelling(id);
        let template = Template::new(source, get_spelling(tokenizer.bos_id()), get_spelling(tokenizer.eos_id()))?;
        let mut end_tokens: Vec<_> = tokenizer.end_of_generation_ids().iter().map(|&id| get_spelling(id)).collect();
        // A special token that follows the last turn also ends a turn. A template that rejects this minimal
        // conversation reports its errors on the real ones.
        let probe = vec![build_message(USER, "?", &[]), build_message(ASSISTANT, PLACEHOLDER, &[])];
        if let Some((_, suffix)) = template.render(probe, None).unwrap_or_default().split_once(PLACEHOLDER) {
            end_tokens.extend(tokenizer.find_special_prefix(suffix.trim_start()));
        }
        let end_tokens: Vec<_> = end_tokens.into_iter().filter(|token| !token.is_empty()).map(str::to_owned).collect();
        let end_token_matcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&end_tokens)?;
        Ok(Self { template, end_tokens, end_token_matcher })
    }

    pub fn render(&self, mut conversation: Conversation) -> Result<RenderedChat> {
        // The template adds the end token, so one in the data would be doubled.
        for message in conversation.messages.iter_mut().filter(|message| message.role == ASSISTANT) {
            while let Some(rest) = self.end_tokens.iter().find_map(|end| message.content.trim_end().strip_suffix(end)) {
                message.content.truncate(rest.len());
            }
        }
        let Conversation { messages, tools } = &conversation;
        let convert = |message: &Message| build_message(message.role, &message.content, &message.extra_fields);
        let text = self.template.render(messages.iter().map(convert).collect(), tools.as_ref())?;
        self.check_no_message_is_dropped(&conversation)?;
        let skeleton_messages = messages.iter().map(|message| match message.role {
            ASSISTANT => build_message(ASSISTANT, PLACEHOLDER, &[]),
            _ => convert(message),
        });
        let skeleton = self.template.render(skeleton_messages.collect(), tools.as_ref())?;
        self.align_turns(text, &skeleton, messages)
    }

    /// Some templates skip the roles that they do not know, such as `system`.
    fn check_no_message_is_dropped(&self, Conversation { messages, tools }: &Conversation) -> Result<()> {
        let numbered = messages.iter().enumerate().map(|(index, message)| {
            let extra_fields = if message.role == ASSISTANT { &[][..] } else { &message.extra_fields };
            build_message(message.role, &format!("{PLACEHOLDER}{index}{PLACEHOLDER}"), extra_fields)
        });
        let text = self.template.render(numbered.collect(), tools.as_ref())?;
        let rendered: HashSet<usize> = text.split(PLACEHOLDER).skip(1).step_by(2).flat_map(str::parse).collect();
        for (index, Message { role, content, .. }) in messages.iter().enumerate() {
            ensure!(
                rendered.contains(&index) || content.is_empty(),
                "the model's chat template drops message {}, whose role is `{role}`; move its content into a `user` \
                 message",
                index + 1
            );
        }
        Ok(())
    }

    fn align_turns(&self, mut text: String, skeleton: &str, messages: &[Message]) -> Result<RenderedChat> {
        let turns: Vec<_> = (0..messages.len()).filter(|&index| messages[index].role == ASSISTANT).collect();
        let pieces: Vec<_> = skeleton.split(PLACEHOLDER).collect();
        ensure!(pieces.len() == turns.len() + 1, "the model's chat template must render each assistant message once");

        let (mut learned_spans, mut offset, mut prompt, mut has_end_token) = (Vec::new(), 0, pieces[0], true);
        for (&index, &suffix) in turns.iter().zip(&pieces[1..]) {
            let end_token = self.end_tokens.iter().find_map(|token| suffix.trim_start().strip_prefix(token));
            has_end_token = end_token.is_some();
            let span =
                self.locate_turn(&text, offset, prompt, &messages[..=index], has_end_token).with_context(|| {
                    format!("cannot locate message {} in the output of the model's chat template", index + 1)
                })?;
            (offset, prompt) = (span.end, end_token.unwrap_or(suffix));
            if messages[index].is_learned {
                learned_spans.push(span);
            }
        }
        let needs_eos = !has_end_token && learned_spans.last().is_some_and(|span| span.end == offset);
        if needs_eos {
            text.truncate(offset);
        }
        Ok(RenderedChat { text, learned_spans, needs_eos })
    }

    /// The span of the last of `messages`. `prompt` is the skeleton's text from `offset` up to that turn.
    fn locate_turn(
        &self,
        text: &str,
        offset: usize,
        prompt: &str,
        messages: &[Message],
        has_end_token: bool,
    ) -> Option<Range<usize>> {
        let (message, earlier_messages) = messages.split_last()?;
        let equal_bytes = text[offset..].bytes().zip(prompt.bytes()).take_while(|(a, b)| a == b).count();
        let (matched, unmatched) = prompt.split_at(prompt.floor_char_boundary(equal_bytes));
        // The renderings may diverge in the turn's own markup, such as an empty reasoning block, but not before it.
        let previous_content = earlier_messages.last().map_or("", |previous| previous.content.trim());
        let diverges_early = !unmatched.is_empty()
            && (self.end_token_matcher.is_match(unmatched)
                || (prompt.contains(previous_content) && !matched.contains(previous_content)));
        if diverges_early {
            return None;
        }

        let (start, content) = (offset + matched.len(), message.content.trim());
        let content_end = text[start..].trim_start().strip_prefix(content).map(|rest| text.len() - rest.len());
        if !has_end_token {
            let end =
                if text[start..].starts_with(&message.content) { start + message.content.len() } else { content_end? };
            return Some(start..end.max(start));
        }
        let end_token = self.end_token_matcher.find(Input::new(text).range(content_end.unwrap_or(start)..))?;
        // Content that starts with a reasoning block shares its first bytes with the skeleton's empty block.
        let before_content = text[offset..end_token.start()].trim_end().strip_suffix(content);
        let content_start = before_content.filter(|_| !content.is_empty()).map_or(start, |rest| offset + rest.len());
        Some(start.min(content_start)..end_token.end())
    }
}

fn build_message(role: &str, content: &str, extra_fields: &[(String, Value)]) -> Value {
    let fields = [("role", Value::from(role)), ("content", Value::from(content))];
    Value::from_pairs(fields.into_iter().chain(extra_fields.iter().map(|(key, value)| (key.as_str(), value.clone()))))
}
