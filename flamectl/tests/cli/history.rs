use std::os::unix::net::UnixListener;

use crate::{Scratch, scripted_daemon};

const TEN: &str = "'2020-01-01 10:00'";
const ELEVEN: &str = "'2020-01-01 11:00'";

fn with_daemon() -> (Scratch, impl Sized) {
    let scratch = Scratch::new();
    let daemon = scripted_daemon::serve(&scratch.path("socket"));
    (scratch, daemon)
}

#[test]
fn diff_blames_in_cores_and_shows_what_it_rests_on() {
    let (scratch, _daemon) = with_daemon();
    let outcome = scratch.run(&format!("flamectl diff {TEN} {ELEVEN}"));
    assert_eq!(
        outcome.stderr,
        "before: 2020-01-01 10:00:00 to 10:05:00 UTC, 3,600 samples in 5m
after:  2020-01-01 11:00:00 to 11:05:00 UTC, 4,000 samples in 3m 20s
  gap: 2020-01-01 11:01:00 to 11:02:40 UTC (1m 40s)
  lost: 7 samples
"
    );
    assert_eq!(
        outcome.stdout,
        "api   0.10 → 0.50 cores   more of the same work, or perhaps parse takes 5.0× as long

        CHANGE     ±95%   BEFORE    AFTER  SIGNIFICANT  SERVICE  FUNCTION  CALLED FROM
  +0.400 cores    0.023    0.100    0.500  yes          api      parse     main ← api
Total: 0.60 → 1.00 cores (+0.400 cores)
"
    );
    let report = scratch.json(&format!("flamectl diff {TEN} {ELEVEN} --json --span 10m"));
    assert_eq!(report["after"]["range"]["end"], "2020-01-01T11:10:00Z");
    assert_eq!(report["after"]["gaps"][0]["start"], "2020-01-01T11:01:00Z");
}

#[test]
fn where_nothing_grew_diff_says_what_it_could_have_missed() {
    let (scratch, _daemon) = with_daemon();
    let text = scratch.stdout(&format!("flamectl diff {TEN} '2020-01-01 10:30'"));
    let expected =
        "Nothing grew beyond noise, in the CPU time of 2 services.\nIt could have missed up to 0.0";
    assert!(
        text.starts_with(expected) && text.contains("cores in db, the busiest"),
        "{text}"
    );
}

#[test]
fn one_range_is_compared_with_the_time_before_it() {
    let (scratch, _daemon) = with_daemon();
    for typed in [
        ELEVEN,
        "--until '2020-01-01 11:05'",
        "--since '2020-01-01 11:00' --until '2020-01-01 11:05'",
    ] {
        let report = scratch.json(&format!("flamectl diff {typed} --json"));
        let starts = ["before", "after"].map(|side| report[side]["range"]["start"].clone());
        assert_eq!(starts, ["2020-01-01T10:55:00Z", "2020-01-01T11:00:00Z"]);
        assert_eq!(report["verdicts"][0]["service"], "api");
    }
    scratch.refuses("flamectl diff", 1, "the store holds");
    scratch.refuses("flamectl diff a", 2, "give two files");
    scratch.refuses("flamectl top 1h --since today", 2, "stand in for a source");
}

