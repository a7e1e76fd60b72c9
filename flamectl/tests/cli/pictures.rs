use crate::Scratch;

/// The tooltips of the frames that `script` prints.
fn titles(scratch: &Scratch, script: &str) -> Vec<String> {
    let svg = scratch.stdout(script);
    let rests = svg.split("<title>").skip(1);
    rests
        .map(|rest| rest.split('<').next().unwrap().into())
        .collect()
}

fn names(scratch: &Scratch, script: &str) -> String {
    let titles = titles(scratch, script);
    let names = titles.iter().map(|title| title.split(' ').next().unwrap());
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_flag_of_the_peers_reaches_the_picture() {
    let scratch = Scratch::new();
    scratch.write("a", "main;service::codec::json::parse 1\nmain;render 9\n");
    let plain = scratch.stdout("flamectl flamegraph a");
    for (flags, expected) in [
        ("--title '-x-'", ">-x-<"),
        ("--subtitle=under", ">under<"),
        ("--notes 'a -- b'", "<desc>a -- b</desc>"),
        ("--width 900", r#"viewBox="0 0 900 "#),
        ("--height 31", r#"height="30""#),
        ("--fonttype 'Noto Sans'", r#"font-family="Noto Sans,"#),
        ("--fontsize 12.5", r#"font-size="12.5""#),
        ("--fontwidth 0.3", ">service::codec::json::parse<"),
        ("--countname ops", "render (9 ops, 90.00%)"),
        ("--nametype Method:", r#"data-name-type="Method:""#),
        ("--unit samples", "render (9 samples, 90.00%)"),
        ("--factor 0.5", "render (4.5, 90.00%)"),
        ("--total 20", "render (9, 45.00%)"),
        ("-c java", ">C++<"),
        ("--color=rust", ">Rust<"),
        ("--bgcolors blue", r##"stop-color="#e0e0ff""##),
        ("--bgcolors '#101010'", "fill: #e8e8e8"),
        ("--uicolor '#123456'", "fill: #123456"),
        ("--search-color '#ABCDEF'", ".match rect { fill: #abcdef; }"),
        ("--stroke-color '#000000'", r##"stroke="#000000""##),
        ("--truncate-text-right", ">service::codec:…<"),
        ("--pretty-xml", "\n      <title>"),
        ("-i", ">Icicle graph<"),
        ("--reverse", ">Reversed flame graph<"),
        ("--flamechart", ">Flame chart<"),
        ("--base render", "all (9, 100.00%)"),
        ("--colordiffusion", r##"fill="#f86058""##),
    ] {
        let svg = scratch.stdout(&format!("flamectl flamegraph {flags} < a"));
        assert!(
            svg.contains(expected) && !plain.contains(expected),
            "{flags}"
        );
    }
    for (flags, is_plain) in [
        ("--deterministic", true),
        ("--stroke-color none --encoding UTF-8", true),
        ("--hash", false),
        ("--minwidth 20%", false),
        ("--no-javascript", false),
    ] {
        let svg = scratch.stdout(&format!("flamectl flamegraph a {flags}"));
        assert_eq!(svg == plain, is_plain, "{flags}");
    }
    let random = || scratch.stdout("flamectl flamegraph a --random -c hot");
    assert_ne!(random(), random());
}

#[test]
fn folded_lines_are_ordered_as_the_flags_say() {
    let scratch = Scratch::new();
    scratch.write("a", "t;b 1\nt;c 5\nt;a 2\nt;b 2\n");
    for (flags, expected) in [
        ("--sort name", "all t a b c"),
        ("--sort weight", "all t c b a"),
        ("--sort time", "all t b c a"),
        ("--no-sort", "all t b c a"),
        ("--flamechart", "all t b c a b"),
        ("--reverse --keep-roots 1 --sort weight", "all t c b a"),
        ("--sandwich c", "c t"),
    ] {
        assert_eq!(
            names(&scratch, &format!("flamectl flamegraph a {flags}")),
            expected,
            "{flags}"
        );
    }
}

#[test]
fn two_columns_are_a_differential_unless_one_is_named() {
    let scratch = Scratch::new();
    for (flags, expected) in [
        ("", "parse (100 → 300, +200)"),
        (
            "--unit samples",
            "parse (100 samples → 300 samples, +200 samples)",
        ),
        ("--negate", "parse (300 → 100, -200)"),
        ("--metric before", "parse (100, 10.00%)"),
    ] {
        let script = format!("flamectl diff-folded a b | flamectl flamegraph {flags}");
        assert_eq!(titles(&scratch, &script)[2], expected);
    }
}

#[test]
fn diff_takes_the_picture_flags_and_writes_html_too() {
    let scratch = Scratch::new();
    assert_eq!(
        names(&scratch, "flamectl diff a b -o - --reverse --sort weight"),
        "all render main parse main"
    );
    let page = scratch.stdout("flamectl diff a b -o d.html > table; cat d.html");
    assert!(page.to_lowercase().starts_with("<!doctype html"));
    assert_eq!(scratch.stdout("flamectl diff a b -o - --format html"), page);
    scratch.refuses(
        "flamectl diff a b -o d.svg --flamechart",
        2,
        "no order of time",
    );
}

#[test]
fn a_palette_map_keeps_colours_from_run_to_run() {
    let scratch = Scratch::new();
    let script = "flamectl flamegraph a --cp --random -c hot";
    assert_eq!(scratch.stdout(script), scratch.stdout(script));
    assert!(scratch.read("palette.map").contains("\nparse->rgb("));

    scratch.write("palette.map", "parse=red\n");
    scratch.refuses(script, 1, "palette.map for --cp: line 1 is not");
    assert_eq!(scratch.read("palette.map"), "parse=red\n");
}

#[test]
fn a_file_of_attributes_is_read_as_editors_save_it() {
    let scratch = Scratch::new();
    let text = "\u{feff}parse\thref=parse.html\tonclick=go()\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(scratch.path("links"), utf16).unwrap();
    let outcome = scratch.run("flamectl flamegraph a --nameattr links");
    assert!(
        outcome
            .stdout
            .contains(r#" href="parse.html" target="_top">"#)
    );
    assert!(
        outcome
            .stderr
            .contains("links: line 1: `onclick` is left out"),
        "{}",
        outcome.stderr
    );

    scratch.refuses(
        "flamectl flamegraph a --nameattr b",
        1,
        "line 1 is not a name, a tab",
    );
    scratch.refuses(
        "flamectl flamegraph a --nameattr none",
        1,
        "cannot read none for --nameattr",
    );
}

#[test]
fn bad_values_and_unknown_functions_leave_the_old_picture() {
    let scratch = Scratch::new();
    scratch.write("x.svg", "old");
    for flags in [
        "--factor 0",
        "--total nan",
        "--fontsize inf",
        "--height 0",
        "-c pink",
        "--uicolor red",
        "--bgcolors '#12'",
    ] {
        let outcome = scratch.run(&format!("flamectl flamegraph a -o x.svg {flags}"));
        assert_eq!(outcome.code, Some(2), "{flags}");
    }
    for flag in ["--sandwich", "--base"] {
        scratch.refuses(
            &format!("flamectl flamegraph a -o x.svg {flag} pars"),
            1,
            "`pars`",
        );
    }
    assert_eq!(scratch.read("x.svg"), "old");
}

#[test]
fn the_viewer_finds_a_sandwich_as_the_svg_does() {
    let scratch = Scratch::new();
    scratch.write("k", "main;read_[k] 3\nmain;nap;[waiting] 9\n");
    let page = scratch.stdout("flamectl flamegraph k --format html --sandwich read");
    assert!(page.contains(r#""function":"read_[k]""#) && !page.contains(r#""waiting":null"#));
    scratch.refuses(
        "flamectl flamegraph k -o k.html --sandwich nope",
        1,
        "`nope`",
    );
    scratch.refuses(
        "flamectl diff a b -o d.svg --sort time",
        2,
        "no order of time",
    );
}

#[test]
fn a_total_is_the_whole_of_a_sandwich_and_is_not_ignored_in_silence() {
    let scratch = Scratch::new();
    assert!(
        titles(
            &scratch,
            "flamectl flamegraph a --sandwich parse --total 200"
        )[0]
        .contains("50.00%")
    );
    scratch.write("d", "m;a 100 10\nm;b 0 50\n");
    scratch.refuses("flamectl flamegraph d --total 120", 1, "less than the 150");
    scratch.refuses(
        "flamectl flamegraph a --total 120",
        1,
        "less than the 1,000",
    );
    scratch.stdout("flamectl flamegraph d --total 150");
}
