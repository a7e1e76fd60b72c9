use flame_profile::select::GroupBy;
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

#[test]
fn a_group_has_only_its_own_part_of_a_stack_that_others_share() {
    let mut profile = flame_profile::Profile::cpu();
    crate::add_samples(&mut profile, &[("comm", "api")], 1.0, "main;a;a 5\nmain 1");
    crate::add_samples(&mut profile, &[("comm", "db")], 1.0, "main;a;a 7");
    let groups = flame_profile::top_by_group(&profile, &View::default(), &[GroupBy::Comm]);
    let groups = groups.iter().map(|group| {
        let functions = group.functions.iter();
        let weights = Vec::from_iter(functions.map(|it| (it.self_weight, it.total_weight)));
        (&*group.names[0], group.total, weights)
    });
    assert_eq!(
        Vec::from_iter(groups),
        [
            ("db", 7.0, vec![(7.0, 7.0), (0.0, 7.0)]),
            ("api", 6.0, vec![(5.0, 5.0), (1.0, 6.0)])
        ]
    );
}
