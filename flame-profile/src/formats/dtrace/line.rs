//! The kinds of line that DTrace prints, without their indentation.

use crate::formats::call_tree::number;

pub(super) fn is_code(text: &str) -> bool {
    text.contains('`') || text.starts_with("0x") || text.contains("+0x")
}

/// A value that is negative or damaged. No function's name starts like a number.
pub(super) fn is_other_value(text: &str) -> bool {
    let is_number = text
        .trim_start_matches('-')
        .starts_with(|first: char| first.is_ascii_digit());
    is_number && !is_code(text) && !text.contains(' ')
}

/// The count in `dtrace: 1500 aggregation drops on CPU 0`.
pub(super) fn drops(text: &str) -> Option<f64> {
    let (count, what) = text.strip_prefix("dtrace: ")?.split_once(' ')?;
    number::digits(count).filter(|_| what.contains("drop"))
}

pub(super) fn is_probe_title(text: &str) -> bool {
    text.starts_with("CPU ") && text.ends_with(" FUNCTION:NAME")
}

/// Such as `0  64091   :tick-60s`.
pub(super) fn is_probe(text: &str) -> bool {
    let mut words = text.split_whitespace();
    let mut is_number = || words.next().is_some_and(number::is_digits);
    is_number() && is_number() && words.next().is_some_and(|name| name.contains(':'))
}

pub(super) fn is_distribution_title(text: &str) -> bool {
    text.starts_with("value ") && text.ends_with("- count")
}

/// The count in `1024 |@@@@     5`.
pub(super) fn bucket_count(text: &str) -> Option<f64> {
    let (_, bar) = text.split_once(" |")?;
    number::digits(bar.trim_start_matches(['@', ' ']))
}

/// The parts of `key        12`.
pub(super) fn keyed(text: &str) -> Option<(&str, f64)> {
    let (key, value) = text.rsplit_once("  ")?;
    Some((key.trim_end(), number::digits(value)?))
}
