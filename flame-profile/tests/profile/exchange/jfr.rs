//! The recordings are of `Shop.java`, and the numbers are those that `jfr print --json` gives.

use std::io::Read;

use flame_profile::formats::{self, Format, ReadOptions};
use flame_profile::{Profile, label};

use super::{assert_refused, columns, fixture, fold_by, load, load_in_order};

const PRICE: &str = "Shop.main;Shop$$Lambda.run;Shop.lambda$main$0;Shop.price;Shop.spin";

fn unzipped(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(&fixture(name)[..])
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

fn totals(profile: &Profile) -> Vec<(&str, f64)> {
    let names = columns(profile).into_iter().enumerate();
    names
        .map(|(column, name)| (name, profile.total(column)))
        .collect()
}

#[test]
fn each_sampler_has_its_column() {
    for (name, expected, in_price) in [
        (
            "jdk11.jfr.gz",
            &[("samples", 34.0), ("bytes", 9_696_968.0)][..],
            22,
        ),
        (
            "jdk25.jfr.gz",
            &[("samples", 28.0), ("time", 28e7), ("bytes", 23_180_216.0)],
            19,
        ),
        (
            "async-profiler.jfr",
            &[("samples", 19.0), ("wall", 179.0), ("bytes", 150_994_944.0)],
            9,
        ),
    ] {
        let loaded = load(fixture(&format!("jfr/{name}")));
        assert_eq!(
            (totals(&loaded.profile), loaded.warnings),
            (expected.to_vec(), vec![])
        );
        let folded = fold_by(&loaded.profile, "samples");
        assert!(
            folded.contains(&format!("{PRICE} {in_price}\n")),
            "{folded}"
        );
        assert!(fold_by(&loaded.profile, "bytes").contains("Shop.main;Shop.pack "));
    }
}

#[test]
fn samples_have_their_thread_line_and_time() {
    let profile = load_in_order(fixture("jfr/jdk11.jfr.gz"));
    let leaf = |stack| profile.frame(profile.pop(stack).unwrap().1);
    let spins = profile
        .steps()
        .filter(|it| profile.pop(it.row.stack).is_some())
        .filter(|it| profile.name(leaf(it.row.stack).function) == "Shop.spin");
    let spins = Vec::from_iter(spins);

    assert!(
        spins.windows(2).all(|it| it[0].at < it[1].at)
            && spins[spins.len() - 1].at < profile.duration
    );
    assert_eq!(
        profile.label(spins[0].row.labels, label::THREAD),
        Some("main")
    );
    assert!(spins.iter().any(|it| leaf(it.row.stack).line == 10));
}

#[test]
fn chunks_add_up_and_one_that_is_cut_is_reported() {
    let [first, second] = ["jfr/jdk11.jfr.gz", "jfr/jdk25.jfr.gz"].map(unzipped);
    let samples = load(&first).profile.total(0);
    let both = load([&first[..], &second, &first].concat()).profile;
    assert_eq!(
        columns(&both),
        ["samples", "cpu_samples", "cpu_time", "bytes", "tlab_bytes"]
    );
    assert_eq!(both.total(0), 2.0 * samples);

    let cut = load([&first, &second[..9000]].concat());
    assert_eq!(cut.profile.total(0), samples);
    assert!(cut.warnings[0].to_string().contains("from chunk 2 on"));
    assert_refused(&first[..9000], "no whole chunk");
    assert_refused([b"FLR\0\0\0\0\x09", &first[8..]].concat(), "version 0.9");
}

#[test]
fn damage_never_crashes_the_reader() {
    let whole = fixture("jfr/async-profiler.jfr");
    let mut options = ReadOptions::default();
    options.format = Format::named("jfr");
    let is_refused = |&at: &usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 0xff;
        formats::read(&bytes[..], &options).is_err()
    };
    assert!(
        (0..68)
            .chain((68..whole.len()).step_by(61))
            .filter(is_refused)
            .count()
            > 50
    );
}

#[test]
fn the_text_of_jfr_print_gives_its_samples_and_not_its_thread_dumps() {
    let dump = "jdk.ThreadDump {\n  startTime = 10:00:00.000\n  result = \"\n\"main\" #1\n   \
                java.lang.Thread.State: RUNNABLE\n\tat a.B.f(B.java:2)\n\"\n}\n\n";
    let loaded = load([dump.as_bytes(), &fixture("jfr-print/samples.txt")].concat());

    assert_eq!(columns(&loaded.profile), ["samples", "bytes"]);
    assert_eq!(
        fold_by(&loaded.profile, "samples"),
        "[truncated];Shop.main;Shop.lambda$main$0;Shop.price;Shop.spin 1\n\
         [truncated];Shop.main;Shop.lambda$main$0;Shop.tax;Shop.spin 1\n"
    );
    assert_refused(dump, "no execution or allocation samples");
}
