//! Numbers as reports print them in any locale. None is negative, and sums of them stay finite.

const LARGEST: f64 = 1e20;
const GROUP_MARKS: [char; 7] = [',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}'];

/// Digits alone.
pub fn digits(text: &str) -> Option<f64> {
    is_digits(text).then(|| bounded(text))?
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A whole number, in which a mark before three digits groups them: `1,234` or `1.234`.
pub fn count(text: &str) -> Option<f64> {
    grouped(text).or_else(|| decimal(text).filter(|value| value.fract() == 0.0))
}

/// A number in which a lone mark starts the fraction: `0.25`, `0,25` or `1.234,5`.
pub fn decimal(text: &str) -> Option<f64> {
    let Some(at) = text.rfind(['.', ',']) else {
        return grouped(text).or_else(|| bounded(text));
    };
    let (whole, mark, fraction) = (&text[..at], &text[at..=at], &text[at + 1..]);
    if fraction.is_empty() || whole.contains(mark) {
        return grouped(text);
    }
    let whole = if whole.is_empty() {
        0.0
    } else {
        grouped(whole)?
    };
    bounded(&format!("{whole}.{fraction}"))
}

/// `12.5%` as 12.5.
pub fn percentage(text: &str) -> Option<f64> {
    decimal(text.strip_suffix('%')?.trim_end())
}

/// The number and the unit in `1.20 s` or `4273.0ms   99.9%`. The unit may be empty.
pub fn split_unit(text: &str) -> (&str, &str) {
    let text = text.trim();
    let text = text.split_once("  ").map_or(text, |(first, _)| first);
    let text = match text.rsplit_once(' ') {
        Some((first, share)) if share.trim_end_matches(')').ends_with('%') => first,
        _ => text,
    };
    let number = text.trim_end_matches(char::is_alphabetic);
    (number.trim_end(), &text[number.len()..])
}

/// The length of a unit of time.
pub fn nanoseconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "ns" | "nsec" => 1.0,
        "µs" | "μs" | "us" | "usec" | "microsecond" | "microseconds" => 1e3,
        "ms" | "msec" | "millisecond" | "milliseconds" => 1e6,
        "s" | "sec" | "second" | "seconds" => 1e9,
        "min" => 60e9,
        "h" | "hr" | "hour" | "hours" => 3600e9,
        _ => return None,
    })
}

/// The size of a unit of memory. These tools count in powers of 1,024 under either spelling.
pub fn bytes_in(unit: &str) -> Option<f64> {
    let power = match unit {
        "B" | "Byte" | "Bytes" | "byte" | "bytes" => 0,
        "KB" | "KiB" | "kB" => 1,
        "MB" | "MiB" => 2,
        "GB" | "GiB" => 3,
        "TB" | "TiB" => 4,
        _ => return None,
    };
    Some(1024_f64.powi(power))
}

fn grouped(text: &str) -> Option<f64> {
    let Some(mark) = text.chars().find(|mark| GROUP_MARKS.contains(mark)) else {
        return digits(text);
    };
    let mut groups = text.split(mark);
    let (first, last) = (groups.next()?, groups.next_back()?);
    // Indian locales group in twos above the thousands.
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && groups.all(|group| matches!(group.len(), 2 | 3));
    is_grouped.then(|| digits(&text.replace(mark, "")))?
}

fn bounded(text: &str) -> Option<f64> {
    let value = text.parse().ok()?;
    (0.0..=LARGEST).contains(&value).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_may_be_grouped() {
        for text in [
            "1234567",
            "1,234,567",
            "1.234.567",
            "1 234 567",
            "12,34,567",
        ] {
            assert_eq!(count(text), Some(1_234_567.0), "{text}");
        }
        assert_eq!(count("1.234"), Some(1234.0));
        assert_eq!(count("12.0"), Some(12.0));
        for text in ["4,718.25", "0.125", "-1", "", "x", "1,2,3", "inf", "NaN"] {
            assert_eq!(count(text), None, "{text}");
        }
    }

    #[test]
    fn fractions_start_at_either_mark() {
        for text in ["1234.5", "1234,5", "1,234.5", "1.234,5", "1.2345E+03"] {
            assert_eq!(decimal(text), Some(1234.5), "{text}");
        }
        assert_eq!(decimal("1,234"), Some(1.234));
        assert_eq!(decimal("1e-06"), Some(1e-6));
        assert_eq!(decimal("1e99"), None);
        assert_eq!(decimal(","), None);
    }

    #[test]
    fn units_and_shares_are_split_off() {
        assert_eq!(split_unit("4273.0ms   99.9%"), ("4273.0", "ms"));
        assert_eq!(split_unit(" 1,20 s 100,0%"), ("1,20", "s"));
        assert_eq!(split_unit("1 234 (4.5%)"), ("1 234", ""));
        assert_eq!(split_unit("1e-06"), ("1e-06", ""));
    }
}
