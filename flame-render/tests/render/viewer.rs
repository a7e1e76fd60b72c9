//! The HTML file as text. `web-tests/` opens it in a browser.

use flame_analysis::diff::Comparison;
use flame_profile::{Profile, View};
use flame_render::svg::Options;
use flame_render::viewer::{self, Data};
use serde_json::Value;

use crate::{parse, sampled};

const DATA_START: &str = r#"<script type="application/json" id="data">"#;

fn page(profile: &Profile, options: &Options) -> String {
    let mut page = Vec::new();
    viewer::write(
        &Data::of_profile(profile, &View::default(), options),
        &mut page,
    )
    .unwrap();
    String::from_utf8(page).unwrap()
}

fn data_of(page: &str) -> Value {
    let (_, rest) = page.split_once(DATA_START).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn markup_in_names_and_titles_adds_no_tag() {
    let markup = "</title></script><!--<script>]]>\"&";
    let mut options = Options::default();
    options.title = Some(format!("{markup}\u{1b}"));
    options.subtitle = Some(markup.into());
    let hostile = page(&parse(&format!("{markup};a\u{7}b 1\n")), &options);
    let plain = page(&parse("main;parse 1\n"), &Options::default());

    assert_eq!(hostile.matches('<').count(), plain.matches('<').count());
    assert!(!hostile.contains(['\u{7}', '\u{1b}']));
    let data = data_of(&hostile);
    assert_eq!(data["title"], format!("{markup}\\u{{1b}}"));
    assert_eq!(data["subtitle"], markup);
    assert_eq!(data["tree"]["names"][0], markup);
    assert_eq!(data["tree"]["names"][1], "a\\u{7}b");
}

#[test]
fn the_same_profile_gives_the_same_bytes() {
    let write = || page(&parse("main;a 1\nmain;b 2\n"), &Options::default());
    assert_eq!(write(), write());
}

#[test]
fn a_comparison_names_only_the_changes_that_exceed_noise() {
    let before = sampled(100, 20.0, "main;parse 100\nmain;render 500\n");
    let after = sampled(100, 20.0, "main;parse 400\nmain;render 510\n");
    let comparison = Comparison::new(&before, &after, &View::default()).unwrap();
    let mut page = Vec::new();
    viewer::write(
        &Data::of_comparison(&comparison, &Options::default()),
        &mut page,
    )
    .unwrap();
    let data = data_of(&String::from_utf8(page).unwrap());
    assert_eq!(data["significant"]["functions"], Value::from(["parse"]));
    assert_eq!(data["metrics"][0]["unit"], "cores");
}
