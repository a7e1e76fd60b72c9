mod deep;
mod differential;
mod looks;
mod views;

use flame_analysis::diff::Comparison;
use flame_profile::select::{GroupBy, Selection};
use flame_profile::{Frame, FrameKind, LabelsId, Metric, Profile, StackId, Unit, View, top};
use flame_render::svg::{self, FrameWidth, Options};

use crate::{fold, parse};

#[derive(Debug)]
pub struct Drawn {
    pub title: String,
    pub x: f64,
    pub y: f64,
    pub width: f64,
    fill: [u8; 3],
}

pub fn draw(profile: &Profile, change: impl Fn(&mut Options)) -> String {
    let (mut options, mut svg) = (Options::default(), Vec::new());
    change(&mut options);
    svg::flame_graph(profile, &View::default(), &options, &mut svg).unwrap();
    String::from_utf8(svg).unwrap()
}

pub fn frames(svg: &str) -> Vec<Drawn> {
    let document = roxmltree::Document::parse(svg).unwrap();
    let titles = document
        .descendants()
        .filter(|node| node.has_tag_name("title"));
    let drawn = titles.map(|title| {
        let rect = title.next_sibling_element().unwrap();
        let [x, y, width] =
            ["x", "y", "width"].map(|name| rect.attribute(name).unwrap().parse().unwrap());
        let [_, fill @ ..] = u32::from_str_radix(&rect.attribute("fill").unwrap()[1..], 16)
            .unwrap()
            .to_be_bytes();
        Drawn {
            title: title.text().unwrap().into(),
            x,
            y,
            width,
            fill,
        }
    });
    drawn.collect()
}

fn titles(svg: &str) -> Vec<String> {
    frames(svg).into_iter().map(|frame| frame.title).collect()
}

/// The frames but the root as `name=weight`, each before its callees.
fn outline(svg: &str) -> String {
    let entries = titles(svg).into_iter().skip(1).map(|title| {
        let (name, facts) = title.rsplit_once(" (").unwrap();
        format!("{name}={}", facts.split(' ').next().unwrap())
    });
    entries.collect::<Vec<_>>().join(" ")
}

#[test]
fn frames_are_placed_by_name_and_weight() {
    let profile = parse("main;b 3000\nmain;a 1000");
    let drawn = frames(&draw(&profile, |it| it.width = Some(424)));
    let places: Vec<_> = drawn
        .iter()
        .map(|it| (&*it.title, it.x, it.width))
        .collect();
    assert_eq!(
        places[1..],
        [
            ("main (4,000 samples, 100.00%)", 12.0, 399.0),
            ("a (1,000 samples, 25.00%)", 12.0, 99.0),
            ("b (3,000 samples, 75.00%)", 112.0, 299.0),
        ]
    );
    assert!(drawn[0].y > drawn[1].y);
    let inverted = frames(&draw(&profile, |it| it.inverted = true));
    assert!(inverted[0].y < inverted[1].y);
}

#[test]
fn reversing_merges_from_the_leaves() {
    assert_eq!(
        titles(&draw(&parse("a;copy 1\nb;copy 3"), |it| it.reverse = true))[1..],
        [
            "copy (4 samples, 100.00%)",
            "a (1 sample, 25.00%)",
            "b (3 samples, 75.00%)"
        ]
    );
}

#[test]
fn narrow_frames_are_left_out_but_keep_their_room() {
    let drawn = frames(&draw(&parse("a 1\nb 99"), |it| {
        it.min_frame_width = FrameWidth::Percent(2.0)
    }));
    assert_eq!((drawn.len(), drawn[1].x), (2, 23.76));
}

#[test]
fn an_empty_profile_gives_a_message() {
    let svg = draw(&Profile::cpu(), |_| {});
    assert!(frames(&svg).is_empty() && svg.contains("No samples"));
}

#[test]
fn frames_that_read_alike_merge() {
    let mut profile = Profile::cpu();
    for (offset, callee) in [(4, "a"), (8, "a"), (8, "b")] {
        let [main, callee] =
            ["main", callee].map(|name| Frame::new(profile.intern_name(name), FrameKind::Native));
        let offset = Some(offset);
        let stack = [Frame { offset, ..main }, callee].into_iter().fold(
            StackId::EMPTY,
            |callers, frame| {
                let frame = profile.intern_frame(frame);
                profile.push(callers, frame)
            },
        );
        profile.add(LabelsId::EMPTY, stack, &[1.0, 1.0]);
    }
    profile.add(LabelsId::EMPTY, StackId::EMPTY, &[5.0, 1.0]);
    assert_eq!(
        outline(&draw(&profile, |_| {})),
        "[unknown]=5 main=3 a=2 b=1"
    );
}

#[test]
fn deep_stacks_need_no_deep_call_stack() {
    const DEPTH: usize = 20_000;
    let work = || {
        let text = format!("{}leaf 1\n", "f;".repeat(DEPTH));
        let (profile, view) = (Selection::default().apply(&parse(&text)), View::default());
        assert_eq!(fold(&profile), text);
        assert_eq!(top(&profile, &view).len(), 2);
        let comparison = Comparison::new(&profile, &profile, &view).unwrap();
        assert_eq!(comparison.path(&comparison.changes()[0]).len(), DEPTH);
        let count = |change: fn(&mut Options)| draw(&profile, change).matches("<title>").count();
        assert_eq!(count(|it| it.reverse = true), DEPTH + 2);
        assert_eq!(count(|it| it.chart = true), DEPTH + 2);
        assert_eq!(count(|it| it.sandwich = Some("leaf".into())), DEPTH + 1);
    };
    std::thread::Builder::new()
        .stack_size(256 << 10)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap();
}

/// Folded stacks with their weights in one column of this name and unit.
fn measured(name: &str, unit: Unit, parts: &[(&[(&str, &str)], &str)]) -> Profile {
    let mut profile = Profile::new(vec![Metric {
        name: name.into(),
        unit,
    }]);
    for (labels, text) in parts {
        crate::add_samples(&mut profile, labels, 1.0, text);
    }
    let mut by_process = Selection::default();
    by_process.group_by = vec![GroupBy::Comm];
    by_process.apply(&profile)
}
