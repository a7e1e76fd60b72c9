use flame_analysis::diff::Comparison;
use flame_profile::{Frame, FrameKind, LabelsId, Metric, Profile, StackId, Unit, View};
use flame_render::svg::{self, Options, Order};

use super::{Drawn, draw, frames, titles};
use crate::sampled;

fn hue(frame: &Drawn) -> &'static str {
    match i32::from(frame.fill[0]) - i32::from(frame.fill[2]) {
        ..-40 => "blue",
        40.. => "orange",
        _ => "grey",
    }
}

/// The frames but the root as `name=hue`.
fn hues(svg: &str) -> String {
    let drawn = frames(svg);
    let entries = drawn[1..]
        .iter()
        .map(|it| format!("{}={}", it.title.split(' ').next().unwrap(), hue(it)));
    entries.collect::<Vec<_>>().join(" ")
}

fn compare(before: &str, after: &str, change: impl Fn(&mut Options)) -> String {
    let [before, after] = [before, after].map(|text| sampled(100, 10.0, text));
    let comparison = Comparison::new(&before, &after, &View::default()).unwrap();
    let (mut options, mut svg) = (Options::default(), Vec::new());
    change(&mut options);
    svg::differential(&comparison, &options, &mut svg).unwrap();
    String::from_utf8(svg).unwrap()
}

#[test]
fn subtrees_are_coloured_and_noise_is_grey() {
    let svg = compare(
        "a;gone 300\nb;same 500",
        "b;same 510\nb;work;new 400",
        |_| {},
    );
    assert_eq!(
        hues(&svg),
        "a=blue gone=blue b=orange same=grey work=orange new=orange"
    );
    assert_eq!(
        titles(&svg)[2..6],
        [
            "gone (0.300 cores → 0.000 cores, -0.300 cores, vanished)",
            "b (0.500 cores → 0.910 cores, +0.410 cores)",
            "same (0.500 cores → 0.510 cores, +0.010 cores, within noise)",
            "work (0.000 cores → 0.400 cores, +0.400 cores, new)",
        ]
    );
    assert!(frames(&svg)[2].width > 250.0);
}

#[test]
fn growth_that_is_spread_over_callers_shows_once_it_is_gathered() {
    let [before, after] = [10, 20]
        .map(|each| String::from_iter((0..30).map(|it| format!("caller{it};copy {each}\n"))));
    let plain = hues(&compare(&before, &after, |_| {}));
    assert!(!plain.contains("orange"), "{plain}");
    let reversed = hues(&compare(&before, &after, |it| it.reverse = true));
    assert!(
        reversed.starts_with("copy=orange caller0=grey"),
        "{reversed}"
    );
}

#[test]
fn the_layout_options_hold_for_a_differential() {
    let with = |change: fn(&mut Options)| {
        hues(&compare(
            "a;f;x 400\nb;f;y 100\nc 50",
            "a;f;x 100\nb;f;y 900\nc 50",
            change,
        ))
    };
    assert_eq!(
        with(|it| it.sandwich = Some("f".into())),
        "x=blue y=orange a=blue b=orange"
    );
    assert_eq!(
        with(|it| it.base = vec!["f".into()]),
        "f=orange x=blue y=orange"
    );
    assert!(with(|it| it.order = Order::Weight).starts_with("b=orange f=orange y=orange a=blue"));
    assert!(with(|it| it.negate = true).starts_with("a=orange f=orange x=orange b=blue"));
}

#[test]
fn two_columns_are_drawn_in_their_counts() {
    let columns = [Metric::BEFORE, Metric::AFTER].map(|name| Metric {
        name: name.into(),
        unit: Unit::Count,
    });
    let mut profile = Profile::new(columns.into());
    for (name, values) in [
        ("gone", [3.0, 0.0]),
        ("grew", [1.0, 1500.0]),
        ("same", [7.0, 7.0]),
    ] {
        let name = profile.intern_name(name);
        let frame = profile.intern_frame(Frame::new(name, FrameKind::Native));
        let stack = profile.push(StackId::EMPTY, frame);
        profile.add(LabelsId::EMPTY, stack, &values);
    }
    let [plain, negated] = [false, true].map(|negate| draw(&profile, |it| it.negate = negate));
    assert_eq!(hues(&plain), "gone=blue grew=orange same=grey");
    assert_eq!(hues(&negated), "gone=orange grew=blue same=grey");
    assert_eq!(
        titles(&plain)[2],
        "grew (1 sample → 1,500 samples, +1,499 samples)"
    );
    assert_eq!(
        titles(&negated)[1],
        "gone (0 samples → 3 samples, +3 samples, new)"
    );
}
