use flame_profile::{View, top};

use crate::parse;

#[test]
fn recursion_counts_once_and_markers_are_no_functions() {
    let profile = parse("main;a;b;a;a 5\nmain;b 3\n[truncated];a;b 1");
    let rows = top(&profile, &View::default());
    let rows: Vec<_> = rows
        .iter()
        .map(|it| (&*it.function, it.self_weight, it.total_weight))
        .collect();
    assert_eq!(rows, [("a", 5.0, 6.0), ("b", 4.0, 9.0), ("main", 0.0, 8.0)]);
}
