//! Thinning, against the sums of the rows as they were.

use flame_profile::select::Selection;
use flame_profile::thin::{self, Budget, Exact, Row, Table, Thinning};

use super::sampled;

const FRAMES: u32 = 12;
const DRAWS: u64 = 400;

/// A random tree, with a row for each stack. Waits have counts that say nothing of their times.
fn tree(are_waits: bool) -> (Vec<(u32, u32)>, Vec<Row>) {
    let mut random = fastrand::Rng::with_seed(14);
    let mut stacks = vec![(0, 0)];
    let mut rows = Vec::new();
    for stack in 1..600 {
        stacks.push((random.u32(..stack), random.u32(..FRAMES)));
        let samples = f64::from(200 / random.u32(1..200));
        let period = if are_waits { random.u32(1..2000) } else { 1000 };
        rows.push(Row {
            labels: random.u32(..3),
            stack,
            samples,
            time: samples * f64::from(period),
            variance: 0.0,
        });
    }
    (stacks, rows)
}

fn thinned(
    stacks: &[(u32, u32)],
    rows: &[Row],
    budgets: &[Budget],
    salt: u64,
) -> (Vec<Row>, Thinning) {
    let table = Table {
        stacks,
        is_kernel: vec![false; FRAMES as usize],
        labels: &|set| vec![("comm", ["a", "b", "c"][set as usize])],
    };
    let (mut rows, mut thinning) = (rows.to_vec(), Thinning::default());
    for &budget in budgets {
        thinning.include(thin::rows(&mut rows, &table, budget, salt).thinning);
        rows.retain(|row| !row.is_dropped());
    }
    (rows, thinning)
}

fn sum(rows: &[Row], is_chosen: impl Fn(&Row) -> bool) -> [f64; 3] {
    let chosen = rows.iter().filter(|row| is_chosen(row));
    chosen.fold([0.0; 3], |sum, row| {
        [0, 1, 2].map(|it| sum[it] + row.values()[it])
    })
}

#[test]
fn any_sum_is_right_on_average_and_varies_no_more_than_it_says() {
    let once = [Budget::of_rows(40)];
    let twice = [Budget::of_rows(120), Budget::of_rows(30)];
    for (are_waits, budgets) in [(false, &once[..]), (false, &twice), (true, &twice)] {
        let (stacks, rows) = tree(are_waits);
        let draws = Vec::from_iter((0..DRAWS).map(|salt| thinned(&stacks, &rows, budgets, salt)));
        let subsets: [&dyn Fn(&Row) -> bool; 3] =
            [&|row| row.stack % 2 == 0, &|row| row.stack < 100, &|row| {
                rows[row.stack as usize - 1].samples == 1.0
            }];
        for is_chosen in subsets {
            let exact = sum(&rows, is_chosen);
            let sums = Vec::from_iter(draws.iter().map(|(rows, _)| sum(rows, is_chosen)));
            let mean =
                |of: &dyn Fn(&[f64; 3]) -> f64| sums.iter().map(of).sum::<f64>() / DRAWS as f64;
            let variance = |column: usize| mean(&|it| (it[column] - exact[column]).powi(2));
            for column in [0, 1] {
                let bias = mean(&|it| it[column]) - exact[column];
                assert!(
                    bias.abs() < 4.0 * (variance(column) / DRAWS as f64).sqrt(),
                    "{bias}"
                );
            }
            let (said, grain) = (mean(&|it| it[2]), draws[0].1.grain);
            assert!(
                variance(1) < 1.2 * said && said < 8.0 * variance(1),
                "{said} for {}",
                variance(1)
            );
            assert!(said < grain * exact[1]);
        }
    }
}

#[test]
fn self_weights_stay_exact_until_there_are_too_many_functions() {
    for are_waits in [false, true] {
        let (stacks, rows) = tree(are_waits);
        let leaf = |row: &Row| stacks[row.stack as usize].1;
        let (fine, thinning) = thinned(&stacks, &rows, &[Budget::of_rows(20)], 1);
        assert_eq!(thinning.exact, Exact::SelfWeights);
        assert!(fine.len() <= (1 + usize::from(are_waits)) * (3 * FRAMES as usize + 40));
        for group in (0..3).flat_map(|labels| (0..FRAMES).map(move |frame| (labels, frame))) {
            let is_in_group = |row: &Row| (row.labels, leaf(row)) == group;
            assert_eq!(sum(&fine, is_in_group)[..2], sum(&rows, is_in_group)[..2]);
        }

        let few = Budget {
            functions: 20,
            ..Budget::of_rows(6)
        };
        let (coarse, thinning) = thinned(&stacks, &rows, &[few], 1);
        assert_eq!(thinning.exact, Exact::Totals);
        assert!(coarse.len() <= (1 + usize::from(are_waits)) * (3 + 12));
        for labels in 0..3 {
            let has_labels = |row: &Row| row.labels == labels;
            assert_eq!(sum(&coarse, has_labels)[..2], sum(&rows, has_labels)[..2]);
        }
    }
}

#[test]
fn rows_within_the_budget_stay_as_they_are() {
    let (stacks, rows) = tree(false);
    let kept = thinned(&stacks, &rows, &[Budget::of_rows(rows.len())], 1);
    assert_eq!(kept, (rows, Thinning::default()));
}

#[test]
fn a_selection_says_how_much_shortening_keeps_from_it() {
    let profile = sampled(
        1,
        19.0,
        "main;a;copy 1\nmain;[shortened];copy 10\nother;[shortened];sum 100",
    );
    let unknowable = |set: fn(&mut Selection, flame_profile::select::Pattern), pattern: &str| {
        let mut selection = Selection::default();
        set(&mut selection, pattern.parse().unwrap());
        selection.unknowable_weight(&profile, 0)
    };
    assert_eq!(unknowable(|_, _| {}, ""), 0.0);
    assert_eq!(
        unknowable(|it, pattern| it.focus = Some(pattern), "^a$"),
        110.0
    );
    assert_eq!(
        unknowable(|it, pattern| it.focus = Some(pattern), "main|sum"),
        0.0
    );
    assert_eq!(
        unknowable(|it, pattern| it.ignore = Some(pattern), "other"),
        10.0
    );
    assert_eq!(
        unknowable(|it, pattern| it.hide = Some(pattern), "copy"),
        10.0
    );
    assert_eq!(
        unknowable(|it, pattern| it.hide = Some(pattern), "main"),
        0.0
    );
    assert_eq!(
        unknowable(|it, _| it.skip_after = vec!["sum".into()], ""),
        10.0
    );
}
