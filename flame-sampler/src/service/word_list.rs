//! Lists of words, written as one string.

/// Whether `word` is one of those between the spaces of `list`.
pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|it| it == word)
}
