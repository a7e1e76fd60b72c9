use std::collections::HashSet;

use flame_profile::{Unit, View};
use flame_render::svg::{Color, ColorMap, FrameAttributes, Options, Palette, Picture, Shading};

use super::{draw, frames, measured, outline, titles};
use crate::parse;

fn fills(svg: &str) -> Vec<[u8; 3]> {
    frames(svg)[1..].iter().map(|frame| frame.fill).collect()
}

fn hue([red, green, blue]: [u8; 3]) -> &'static str {
    match (red > 170, green > 160, blue > 160) {
        _ if blue == 0 => "orange",
        (true, true, false) => "yellow",
        (true, false, false) => "red",
        (true, false, true) => "purple",
        (false, true, false) => "green",
        (false, true, true) => "aqua",
        (false, false, true) => "blue",
        _ => "other",
    }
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
fn palettes_tell_code_apart_by_its_name() {
    let cases = [
        (
            Palette::Java,
            "java/io/File.read;Lorg/A:::b;f_[i];JVM::run;sys_[k];read",
            "green green aqua yellow orange red",
        ),
        (
            Palette::Js,
            "f /app/a.js;g /node_modules/b.js;Builtin:sort;v8::run;sys_[k];read",
            "green purple aqua yellow orange red",
        ),
        (
            Palette::Perl,
            "Perl_run;a::b;sys_[k];read",
            "green yellow orange red",
        ),
        (
            Palette::Python,
            "f (/lib/python3.12/site-packages/a.py);g (/lib/python3.12/b.py);h (c.py)",
            "aqua yellow red",
        ),
        (
            Palette::Rust,
            "app`std::rt::start;<alloc::Vec as X>::drop;app::main;read",
            "orange orange aqua yellow",
        ),
        (Palette::Chain, "schedule;wake_[w]", "blue aqua"),
        (Palette::Wakeup, "f", "aqua"),
        (Palette::Io, "f", "blue"),
    ];
    let plain = Palette::NAMED[11..]
        .iter()
        .map(|&(name, palette)| (palette, "f", name));
    for (palette, stack, expected) in cases.into_iter().chain(plain) {
        let svg = draw(&parse(&format!("{stack} 1")), |it| {
            it.style.palette = Some(palette)
        });
        let hues: Vec<_> = fills(&svg).into_iter().map(hue).collect();
        assert_eq!(hues.join(" "), expected, "{palette:?}");
    }
}

#[test]
fn hot_colours_are_varied_and_stay_in_their_range() {
    let profile = parse(&String::from_iter((0..200).map(|it| format!("f{it} 1\n"))));
    let fills = fills(&draw(&profile, |it| it.style.palette = Some(Palette::Hot)));
    assert!(
        fills
            .iter()
            .all(|&[red, green, blue]| red >= 205 && green <= 230 && blue <= 55)
    );
    assert!(HashSet::<_>::from_iter(fills).len() > 190);
}

#[test]
fn shading_follows_the_start_of_a_name_or_a_seed_or_the_width() {
    let profile = parse("tcp_recv 1\ntcp_send 9\nudp_send 90");
    let greens = |shading| {
        let svg = draw(&profile, |it| {
            (it.style.shading, it.style.palette) = (shading, Some(Palette::Hot))
        });
        Vec::from_iter(fills(&svg).iter().map(|fill| fill[1]))
    };
    let by_prefix = greens(Shading::Prefix);
    assert!(by_prefix[0].abs_diff(by_prefix[1]) <= 35, "{by_prefix:?}");
    assert_ne!(greens(Shading::Seeded(1)), greens(Shading::Seeded(2)));
    assert!(greens(Shading::Width).is_sorted_by(|a, b| a > b));
}

#[test]
fn memory_has_its_palette_and_units() {
    let leaked = draw(
        &measured("leaked", Unit::Bytes, &[(&[], "f 1572864")]),
        |_| {},
    );
    assert_eq!(titles(&leaked)[1], "f (1.5 MiB, 100.00%)");
    assert!(leaked.contains(">leaked: 1.5 MiB<"));
    let counted = draw(
        &measured("allocations", Unit::Count, &[(&[], "f 1200")]),
        |_| {},
    );
    assert_eq!(titles(&counted)[1], "f (1,200 allocations, 100.00%)");
    let mem = draw(&parse("f 1"), |it| it.style.palette = Some(Palette::Mem));
    assert_eq!(
        [fills(&leaked), fills(&counted)],
        [fills(&mem), fills(&mem)]
    );
    assert!(matches!(fills(&mem)[..], [[0, 190..=240, ..=210]]));
}

#[test]
fn waiting_is_drawn_apart_in_a_colour_of_its_own() {
    let [running, waiting] =
        ["running", "waiting"].map(|state| [("comm", "app"), ("state", state)]);
    let profile = measured(
        "wall",
        Unit::Other("us".into()),
        &[
            (&waiting, "main;read 3000000"),
            (&running, "main;read 1000000"),
        ],
    );
    let svg = draw(&profile, |_| {});
    assert_eq!(
        titles(&svg)[1..],
        [
            "app (4 s, 100.00%)",
            "main (1 s, 25.00%)",
            "read (1 s, 25.00%)",
            "main (3 s, 75.00%, waiting)",
            "read (3 s, 75.00%, waiting)"
        ]
    );
    let is_warm = Vec::from_iter(fills(&svg)[1..].iter().map(|fill| fill[0] > fill[2]));
    assert_eq!(is_warm, [true, true, false, false]);
    assert!(svg.contains("75.00% of it waiting"));

    let folded = draw(&parse("app;f 1\napp;f;[waiting] 2"), |it| {
        it.kept_roots = Some(1)
    });
    assert_eq!(outline(&folded), "app=3 f=1 f=2 [waiting]=2");
}

