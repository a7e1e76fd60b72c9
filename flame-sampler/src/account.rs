//! Whose budget a user id spends. A user's subordinate ids, of which there are usually 65,536, all
//! spend one.

use std::ops::Range;
use std::sync::LazyLock;

static SUBORDINATE: LazyLock<Vec<Range<u32>>> =
    LazyLock::new(|| ranges(&std::fs::read_to_string("/etc/subuid").unwrap_or_default()));

pub(crate) fn account_of(uid: u32) -> u32 {
    first_of_range(uid, &SUBORDINATE)
}

fn first_of_range(uid: u32, ranges: &[Range<u32>]) -> u32 {
    let range = ranges.iter().find(|it| it.contains(&uid));
    range.map_or(uid, |it| it.start)
}

/// A line is `user:first:count`.
fn ranges(subuid: &str) -> Vec<Range<u32>> {
    let range = |line: &str| {
        let mut numbers = line.split(':').skip(1).map(|it| it.trim().parse().ok());
        let first: u32 = numbers.next()??;
        Some(first..first.saturating_add(numbers.next()??))
    };
    subuid.lines().filter_map(range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ids_of_a_range_share_an_account() {
        let ranges = ranges("# ids\nweb:100000:65536\n\n1001:165536:65536\n");
        let accounts = [1000, 100_001, 165_535, 165_537].map(|it| first_of_range(it, &ranges));
        assert_eq!(accounts, [1000, 100_000, 100_000, 165_536]);
    }
}
