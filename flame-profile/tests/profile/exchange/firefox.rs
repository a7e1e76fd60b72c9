use flame_profile::label;

use super::{assert_refused, columns, fixture, load, load_in_order, timeline};
use crate::fold;

#[test]
fn geckos_processes_add_up_and_only_running_threads_take_cores() {
    let loaded = load(fixture("firefox/gecko.json"));
    let profile = &loaded.profile;

    assert_eq!(
        fold(profile),
        "(anonymous) (app.js);(anonymous:4) (app.js) 1
(anonymous) (app.js);(anonymous:4) (app.js);price (app.js) 2
[libxul.so+0x40] 3
[libxul.so+0x40];poll 1
"
    );
    assert_eq!(profile.duration.unwrap().as_millis(), 16);
    assert_eq!(profile.cores(), Some(10.0 / 16.0));
    assert!(loaded.warnings[0].to_string().contains("libxul.so"));
}

#[test]
fn newer_files_share_their_tables_among_threads() {
    let profile = load_in_order(fixture("firefox/shared-tables.json"));

    assert_eq!(
        fold(&profile),
        "main;hash_[i] 3\nmain;hash_[i];copy_page_[k] 1\nmain;run (app.js) 1\n"
    );
    assert_eq!(
        timeline(&profile),
        [("hash", 0), ("copy_page", 1000), ("run", 2000)]
    );
}

#[test]
fn samplys_samples_keep_their_process_and_interval() {
    let profile = load(fixture("firefox/samply.json")).profile;
    let labels = profile.rows().next().unwrap().labels;

    assert_eq!(columns(&profile), ["samples", "time"]);
    assert_eq!(
        [0, 1].map(|it| profile.total(it)),
        [29.0, 29.0 * 5_025_125.0]
    );
    assert_eq!(
        [label::COMM, label::PID].map(|it| profile.label(labels, it)),
        [Some("shop"), Some("16294")]
    );
}

#[test]
fn weights_that_are_no_samples_do_not_count_as_such() {
    let text = String::from_utf8(fixture("firefox/samply.json")).unwrap();
    for (kind, column) in [("bytes", "bytes"), ("tracing-ms", "time")] {
        let text = text.replace(
            r#""weightType":"samples""#,
            &format!(r#""weightType":"{kind}""#),
        );
        assert_eq!(columns(&load(text).profile), [column]);
    }
}

#[test]
fn a_broken_table_is_refused_with_its_cause() {
    let text = String::from_utf8(fixture("firefox/shared-tables.json")).unwrap();
    for (right, wrong, cause) in [
        ("[0,1,1,3]", "[0,2,1,3]", "stack 1 comes before its callers"),
        (
            r#""frame":[0,1,2,3]"#,
            r#""frame":[0,9]"#,
            "the frame of stack 1 is missing",
        ),
        (
            r#""name":[0,1,2,3]"#,
            r#""name":[0,9]"#,
            "frame 1 has no name",
        ),
        (r#""stack":[3]"#, r#""stack":[9]"#, "stack 9 is missing"),
        ("null}}]}", "", "ends too early"),
    ] {
        assert_refused(text.replace(right, wrong), cause);
    }
}
