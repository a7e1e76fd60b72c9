use super::*;

/// Central Europe: clocks went forward on 2026-03-29 and back on 2026-10-25.
fn clock(now: &str) -> Clock {
    let zone: LazyLock<TimeZone> =
        LazyLock::new(|| TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());
    Clock {
        now: now.parse().unwrap(),
        zone,
    }
}

fn noon() -> Clock {
    clock("2026-12-25T12:00+01")
}

fn spec(text: &str) -> RangeSpec {
    RangeSpec::parse(text).unwrap_or_else(|| panic!("{text} is not a range"))
}

fn shown(clock: &Clock, text: &str) -> String {
    clock.show_range(clock.resolve(spec(text), None).unwrap())
}

fn shown_pair(clock: &Clock, texts: [&str; 2], span: Option<&str>) -> [String; 2] {
    let span = span.map(|text| parse_duration(text).unwrap());
    clock
        .resolve_pair(texts.map(spec), span)
        .unwrap()
        .map(|range| clock.show_range(range))
}

#[test]
fn every_form_resolves() {
    for (text, expected) in [
        ("10:00", "2026-12-25 10:00:00 to 10:05:00 CET"),
        ("9:05", "2026-12-25 09:05:00 to 09:10:00 CET"),
        ("10:00:30", "2026-12-25 10:00:30 to 10:05:30 CET"),
        ("12:00", "2026-12-25 12:00:00 to 12:05:00 CET"),
        ("12:01", "2026-12-24 12:01:00 to 12:06:00 CET"),
        ("3pm", "2026-12-24 15:00:00 to 15:05:00 CET"),
        ("12am", "2026-12-25 00:00:00 to 00:05:00 CET"),
        ("9:30 AM", "2026-12-25 09:30:00 to 09:35:00 CET"),
        ("yesterday 10:00", "2026-12-24 10:00:00 to 10:05:00 CET"),
        ("2026-12-24 10:00", "2026-12-24 10:00:00 to 10:05:00 CET"),
        ("2026-12-24T10:00:00", "2026-12-24 10:00:00 to 10:05:00 CET"),
        (
            "2026-12-24T10:00:00Z",
            "2026-12-24 11:00:00 to 11:05:00 CET",
        ),
        (
            "2026-12-24 10:00:00-05:00",
            "2026-12-24 16:00:00 to 16:05:00 CET",
        ),
        ("@1798000000", "2026-12-23 05:26:40 to 05:31:40 CET"),
        ("now", "2026-12-25 11:55:00 to 12:00:00 CET"),
        ("today", "2026-12-25 00:00:00 to 12:00:00 CET"),
        (
            "Yesterday",
            "2026-12-24 00:00:00 CET to 2026-12-25 00:00:00 CET",
        ),
        ("today..9am", "2026-12-25 00:00:00 to 09:00:00 CET"),
        ("15m", "2026-12-25 11:45:00 to 12:00:00 CET"),
        ("1h30m", "2026-12-25 10:30:00 to 12:00:00 CET"),
        ("7d", "2026-12-18 12:00:00 CET to 2026-12-25 12:00:00 CET"),
        ("10:00..10:30", "2026-12-25 10:00:00 to 10:30:00 CET"),
        ("11:45..12:30", "2026-12-25 11:45:00 to 12:30:00 CET"),
        (
            "23:00..1:00",
            "2026-12-24 23:00:00 CET to 2026-12-25 01:00:00 CET",
        ),
        (
            "yesterday 10:00..10:30",
            "2026-12-24 10:00:00 to 10:30:00 CET",
        ),
        ("2h..1h", "2026-12-25 10:00:00 to 11:00:00 CET"),
        ("2026-12-25..now", "2026-12-25 00:00:00 to 12:00:00 CET"),
        (
            "@1798000000..now",
            "2026-12-23 05:26:40 CET to 2026-12-25 12:00:00 CET",
        ),
    ] {
        assert_eq!(shown(&noon(), text), expected, "{text}");
    }
}

