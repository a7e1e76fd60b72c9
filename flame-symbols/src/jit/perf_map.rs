//! perf maps: a line `START SIZE symbol` for each function, with the numbers in hex.

use super::code_index::CodeIndex;

/// Adds the complete lines of `bytes`, and returns their length. Malformed lines are skipped.
pub fn parse(bytes: &[u8], _is_start: bool, index: &mut CodeIndex) -> usize {
    let complete = bytes
        .iter()
        .rposition(|byte| *byte == b'\n')
        .map_or(0, |last| last + 1);
    for line in bytes[..complete].split(|byte| *byte == b'\n') {
        if let Some((start, rest)) = take_hex(line)
            && let Some((size, symbol)) = take_hex(rest)
        {
            index.insert(start, size, symbol.trim_ascii());
        }
    }
    complete
}

fn take_hex(text: &[u8]) -> Option<(u64, &[u8])> {
    let text = text.trim_ascii_start();
    let (digits, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    let digits = std::str::from_utf8(digits.strip_prefix(b"0x").unwrap_or(digits)).ok()?;
    Some((u64::from_str_radix(digits, 16).ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_written_line_waits_and_a_malformed_one_is_skipped() {
        let mut index = CodeIndex::default();
        let complete =
            "100 10 first one\r\nnonsense\n\n0x0200  0x10 second\nffffffffffffffff 9 wraps\n";

        let used = parse(format!("{complete}300 10 thi").as_bytes(), true, &mut index);

        assert_eq!(used, complete.len());
        let found = [0x10f, 0x110, 0x200, 0x300].map(|address| index.get(address));
        assert_eq!(
            found,
            [Some(("first one", 15)), None, Some(("second", 0)), None]
        );
    }

    #[test]
    fn later_code_replaces_all_that_it_overlaps() {
        let mut index = CodeIndex::default();

        parse(
            b"100 10 a\n110 10 b\n120 10 c\n108 10 new\n",
            true,
            &mut index,
        );

        let found = [0x100, 0x117, 0x118, 0x120].map(|address| Some(index.get(address)?.0));
        assert_eq!(found, [None, Some("new"), None, Some("c")]);
    }
}