#[test]
fn at_a_terminal_top_reads_the_last_minutes() {
    let (scratch, _daemon) = with_daemon();
    let outcome = scratch.run(r#"script --quiet --return --command "$FLAMECTL top" /dev/null"#);
    assert!(outcome.stdout.contains("no data for"), "{outcome:?}");
    assert_eq!(scratch.json("flamectl top --json < a")["total"], 1000.0);
}

#[test]
fn a_name_that_matches_nothing_gets_the_nearest_ones() {
    let (scratch, _daemon) = with_daemon();
    assert_eq!(
        scratch.json(&format!("flamectl top {TEN} -u api --json"))["total"],
        600.0
    );
    for (typed, advice) in [
        ("--service apii", "no service is apii; did you mean api?"),
        ("--comm nginx", "no comm is nginx; the busiest are "),
        ("--focus vaccum", "did you mean vacuum?"),
    ] {
        for command in ["top", &format!("diff {TEN}")] {
            let outcome = scratch.run(&format!("flamectl {command} {ELEVEN} {typed}"));
            assert!(
                outcome.code == Some(1) && outcome.stderr.contains(advice),
                "{outcome:?}"
            );
        }
    }
    scratch.refuses("flamectl top nginx", 1, "--service nginx");
}

#[test]
fn labels_filter_and_group() {
    let (scratch, _daemon) = with_daemon();
    for (flags, expected) in [
        ("", "api;main;parse 600\ndb;main;vacuum 3000\n"),
        ("--pid", "api-7;main;parse 600\ndb-8;main;vacuum 3000\n"),
        ("--pid=8", "db;main;vacuum 3000\n"),
        (
            "--comm api --group-by none --metric time",
            "main;parse 30000000000\n",
        ),
        (
            "--label pid=7 --group-by host,comm",
            "[no host];api;main;parse 600\n",
        ),
    ] {
        assert_eq!(
            scratch.stdout(&format!("flamectl collapse {flags} {TEN}")),
            expected
        );
    }
    assert_eq!(
        scratch.json(&format!("flamectl top --pid 7 {TEN} --json"))["total"],
        600.0
    );
}

#[test]
fn a_sum_keeps_only_the_columns_that_all_sources_have() {
    let (scratch, _daemon) = with_daemon();
    assert_eq!(
        scratch.json(&format!("flamectl top {TEN} --json"))["seconds"],
        300.0
    );
    assert_eq!(
        scratch
            .stdout(&format!("flamectl collapse {TEN} a"))
            .lines()
            .count(),
        4
    );
    assert_eq!(
        scratch
            .run(&format!("flamectl collapse {TEN} a --metric time"))
            .code,
        Some(1)
    );
}

#[test]
fn a_range_without_data_says_what_the_store_holds() {
    let (scratch, _daemon) = with_daemon();
    scratch.refuses(
        "flamectl top 15m",
        1,
        "the store holds 2020-01-01 10:00:00 to 12:00:00 UTC",
    );
    scratch.refuses("flamectl diff 15m '2999-01-01 10:00'", 1, "in the future");
    scratch.refuses("flamectl top 1h..2h", 2, "earlier time first");
}

#[test]
fn unreadable_history_is_not_taken_for_an_idle_host() {
    let (scratch, _daemon) = with_daemon();
    for command in ["top", "changes", &format!("diff {TEN}")] {
        let outcome = scratch.run(&format!("flamectl {command} '2020-01-01 12:00'"));
        assert_eq!(outcome.code, Some(1), "{outcome:?}");
        assert!(outcome.stderr.contains("cannot be read"), "{outcome:?}");
    }
}

#[test]
fn status_shows_quality_and_losses() {
    let (scratch, _daemon) = with_daemon();
    let text = scratch.stdout("FLAMED_SOCKET=elsewhere flamectl status --socket socket");
    assert!(
        text.contains("4,000 samples, 99.5% whole stacks") && text.contains("7 samples"),
        "{text}"
    );
    let status = scratch.json("flamectl status --json");
    assert_eq!(status["lost_samples"], 7);
    assert_eq!(status["store"]["oldest"], "2020-01-01T10:00:00Z");
}

#[test]
fn an_absent_or_dead_daemon_is_one_line() {
    let scratch = Scratch::new();
    scratch.refuses(
        "flamectl status",
        1,
        "no daemon is listening on socket; start flamed",
    );
    drop(UnixListener::bind(scratch.path("socket")).unwrap());
    scratch.refuses("flamectl diff 10:00 11:00", 1, "start flamed");
}

#[test]
fn a_daemon_that_never_answers_is_given_up() {
    let scratch = Scratch::new();
    let _listener = UnixListener::bind(scratch.path("socket")).unwrap();
    scratch.refuses(
        r#"timeout 120 "$FLAMECTL" status"#,
        1,
        "check that it is running",
    );
}

#[test]
fn a_forbidden_socket_suggests_sudo() {
    let (scratch, _daemon) = with_daemon();
    let is_root = rustix::process::geteuid().is_root();
    let demoted = if is_root {
        "setpriv --inh-caps=-all --bounding-set=-all"
    } else {
        ""
    };
    scratch.refuses(
        &format!(r#"chmod 0 socket; {demoted} "$FLAMECTL" status"#),
        1,
        "with sudo",
    );
}