#[test]
fn a_colour_map_is_followed_and_completed() {
    let mut options = Options::default();
    let text = "\u{feff}unused->rgb(9,9,9)\r\n\r\noperator->->rgb(1, 2, 3)";
    options.style.color_map = ColorMap::read(text.as_bytes()).unwrap();
    let picture = Picture::of(&parse("operator->;f 1"), &View::default(), &options).unwrap();
    let (mut svg, mut map) = (Vec::new(), Vec::new());
    picture.write(&mut svg).unwrap();
    picture.color_map().write(&mut map).unwrap();
    let fills = fills(str::from_utf8(&svg).unwrap());
    assert_eq!(fills[0], [1, 2, 3]);
    let [red, green, blue] = fills[1];
    let expected =
        format!("f->rgb({red},{green},{blue})\noperator->->rgb(1,2,3)\nunused->rgb(9,9,9)\n");
    assert!(str::from_utf8(&map).unwrap().ends_with(&expected));

    let error = ColorMap::read("a->rgb(1,2,3)\nb->rgb(1,2,300)".as_bytes()).unwrap_err();
    assert!(error.to_string().starts_with("line 2 "));
    for text in ["#12345", "#+12345", "#12345é", "red", "rgb(1,2)"] {
        assert!(text.parse::<Color>().is_err(), "{text}");
    }
}

/// The tag and the attributes that `fields` give to a frame, and the number of warnings.
fn with_attributes(fields: &str) -> (String, usize) {
    let attributes = FrameAttributes::read(format!("f\t{fields}\n").as_bytes()).unwrap();
    let svg = draw(&parse("f_[k] 1"), |it| it.attributes = attributes.clone());
    let document = roxmltree::Document::parse(&svg).unwrap();
    let frame = document
        .descendants()
        .rfind(|it| it.has_attribute("data-cell"))
        .unwrap();
    let pairs = frame
        .attributes()
        .skip(1)
        .map(|it| format!(" {}={}", it.name(), it.value()));
    (
        format!("{}{}", frame.tag_name().name(), String::from_iter(pairs)),
        attributes.warnings().len(),
    )
}

#[test]
fn attributes_and_links_stay_text() {
    for (fields, expected) in [
        (
            "href=https://example.org/?a=1&b=\"2\"<",
            "a href=https://example.org/?a=1&b=\"2\"< target=_top",
        ),
        (
            "target=_blank\thref=src/a:b.html",
            "a href=src/a:b.html target=_blank",
        ),
        (
            "class=a\tclass=\"b c\"\tg_extra=data-x=\"1 2\" fill=rgb(1,2,3)",
            "g class=b c data-x=1 2 fill=rgb(1,2,3)",
        ),
        ("title=<b>", "g data-name=f_[k]"),
    ] {
        assert_eq!(with_attributes(fields), (expected.into(), 0));
    }
}

#[test]
fn attributes_that_could_run_or_load_something_are_left_out_with_a_warning() {
    for fields in [
        "onclick=alert(1)",
        "g_extra=ONMOUSEOVER=\"alert(1)\"",
        "href=javascript:alert(1)",
        "href=\" JavaScript:alert(1)\"",
        "href=java\rscript:alert(1)",
        "a_extra=xlink:href=\"data:text/html,x\"",
        "style=fill:url(other.svg)",
        "style=cursor:u\\72l(other.png)",
        "data-cell=0",
        "g_extra=data-a><script=1",
        "xmlns=http://www.w3.org/1999/xhtml",
    ] {
        assert_eq!(with_attributes(fields), ("g".into(), 1), "{fields}");
    }
}

#[test]
fn every_text_of_the_options_stays_text_in_plain_and_in_pretty_xml() {
    let text = "--> ]]></style><script>\"'&\u{1b}(";
    let [plain, pretty] = [false, true].map(|is_pretty| {
        draw(&parse("f 1"), |it| {
            for field in [
                &mut it.title,
                &mut it.subtitle,
                &mut it.notes,
                &mut it.count_name,
                &mut it.name_type,
                &mut it.style.font_family,
            ] {
                *field = Some(text.into());
            }
            it.style.pretty_xml = is_pretty;
        })
    });
    let shown = text.replace('\u{1b}', "\\u{1b}");
    for svg in [&plain, &pretty] {
        let document = roxmltree::Document::parse(svg).unwrap();
        let elements = || document.descendants().filter(|it| it.is_element());
        assert_eq!(elements().filter(|it| it.has_tag_name("script")).count(), 1);
        assert_eq!(elements().filter(|it| it.text() == Some(&shown)).count(), 3);
        assert_eq!(titles(svg)[1], format!("f (1 {shown}, 100.00%)"));
    }
    assert!(pretty.contains("\n      <title>f (") && plain.contains("><title>f ("));
}
