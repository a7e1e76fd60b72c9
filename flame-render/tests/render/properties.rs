use flame_profile::{Frame, FrameKind, LabelsId, Profile, StackId};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::made::lines;
use crate::svg::{draw, frames};
use crate::{fold, parse};

fn any_text() -> impl Strategy<Value = String> {
    vec(
        prop_oneof![any::<char>(), Just('<'), Just('&'), Just('\u{ffff}')],
        0..12,
    )
    .prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_order_of_lines_changes_nothing(mut lines in lines()) {
        let profile = parse(&lines.concat());
        lines.reverse();
        prop_assert_eq!(draw(&parse(&lines.concat()), |_| {}), draw(&profile, |_| {}));
    }

    #[test]
    fn a_reversed_graph_is_that_of_the_reversed_stacks(
        stacks in vec((vec(("[ab]", 1..90_usize), 1..4), 1..50_u32, 1..50_u32), 1..12),
        has_two_columns: bool,
        least in 0.0..12.0_f64,
    ) {
        let draw_lines = |is_reversed_here: bool| {
            let lines = stacks.iter().enumerate().map(|(place, (runs, before, after))| {
                let names = runs.iter().flat_map(|(name, count)| vec![name.clone(); *count]);
                let mut names = Vec::from_iter([format!("start{place}")].into_iter().chain(names));
                if is_reversed_here {
                    names.reverse();
                }
                let before = if has_two_columns { before.to_string() } else { String::new() };
                format!("{} {before} {after}\n", names.join(";"))
            });
            draw(&parse(&String::from_iter(lines)), |it| {
                (it.reverse, it.title) = (!is_reversed_here, Some(String::new()));
                it.min_frame_width = flame_render::svg::FrameWidth::Percent(least);
            })
        };
        prop_assert_eq!(draw_lines(false), draw_lines(true));
    }

    #[test]
    fn frames_of_a_row_never_overlap(lines in lines()) {
        let drawn = frames(&draw(&parse(&lines.concat()), |_| {}));
        for (index, left) in drawn.iter().enumerate() {
            for right in drawn[index + 1..].iter().filter(|it| it.y == left.y) {
                prop_assert!(left.x + left.width <= right.x + 0.01);
            }
        }
    }

    #[test]
    fn any_name_gives_well_formed_svg_and_one_clean_line(name in any_text(), title in any_text()) {
        let mut profile = Profile::cpu();
        let name = profile.intern_name(&name);
        let frame = profile.intern_frame(Frame::new(name, FrameKind::Native));
        let stack = profile.push(StackId::EMPTY, frame);
        profile.add(LabelsId::EMPTY, stack, &[1.0, 1.0]);
        prop_assert_eq!(frames(&draw(&profile, |it| it.title = Some(title.clone()))).len(), 2);
        prop_assert_eq!(fold(&profile).matches(char::is_control).collect::<String>(), "\n");
    }
}
