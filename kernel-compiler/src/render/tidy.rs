//! Indents rendered text by its brackets and drops spare blank lines, so that it reads as if written by hand
//! however deep the template's tags are.

use crate::wgsl::without_comments;

/// Deeper lines stay at this depth, so that the text grows by a bounded factor.
const MAX_DEPTH: usize = 16;

#[derive(Default)]
pub(super) struct Tidy {
    pub text: String,
    /// Where each line's first character is, in `text` and in the text as rendered.
    lines: Vec<(usize, usize)>,
}

impl Tidy {
    pub fn untidied(&self, offset: usize) -> usize {
        let line = self.lines.partition_point(|(start, _)| *start <= offset).checked_sub(1);
        line.map_or(0, |line| self.lines[line].1 + offset - self.lines[line].0)
    }
}

pub(super) fn tidy(rendered: &str) -> Tidy {
    let mut tidy = Tidy::default();
    // For each open bracket, the depth of the line that opened it.
    let mut open: Vec<usize> = Vec::new();
    let (mut end, mut wants_gap) = (0, false);
    let all_code = without_comments(rendered);
    for line in rendered.split('\n') {
        let indentation = line.len() - line.trim_ascii_start().len();
        let (start, code) = (end + indentation, &all_code.as_bytes()[end + indentation..end + line.len()]);
        end += line.len() + 1;
        let (line, code) = (line[indentation..].trim_ascii_end(), code.trim_ascii());
        if line.is_empty() {
            wants_gap = !tidy.text.is_empty() && !tidy.text.ends_with("{\n");
            continue;
        }
        let closes = matches!(code, [b'}' | b')' | b']', ..]);
        let continues = matches!(code, [b'+' | b'-' | b'*' | b'/' | b'^' | b'|' | b'&', b' ' | b'|' | b'&', ..]);
        let depth = open.last().map_or(0, |opener| opener + usize::from(!closes));
        let mut rest = code;
        while let [byte, tail @ ..] = rest {
            rest = tail;
            match byte {
                b'{' | b'(' | b'[' => open.push(depth),
                b'}' | b')' | b']' => _ = open.pop(),
                _ => {}
            }
        }
        if std::mem::take(&mut wants_gap) && !closes {
            tidy.text.push('\n');
        }
        for _ in 0..depth.min(MAX_DEPTH) + usize::from(continues) {
            tidy.text += "    ";
        }
        tidy.lines.push((tidy.text.len(), start));
        tidy.text += line;
        tidy.text.push('\n');
    }
    tidy
}