#[test]
fn other_text_names_a_file() {
    for text in [
        "./10:00",
        "10",
        "25:00",
        "25:00:00",
        "15m.folded",
        "../a",
        "a..b",
        "pt5m",
        "nowhere",
        "-",
        "",
    ] {
        assert_eq!(RangeSpec::parse(text), None, "{text}");
    }
}

#[test]
fn a_repeated_hour_gives_its_latest_past_occurrence() {
    let between = clock("2026-10-25T02:15+01");
    assert_eq!(
        shown(&between, "2:30"),
        "2026-10-25 02:30:00 to 02:35:00 CEST"
    );
    let after = clock("2026-10-25T09:00+01");
    assert_eq!(shown(&after, "2:30"), "2026-10-25 02:30:00 to 02:35:00 CET");
    assert_eq!(
        shown(&after, "yesterday 9:00"),
        "2026-10-24 09:00:00 to 09:05:00 CEST"
    );
}

#[test]
fn a_skipped_hour_last_occurred_the_day_before() {
    let spring = clock("2026-03-29T09:00+02");
    assert_eq!(
        shown(&spring, "2:30"),
        "2026-03-28 02:30:00 to 02:35:00 CET"
    );
    assert_eq!(
        shown(&spring, "1:58"),
        "2026-03-29 01:58:00 CET to 2026-03-29 03:03:00 CEST"
    );
}

#[test]
fn the_first_of_a_pair_comes_first() {
    assert_eq!(
        shown_pair(&noon(), ["11:00", "13:00"], None),
        [
            "2026-12-24 11:00:00 to 11:05:00 CET",
            "2026-12-24 13:00:00 to 13:05:00 CET"
        ]
    );
    assert_eq!(
        shown_pair(&noon(), ["10:00", "10:00"], None),
        [
            "2026-12-24 10:00:00 to 10:05:00 CET",
            "2026-12-25 10:00:00 to 10:05:00 CET"
        ]
    );
}

#[test]
fn only_the_default_span_shrinks_to_avoid_overlap() {
    assert_eq!(
        shown_pair(&noon(), ["10:00", "10:00:20"], None),
        [
            "2026-12-25 10:00:00 to 10:00:20 CET",
            "2026-12-25 10:00:20 to 10:00:40 CET"
        ]
    );
    assert_eq!(
        shown_pair(&noon(), ["11:57", "1m"], None)[0],
        "2026-12-25 11:57:00 to 11:59:00 CET"
    );
    assert_eq!(
        shown_pair(&noon(), ["10:00", "10:00:20"], Some("1m"))[0],
        "2026-12-25 10:00:00 to 10:01:00 CET"
    );
}

#[test]
fn impossible_ranges_are_errors() {
    for (text, expected) in [
        ("today 13:00", "in the future"),
        ("1h..2h", "earlier time first"),
        ("10:00..10:00", "earlier time first"),
        ("7000000d", "outside the calendar"),
    ] {
        let error = noon().resolve(spec(text), None).unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn durations_are_shown_in_round_units() {
    for (millis, expected) in [
        (250, "250ms"),
        (269_600, "4m 30s"),
        (2_592_000_000, "30d"),
        (90_000_000, "1d 1h"),
    ] {
        assert_eq!(
            show_duration(std::time::Duration::from_millis(millis)),
            expected
        );
    }
}

#[test]
fn now_is_the_span_that_ends_now_and_overlaps_no_earlier_one() {
    assert_eq!(
        shown_pair(&noon(), ["11:56", "now"], None),
        [
            "2026-12-25 11:56:00 to 11:58:00 CET",
            "2026-12-25 11:58:00 to 12:00:00 CET"
        ]
    );
}

#[test]
fn the_ends_of_a_range_are_typed_as_for_journalctl() {
    for text in [
        "1 hour ago",
        "-1h",
        "60min ago",
        "11:00",
        "2026-12-25 11:00:00",
    ] {
        let moment = noon().resolve_moment(parse_moment(text).unwrap()).unwrap();
        assert_eq!(noon().show_briefly(moment.as_second()), "11:00", "{text}");
    }
}
