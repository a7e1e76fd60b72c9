//! Counting hosts. One can get a new name or a new store, and several can share either.

use std::{cmp::Reverse, collections::BinaryHeap};

use foldhash::HashMap;

use flame_store::{Span, WallTime};

/// The windows that one store sent under one name.
pub struct Stint {
    pub store: u64,
    pub name: String,
    pub span: Span,
    /// The sum of their lengths.
    pub covered: i64,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Store(u64),
    Name(String),
}

/// Stints that share a store or a name are of one host, unless they ran at the same time.
pub fn count(mut stints: Vec<Stint>) -> u64 {
    stints.sort_unstable_by_key(|it| (it.span.start, it.store));
    // The span and the covered time of each.
    let mut hosts: Vec<(Span, i64)> = Vec::new();
    // The hosts that have had a key, by when they last had it.
    let mut holders: HashMap<Key, BinaryHeap<Reverse<(WallTime, usize)>>> = HashMap::default();
    for stint in stints {
        // A window that was sent twice is in the sum twice.
        let covered = stint.covered.min(stint.span.end - stint.span.start);
        let keys = [Key::Store(stint.store), Key::Name(stint.name)];
        let earlier = keys.iter().find_map(|key| {
            let &Reverse((_, host)) = holders.get(key)?.peek()?;
            let both = hosts[host].0.hull(stint.span);
            (hosts[host].1 + covered <= both.end - both.start).then_some(host)
        });
        let host = earlier.unwrap_or_else(|| {
            hosts.push((stint.span, 0));
            hosts.len() - 1
        });
        hosts[host] = (hosts[host].0.hull(stint.span), hosts[host].1 + covered);
        for key in keys {
            let holders = holders.entry(key).or_default();
            if holders.peek().is_some_and(|it| it.0.1 == host) {
                holders.pop();
            }
            holders.push(Reverse((hosts[host].0.end, host)));
        }
    }
    hosts.len() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_counts_once_whatever_becomes_of_its_name_and_its_store() {
        let cases: [(&str, &[_], _); 7] = [
            ("renamed", &[(1, "a", 0, 5, 5), (1, "b", 5, 9, 4)], 1),
            ("and back", &[(1, "a", 0, 9, 6), (1, "b", 3, 6, 3)], 1),
            ("wiped", &[(1, "a", 0, 5, 9), (2, "a", 6, 9, 3)], 1),
            ("namesakes", &[(1, "a", 0, 9, 9), (2, "a", 4, 9, 5)], 2),
            ("strangers", &[(1, "a", 0, 5, 5), (2, "b", 5, 9, 4)], 2),
            ("clones", &[(1, "a", 0, 9, 9), (1, "b", 0, 9, 9)], 2),
            (
                "clones that parted",
                &[
                    (1, "a", 0, 3, 3),
                    (1, "b", 0, 4, 4),
                    (2, "b", 4, 9, 5),
                    (3, "a", 3, 9, 6),
                ],
                2,
            ),
        ];
        for (case, stints, hosts) in cases {
            let stints = stints
                .iter()
                .map(|&(store, name, start, end, covered)| Stint {
                    store,
                    name: name.into(),
                    span: Span { start, end },
                    covered,
                });
            assert_eq!(count(stints.collect()), hosts, "{case}");
        }
    }
}
