use flame_profile::diff::Comparison;
use flame_profile::render::{self, FrameWidth, Options};
use flame_profile::select::Selection;
use flame_profile::{Profile, View, top};

use crate::{fold, parse, sampled};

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
    render::flame_graph(profile, &View::default(), &options, &mut svg).unwrap();
    String::from_utf8(svg).unwrap()
}

pub fn frames(svg: &str) -> Vec<Drawn> {
    let document = roxmltree::Document::parse(svg).unwrap();
    let titles = document
        .descendants()
        .filter(|node| node.has_tag_name("title"));
    let drawn = titles.map(|title| {
        let rect = title.next_sibling().unwrap();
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
fn each_kind_of_code_has_its_hue() {
    let drawn = frames(&draw(&parse("f;f_[k];f_[j];f (f.py) 1"), |_| {}));
    let channels_by_strength = drawn[1..].iter().map(|frame| {
        let mut order = [0, 1, 2];
        order.sort_by_key(|&channel| frame.fill[channel]);
        order
    });
    assert_eq!(
        channels_by_strength
            .collect::<std::collections::HashSet<_>>()
            .len(),
        4
    );
}

#[test]
fn an_empty_profile_gives_a_message() {
    let svg = draw(&Profile::cpu(), |_| {});
    assert!(frames(&svg).is_empty() && svg.contains("No samples"));
}

#[test]
fn a_differential_colours_subtrees_and_greys_out_noise() {
    let before = sampled(100, 10.0, "a;gone 300\nb;same 500");
    let after = sampled(200, 10.0, "b;same 1020\nb;work;new 800");
    let comparison = Comparison::new(&before, &after, &View::default()).unwrap();
    let mut svg = Vec::new();
    render::differential(&comparison, &Options::default(), &mut svg).unwrap();
    let drawn = frames(str::from_utf8(&svg).unwrap());
    let hues =
        drawn.iter().map(
            |frame| match i32::from(frame.fill[0]) - i32::from(frame.fill[2]) {
                ..-40 => (&*frame.title, "blue"),
                40.. => (&*frame.title, "orange"),
                _ => (&*frame.title, "grey"),
            },
        );
    assert_eq!(
        hues.skip(2).collect::<Vec<_>>(),
        [
            (
                "gone (0.300 cores → 0.000 cores, -0.300 cores, vanished)",
                "blue"
            ),
            ("b (0.500 cores → 0.910 cores, +0.410 cores)", "orange"),
            (
                "same (0.500 cores → 0.510 cores, +0.010 cores, within noise)",
                "grey"
            ),
            (
                "work (0.000 cores → 0.400 cores, +0.400 cores, new)",
                "orange"
            ),
            (
                "new (0.000 cores → 0.400 cores, +0.400 cores, new)",
                "orange"
            ),
        ]
    );
    assert!(drawn[2].width > 250.0);
}

#[test]
fn deep_stacks_need_no_deep_call_stack() {
    const DEPTH: usize = 20_000;
    let work = || {
        let text = format!("{}leaf 1\n", "f;".repeat(DEPTH));
        let (profile, view) = (Selection::default().apply(&parse(&text)), View::default());
        assert_eq!(fold(&profile), text);
        assert_eq!(top(&profile, &view).len(), 2);
        assert_eq!(
            Comparison::new(&profile, &profile, &view)
                .unwrap()
                .changes()[0]
                .path
                .len(),
            DEPTH
        );
        assert_eq!(
            draw(&profile, |it| it.reverse = true)
                .matches("<title>")
                .count(),
            DEPTH + 2
        );
    };
    std::thread::Builder::new()
        .stack_size(256 << 10)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap();
}
