//! `flamectl source` on profiles from elsewhere. `web-tests/` has it on a daemon's history.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use flame_profile::formats::pprof;
use flame_profile::{Frame, FrameKind, Profile, StackId, View};
use serde_json::json;

use crate::Scratch;

const SHOP: &str = "\u{feff}# shop\r\ndef total(cart):\r\n\tprice = look_up(cart)\r\n\treturn total(cart[1:]) # \u{1b}[2J\r\n";

/// `total` is defined at line `start` of `path`. Its next line has so many samples of its own, and
/// the one after that recurses.
fn write_profile(scratch: &Scratch, name: &str, path: &str, start: u32, samples: f64) {
    let mut profile = Profile::cpu();
    profile.duration = Some(std::time::Duration::from_secs(10));
    let labels = profile.intern_labels([("comm", "shop"), ("uid", "0")]);
    for (lines, samples) in [(&[1][..], samples), (&[2, 2, 1], 10.0), (&[2], 20.0)] {
        let mut stack = StackId::EMPTY;
        for line in lines {
            let frame = Frame {
                file: profile.intern_name(path),
                line: start + line,
                start_line: start,
                ..Frame::new(
                    profile.intern_name("Cart.total (shop.py)"),
                    FrameKind::Interpreted,
                )
            };
            let frame = profile.intern_frame(frame);
            stack = profile.push(stack, frame);
        }
        profile.add(labels, stack, &[samples, samples * 1e8]);
    }
    pprof::write(
        &profile,
        &View::default(),
        File::create(scratch.path(name)).unwrap(),
    )
    .unwrap();
}

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("checkout/app")).unwrap();
    scratch.write("checkout/app/shop.py", SHOP);
    scratch.write("secret", "one\ndef total\nhunter2\nfour\n");
    write_profile(&scratch, "old", "/srv/v1/app/shop.py", 2, 10.0);
    scratch
}

#[test]
fn lines_have_their_weights_and_recursion_counts_once() {
    let scratch = scratch();
    let outcome = scratch.run("flamectl source total old --source-root checkout");
    let table = Vec::from_iter(outcome.stdout.lines());
    assert_eq!(
        table[0],
        "Cart.total (shop.py): 40 samples with its callees, 100.0% of all"
    );
    assert!(table[1].ends_with("/checkout/app/shop.py"), "{outcome:?}");
    let expected = [
        "SELF  TOTAL  SHARE  LINE",
        "                       2  def total(cart):",
        "  20     20  50.0%     3      price = look_up(cart)",
        r"  20     30  75.0%     4      return total(cart[1:]) # \u{1b}[2J",
    ];
    assert_eq!(table[2..], expected);
    assert!(
        outcome.stderr.contains("may not be the file that ran"),
        "{outcome:?}"
    );
}

#[test]
fn without_the_file_there_are_numbers_and_weights() {
    let report = scratch().json("flamectl source 'Cart.total (shop.py)' old --json");
    let function = &report["functions"][0];
    assert_eq!(
        function["lines"][1],
        json!({ "line": 4, "text": null, "self": 20.0, "total": 30.0 })
    );
    assert!(
        function["notes"][0]
            .as_str()
            .unwrap()
            .contains("--source-root")
    );
}

#[test]
fn a_comparison_follows_a_function_that_moved_in_its_file() {
    let scratch = scratch();
    write_profile(&scratch, "new", "/srv/v1/app/shop.py", 12, 40.0);
    let report = scratch.json("flamectl source total old new --json --source-root checkout");
    let function = &report["functions"][0];
    let changes = function["lines"].as_array().unwrap().iter();
    let changes = changes.map(|it| {
        (
            it["line"].as_u64().unwrap(),
            format!("{:.2}", it["delta"].as_f64().unwrap()),
        )
    });
    assert_eq!(
        Vec::from_iter(changes),
        [(13, "0.30".into()), (14, "0.00".into())]
    );
    assert!(
        function["notes"]
            .to_string()
            .contains("not the file that ran: it has 4 lines")
    );
}

#[test]
fn a_comparison_follows_a_function_into_the_folder_of_the_next_release() {
    let scratch = scratch();
    write_profile(&scratch, "new", "/srv/v2/app/shop.py", 2, 40.0);
    let report = scratch.json("flamectl source total old new --json");
    assert_eq!(
        report["functions"].as_array().unwrap().len(),
        1,
        "{report:#}"
    );
    assert_eq!(report["functions"][0]["path"], "/srv/v2/app/shop.py");
}

#[test]
fn a_profile_cannot_have_a_file_outside_the_roots_read() {
    let scratch = scratch();
    let secret = scratch.path("secret").display().to_string();
    symlink(&secret, scratch.path("checkout/link")).unwrap();
    symlink(scratch.path(""), scratch.path("checkout/up")).unwrap();
    let escape = scratch.path("checkout/../secret").display().to_string();
    for path in [
        &*secret,
        &escape,
        "secret",
        "../secret",
        "app/../../secret",
        "link",
        "up/secret",
    ] {
        write_profile(&scratch, "forged", path, 2, 10.0);
        let shown = scratch.stdout(
            "flamectl source total forged; flamectl source total forged --source-root checkout; \
             flamectl flamegraph forged --with-source --source-root checkout --format html",
        );
        assert!(!shown.contains("hunter2"), "{path}");
        assert!(
            scratch
                .stdout("flamectl source total forged --source-root . --source-root checkout")
                .contains("hunter2"),
            "{path}"
        );
    }
}

#[test]
fn a_page_holds_source_only_when_asked() {
    let scratch = scratch();
    let page = |flags| scratch.stdout(&format!("flamectl flamegraph old --format html {flags}"));
    assert!(!page("").contains("look_up"));
    assert!(page("--with-source --source-root checkout").contains("look_up"));
}

#[test]
fn a_wrong_name_or_root_is_told_the_next_step() {
    let scratch = scratch();
    scratch.refuses(
        "flamectl source -q totl old",
        1,
        "did you mean Cart.total (shop.py)?",
    );
    scratch.refuses("flamectl source -q parse a", 1, "no line of parse is known");
    scratch.refuses(
        "flamectl source total old --source-root secret",
        1,
        "give a folder",
    );
}
