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

#[test]
fn a_total_that_shortened_stacks_may_add_to_comes_with_its_bound() {
    let profile = parse("main;a;copy 1\nmain;[shortened];copy 10\nmain;b;[shortened];sum 100");
    let functions = top(&profile, &View::default()).into_iter();
    let bounds =
        Vec::from_iter(functions.map(|it| (it.function, it.total_weight, it.possible_weight)));
    let expected = [
        ("sum", 100.0, 10.0),
        ("copy", 11.0, 100.0),
        ("main", 111.0, 0.0),
        ("b", 100.0, 10.0),
        ("a", 1.0, 110.0),
    ];
    assert_eq!(
        bounds,
        expected.map(|(name, total, possible)| (name.to_owned(), total, possible))
    );
}
