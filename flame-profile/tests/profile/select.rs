use flame_profile::Profile;
use flame_profile::select::Pattern;
use flame_profile::select::{GroupBy, LabelFilter, Selection};

use crate::{add_samples, fold, parse};

fn host() -> Profile {
    let mut profile = Profile::cpu();
    let redis = [
        ("comm", "redis"),
        ("pid", "7"),
        ("cgroup", "/db/redis"),
        ("container", "abc123"),
    ];
    add_samples(
        &mut profile,
        &redis,
        19.0,
        "main;get;read_[k] 2\n[truncated];get 1",
    );
    let journal = [
        ("comm", "systemd-journal"),
        ("pid", "70"),
        ("cgroup", "/dbus"),
    ];
    add_samples(&mut profile, &journal, 19.0, "main;log 4");
    profile
}

fn select(profile: &Profile, change: impl Fn(&mut Selection)) -> String {
    let mut selection = Selection::default();
    change(&mut selection);
    fold(&selection.apply(profile))
}

fn pattern(text: &str) -> Option<Pattern> {
    Some(text.parse().unwrap())
}

#[test]
fn groups_become_root_frames() {
    assert_eq!(
        select(&host(), |it| it.group_by = vec![GroupBy::Comm]),
        "redis;[truncated];get 1\nredis;main;get;read_[k] 2\nsystemd-journal;main;log 4\n"
    );
    let nested = select(&host(), |it| {
        it.group_by = vec![GroupBy::Container, GroupBy::Pid]
    });
    assert!(
        nested.starts_with("[no container];systemd-journal-70;main;log 4\nabc123;redis-7;"),
        "{nested}"
    );
}

#[test]
fn stacks_without_labels_get_no_root() {
    assert_eq!(
        select(&parse("a;b 1"), |it| it.group_by = vec![GroupBy::Comm]),
        "a;b 1\n"
    );
}

#[test]
fn label_filters_need_one_value_of_each_key() {
    let cases: [(&[(&str, &str)], f64); 7] = [
        (&[("pid", "7")], 3.0),
        (&[("pid", "7"), ("pid", "70")], 7.0),
        (&[("pid", "70"), ("comm", "redis")], 0.0),
        (&[("cgroup", "/db")], 3.0),
        (&[("container", "abc")], 3.0),
        (&[("comm", "systemd-journald")], 4.0),
        (&[("comm", "systemd")], 0.0),
    ];
    for (filters, samples) in cases {
        let mut selection = Selection::default();
        let filter = |&(key, value): &(&str, &str)| LabelFilter {
            key: key.into(),
            value: value.into(),
        };
        selection.labels = filters.iter().map(filter).collect();
        assert_eq!(selection.apply(&host()).total(0), samples, "{filters:?}");
    }
}

#[test]
fn system_and_library_frames_can_be_hidden() {
    let profile = parse(
        "ld`main;libc.so.6`qsort;[libz.so.1+0x1a0];ld-linux-x86-64.so.2`fix;[[vdso]];read_[k] 1\n\
         run (app.py);get (/v/site-packages/http.py);kernel-tool`f;node::Start 2\n",
    );
    let app = "run (app.py);get (/v/site-packages/http.py);kernel-tool`f;node::Start 2\n";
    assert_eq!(
        select(&profile, |it| it.hide_system = true),
        format!("ld`main;[libz.so.1+0x1a0] 1\n{app}")
    );
    assert_eq!(
        select(&profile, |it| it.hide_libraries = true),
        "ld`main;[[vdso]];read_[k] 1\nrun (app.py);kernel-tool`f;node::Start 2\n"
    );
}

#[test]
fn skipping_starts_at_the_innermost_match_and_drops_the_root() {
    let skipped = select(&host(), |it| {
        it.group_by = vec![GroupBy::Comm];
        it.skip_after = vec!["get".into(), "[truncated]".into(), "lo".into()];
    });
    assert_eq!(
        skipped,
        "get 1\nget;read_[k] 2\nsystemd-journal;main;log 4\n"
    );
}

#[test]
fn only_direct_recursion_is_merged() {
    let profile = parse("a;a;a;b 1\na;b;b 2\na;b;a 4\na;a_[k] 8");
    assert_eq!(
        select(&profile, |it| it.merge_recursion = true),
        "a;a_[k] 8\na;b 3\na;b;a 4\n"
    );
}

#[test]
fn a_stack_that_processes_share_goes_under_each_root() {
    let mut profile = Profile::cpu();
    for (comm, text) in [("a", "f;g 1"), ("b", "f;g 2"), ("a", "f;h 4")] {
        add_samples(&mut profile, &[("comm", comm)], 19.0, text);
    }
    assert_eq!(
        select(&profile, |it| it.group_by = vec![GroupBy::Comm]),
        "a;f;g 1\na;f;h 4\nb;f;g 2\n"
    );
}

#[test]
fn patterns_keep_drop_and_hide() {
    assert_eq!(
        select(&host(), |it| it.focus = pattern("^read$")),
        "main;get;read_[k] 2\n"
    );
    assert_eq!(
        select(&host(), |it| it.ignore = pattern("get")),
        "main;log 4\n"
    );
    assert_eq!(
        select(&host(), |it| it.hide = pattern(r"_\[k\]$|main|log")),
        "[hidden] 4\n[truncated];get 1\nget 2\n"
    );
}

#[test]
fn a_pasted_name_matches_itself_and_not_the_others() {
    let names = [
        "validate_coupon (shop.py)",
        "main.(*Cart).Total",
        "(anonymous) (app.js:12)",
        "[libc.so.6+0x1a0]",
        "[ld-linux-x86-64.so.2]",
        "[truncated]",
        "Grid::operator[]",
        "Flags::operator|",
        "Shop$$Lambda.run",
        "app::run::{closure#0}",
        "slices.Sort[...]",
        "schedule_[k]",
    ];
    for name in names {
        let pattern: Pattern = name.parse().unwrap();
        assert_eq!(
            Vec::from_iter(names.into_iter().filter(|it| pattern.is_match(it))),
            [name]
        );
    }
    assert!("[A-Z]".parse::<Pattern>().unwrap().is_match("Shop"));
    for broken in ["(", "parse[", "^(?!main)", "*parse"] {
        assert!(broken.parse::<Pattern>().is_err(), "{broken}");
    }
}
