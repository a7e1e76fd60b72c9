use std::time::Duration;

use flame_profile::{Frame, FrameKind, Profile, StackId, Unit, View};
use flame_render::svg::{FrameWidth, Options, Order, Picture};

use super::{draw, frames, measured, outline, titles};
use crate::parse;

/// One sample for each `(millisecond, thread, stack)`.
fn timed(samples: &[(u64, &str, &str)]) -> Profile {
    let mut profile = Profile::cpu();
    profile.keep_order();
    for &(at, thread, names) in samples {
        let stack = names.split(';').fold(StackId::EMPTY, |callers, name| {
            let name = profile.intern_name(name);
            let frame = profile.intern_frame(Frame::new(name, FrameKind::Native));
            profile.push(callers, frame)
        });
        let labels = profile.intern_labels([("thread", thread)]);
        profile.add_at(Some(Duration::from_millis(at)), labels, stack, &[1.0, 1e6]);
    }
    profile
}

#[test]
fn callees_are_sorted_by_name_weight_or_first_call() {
    let profile = parse("m;c 2\nm;a 1\nm;b 3\nm;d 2");
    let sorted = |order| outline(&draw(&profile, |it| it.order = order));
    assert_eq!(sorted(Order::Name), "m=8 a=1 b=3 c=2 d=2");
    assert_eq!(sorted(Order::Weight), "m=8 b=3 c=2 d=2 a=1");
    assert_eq!(sorted(Order::Time), "m=8 c=2 a=1 b=3 d=2");

    let late_first = timed(&[(9, "t", "a"), (5, "t", "b;y"), (2, "t", "b;z")]);
    assert_eq!(
        outline(&draw(&late_first, |it| it.order = Order::Time)),
        "b=2 z=1 y=1 a=1"
    );
}

#[test]
fn a_reversed_icicle_can_have_its_widest_first() {
    let svg = draw(&parse("a;copy 1\nb;copy 3\nc;alloc 2"), |it| {
        (it.reverse, it.inverted, it.order) = (true, true, Order::Weight);
    });
    assert_eq!(outline(&svg), "copy=4 b=3 a=1 alloc=2 c=2");
    assert!(svg.contains(">Reversed icicle graph<"));
}

#[test]
fn reversing_keeps_the_process_at_the_root() {
    let profile = measured(
        "samples",
        Unit::Count,
        &[(&[("comm", "app")], "a;copy 1\n[truncated];copy 2")],
    );
    let reversed = |profile, roots| {
        outline(&draw(profile, |it| {
            (it.reverse, it.kept_roots) = (true, roots)
        }))
    };
    assert_eq!(reversed(&profile, None), "app=3 copy=3 [truncated]=2 a=1");
    assert_eq!(
        reversed(&profile, Some(0)),
        "copy=3 [truncated]=2 app=2 a=1 app=1"
    );
    let folded = parse("t;a;copy 1\nt 2");
    assert_eq!(reversed(&folded, Some(1)), "t=3 copy=1 a=1");
    assert_eq!(reversed(&folded, Some(9)), "t=3 a=1 copy=1");
}

#[test]
fn a_chart_merges_only_neighbours() {
    let profile = timed(&[
        (3, "t", "m;b"),
        (1, "t", "m;a"),
        (2, "t", "m;a"),
        (4, "t", "m"),
        (5, "t", "m;a"),
    ]);
    let chart = |least| {
        draw(&profile, |it| {
            (it.chart, it.width, it.min_frame_width) = (true, Some(524), FrameWidth::Percent(least))
        })
    };
    assert_eq!(outline(&chart(0.0)), "m=5 a=2 b=1 a=1");
    let starts = Vec::from_iter(frames(&chart(0.0))[2..].iter().map(|frame| frame.x));
    assert_eq!(starts, [12.0, 212.0, 412.0]);
    assert_eq!(outline(&chart(30.0)), "m=5 a=2");
}

#[test]
fn a_chart_keeps_threads_apart() {
    let profile = timed(&[(1, "t", "z"), (2, "u", "a"), (3, "t", "z"), (4, "u", "a")]);
    assert_eq!(outline(&draw(&profile, |it| it.chart = true)), "z=2 a=2");
}

#[test]
fn a_base_drops_its_callers_and_the_stacks_without_it() {
    let profile = parse("a;f;x 1\nb;f;c;f;y 2\ng_[k] 5\nother 92");
    let svg = draw(&profile, |it| it.base = vec!["f".into(), "g".into()]);
    assert_eq!(outline(&svg), "f=3 x=1 y=2 g_[k]=5");
    assert_eq!(titles(&svg)[0], "all (8 samples, 100.00%)");
    assert!(svg.contains("8 samples, 8.00% of 100 samples"));
}

#[test]
fn a_sandwich_counts_recursion_once() {
    let profile = parse("m;a;f;f;x 2\nm;b;f_[i] 1\nm;b;f;g;f 1\nm;fog 6");
    let svg = draw(&profile, |it| it.sandwich = Some("f".into()));
    assert_eq!(titles(&svg)[0], "f (4 samples, 40.00%)");
    assert_eq!(outline(&svg), "f=2 x=2 g=1 f=1 a=2 m=2 b=2 m=2");
    let drawn = frames(&svg);
    let rows = Vec::from_iter(drawn.iter().map(|frame| (drawn[0].y - frame.y) / 18.0));
    assert_eq!(rows, [0.0, 1.0, 2.0, 1.0, 2.0, -1.0, -2.0, -1.0, -2.0]);
}

#[test]
fn a_function_that_is_in_no_stack_is_an_error() {
    let mut options = Options::default();
    options.sandwich = Some("pars".into());
    let error = Picture::of(&parse("parse 1"), &View::default(), &options)
        .err()
        .unwrap();
    assert!(error.to_string().contains("`pars`"));
}

#[test]
fn a_total_sets_the_scale_and_a_factor_the_numbers() {
    let profile = parse("f 250");
    let svg = draw(&profile, |it| {
        (it.total, it.factor, it.width) = (Some(1000.0), Some(0.1), Some(424));
        it.count_name = Some("ms".into());
    });
    let frame = &frames(&svg)[1];
    assert_eq!((&*frame.title, frame.width), ("f (25 ms, 25.00%)", 99.0));

    let mut options = Options::default();
    options.total = Some(100.0);
    let refusal = Picture::of(&profile, &View::default(), &options).err();
    assert!(refusal.unwrap().to_string().contains("less than the 250"));
}
