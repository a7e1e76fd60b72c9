//! Stacks so deep that walking each to its root, 5 billion steps in all, would not end.

use flame_profile::{Frame, FrameKind, Profile, StackId, View, label};
use flame_render::svg::{FrameWidth, Options, Picture};

use super::{draw, outline};

const DEPTH: usize = 100_000;

/// `main` and its chain of callees, with a sample in each callee and as many in `main` as in all.
fn chain(name: impl Fn(usize) -> String, labels: &[(&str, &str)]) -> Profile {
    let mut profile = Profile::cpu();
    let (labels, mut stack) = (
        profile.intern_labels(labels.iter().copied()),
        StackId::EMPTY,
    );
    for depth in 0..=DEPTH {
        let (name, samples) = if depth == 0 {
            ("main".into(), DEPTH)
        } else {
            (name(depth), 1)
        };
        let frame = Frame::new(profile.intern_name(&name), FrameKind::Native);
        let frame = profile.intern_frame(frame);
        stack = profile.push(stack, frame);
        profile.add(labels, stack, &[samples as f64]);
    }
    profile
}

/// Only frames with 99,999 samples or more.
fn widest(profile: &Profile, change: impl Fn(&mut Options)) -> String {
    outline(&draw(profile, |options| {
        options.min_frame_width = FrameWidth::Percent(49.9992);
        options.total = Some(2.0 * DEPTH as f64);
        change(options);
    }))
}

#[test]
fn every_view_of_a_deep_recursion_is_drawn() {
    let profile = chain(|_| "f".into(), &[]);
    let plain = "main=200,000 f=100,000 f=99,999";
    assert_eq!(
        widest(&profile, |it| it.reverse = true),
        "f=100,000 f=99,999 main=100,000"
    );
    assert_eq!(widest(&profile, |it| it.chart = true), plain);
    assert_eq!(widest(&profile, |it| it.base = vec!["main".into()]), plain);
    assert_eq!(
        widest(&profile, |it| it.sandwich = Some("f".into())),
        "f=99,999 main=100,000"
    );
    let waiting = chain(|_| "f".into(), &[(label::STATE, label::WAITING)]);
    assert_eq!(widest(&waiting, |_| {}), plain);
}

#[test]
fn reversed_stacks_that_share_nothing_cost_only_what_is_drawn_and_that_has_a_limit() {
    let profile = chain(|depth| format!("f{depth}"), &[]);
    assert_eq!(widest(&profile, |it| it.reverse = true), "main=100,000");

    let mut options = Options::default();
    (options.reverse, options.min_frame_width) = (true, FrameWidth::Pixels(0.0));
    let refusal = Picture::of(&profile, &View::default(), &options).err();
    assert!(refusal.unwrap().to_string().contains("raise --minwidth"));
}
