//! Finding places in text and wording messages, for errors.

/// The first place where `word` stands alone, for pointing at what a parser gives no span for.
pub(crate) fn find_word(text: &str, word: &str) -> Option<usize> {
    let joins = |c: char| c.is_alphanumeric() || c == '_';
    let mut places = text.match_indices(word).map(|(at, _)| at);
    places.find(|&at| !text[..at].ends_with(joins) && !text[at + word.len()..].starts_with(joins))
}

/// The line that holds this offset, trimmed.
pub(crate) fn line_at(text: &str, offset: usize) -> &str {
    let start = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |newline| newline + 1);
    text[start..].lines().next().unwrap_or_default().trim()
}

/// A library's sentence as a message in rustc's style. An acronym keeps its case.
pub(crate) fn lower_first(sentence: &str) -> String {
    let mut message = sentence.trim_end_matches('.').to_owned();
    if !message.as_bytes().get(1).is_some_and(u8::is_ascii_uppercase)
        && let Some(first) = message.get_mut(..1)
    {
        first.make_ascii_lowercase();
    }
    message
}

/// Finds the name of which `wrong` is probably a misspelling.
pub(crate) fn find_nearest<'a>(wrong: &str, names: &[&'a str]) -> Option<&'a str> {
    // The edit distance takes quadratic time.
    const MAX_LENGTH: usize = 100;
    let comparable = names.iter().filter(|name| name.len().max(wrong.len()) <= MAX_LENGTH);
    let compute_distance = |name: &str| strsim::osa_distance(&wrong.to_lowercase(), &name.to_lowercase());
    let (distance, nearest) = comparable.map(|&name| (compute_distance(name), name)).min()?;
    (distance <= (wrong.len() + 1) / 3 || (wrong.len() > 2 && nearest.starts_with(wrong))).then_some(nearest)
}

/// Lists what is allowed, after the nearest of those names if one is near.
pub(crate) fn suggest(wrong: &str, allowed: &[impl AsRef<str>]) -> Option<String> {
    let names: Vec<_> = allowed.iter().map(AsRef::as_ref).collect();
    let nearest = find_nearest(wrong, &names).map(|nearest| format!("did you mean `{nearest}`?\n"));
    (!names.is_empty()).then(|| format!("{}expected one of: {}", nearest.unwrap_or_default(), names.join(", ")))
}
