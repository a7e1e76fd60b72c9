use std::io::Read;

use flame_profile::select::Pattern;
use flame_profile::select::{GroupBy, Selection};
use flame_profile::{Frame, FrameKind, LabelsId, StackId, View, formats, top};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::made::lines;
use crate::{fold, fold_with, parse};

/// A sample's thread name, period and functions, outermost first.
fn samples() -> impl Strategy<Value = Vec<(String, u32, Vec<String>)>> {
    let comm = r"[a-z0-9#:\[(/.é]([a-z0-9 :\])/.]{0,12}[a-z0-9:\]])?";
    let function = r"[a-d解]{1,2}(<int \(A\)>)?";
    vec((comm, 1..10_000_000_u32, vec(function, 1..6)), 1..20)
}

fn perf_script(samples: &[(String, u32, Vec<String>)]) -> String {
    let mut text = String::new();
    for (index, (comm, period, functions)) in samples.iter().enumerate() {
        text += &format!("{comm} {:5} {index:5}.000001: {period:10} cycles: \r\n", 41);
        for function in functions.iter().rev() {
            text += &format!("\t{index:16x} {function}+0x{index:x} (/my (own) app)\r\n");
        }
        text += "\r\n";
    }
    text
}

/// Hands over its bytes in pieces of these sizes, again and again.
struct Pieces<'a>(&'a [u8], Vec<usize>);

impl Read for Pieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.1.rotate_left(1);
        let size = self.1[0].min(buffer.len());
        self.0.read(&mut buffer[..size])
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn folded_text_survives_a_round_trip(lines in lines()) {
        let profile = parse(&lines.concat());
        prop_assert_eq!(fold(&parse(&fold(&profile))), fold(&profile));
    }

    #[test]
    fn awkward_names_are_read_back_as_they_were(
        rows in vec((vec("[# :a1\u{a0}\u{feff}]{1,3}|a 1|a", 1..4), 1..9_u32, 1..9_u32), 1..5),
        has_two_columns: bool,
    ) {
        let mut profile = parse(if has_two_columns { "z 1 1" } else { "z 1; 1" });
        for (mut names, before, after) in rows {
            // As other tools write and read it, space before a weight is no part of a name.
            let leaf = names.pop().unwrap();
            names.push(Some(leaf.trim_end()).filter(|it| !it.is_empty()).unwrap_or("a").into());
            let stack = names.iter().fold(StackId::EMPTY, |callers, name| {
                let frame = Frame::new(profile.intern_name(name), FrameKind::Native);
                let frame = profile.intern_frame(frame);
                profile.push(callers, frame)
            });
            profile.add(LabelsId::EMPTY, stack, &[before.into(), after.into()]);
        }
        let again = parse(&fold(&profile));
        prop_assert_eq!(again.metrics(), profile.metrics());
        prop_assert_eq!(top(&again, &View::default()), top(&profile, &View::default()));
    }

    #[test]
    fn any_split_of_the_input_reads_alike(lines in lines(), at: prop::sample::Index) {
        let text = lines.concat();
        let (head, tail) = text.as_bytes().split_at(at.index(text.len()));
        let loaded = formats::read(head.chain(tail), &Default::default()).unwrap();
        prop_assert_eq!(fold(&loaded.profile), fold(&parse(&text)));
    }

    #[test]
    fn perf_script_in_any_pieces_gives_its_stacks(samples in samples(), sizes in vec(1..90_usize, 1..5)) {
        let text = perf_script(&samples);
        let loaded = formats::read(Pieces(text.as_bytes(), sizes), &Default::default()).unwrap();
        prop_assert_eq!(&loaded.warnings, &[]);
        prop_assert_eq!(loaded.profile.total(0), samples.len() as f64);

        let mut selection = Selection::default();
        selection.group_by = vec![GroupBy::Comm];
        let mut view = View::default();
        view.metric = loaded.folding_metric;
        let lines = samples.iter().map(|(comm, period, functions)| {
            format!("{};{} {period}\n", comm.replace(' ', "_"), functions.join(";"))
        });
        let expected = fold(&parse(&lines.collect::<String>()));
        prop_assert_eq!(fold_with(&selection.apply(&loaded.profile), &view), expected);
    }

    #[test]
    fn a_pair_survives_a_round_trip_with_both_totals(before in lines(), after in lines()) {
        let [before, after] = [before, after].map(|lines| parse(&lines.concat()));
        let pair = formats::folded::pair(&before, &after, &View::default(), &Default::default());
        let text = fold(&pair.unwrap());
        let again = parse(&text);
        prop_assert_eq!([again.total(0), again.total(1)], [before.total(0), after.total(0)]);
        prop_assert_eq!(fold(&again), text);
    }

    #[test]
    fn weight_is_conserved(lines in lines()) {
        let profile = parse(&lines.concat());
        let total_with = |change: fn(&mut Selection, Option<Pattern>)| {
            let mut selection = Selection::default();
            change(&mut selection, "a|b".parse().ok());
            let functions = top(&selection.apply(&profile), &View::default());
            functions.iter().map(|it| it.self_weight).sum::<f64>()
        };
        prop_assert_eq!(total_with(|it, pattern| it.hide = pattern), profile.total(0));
        prop_assert_eq!(total_with(|it, _| it.merge_recursion = true), profile.total(0));
        prop_assert_eq!(total_with(|it, _| it.skip_after = vec!["a".into()]), profile.total(0));
        let focused = total_with(|it, pattern| it.focus = pattern);
        prop_assert_eq!(focused + total_with(|it, pattern| it.ignore = pattern), profile.total(0));
    }
}
