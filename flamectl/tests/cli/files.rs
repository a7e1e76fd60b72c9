use serde_json::json;

use crate::Scratch;

#[test]
fn sources_add_up() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.stdout("gzip < b | flamectl collapse a -"),
        "main;parse 400\nmain;render 1600\n"
    );
    assert_eq!(
        scratch.stdout("flamectl collapse --focus parse --hide main < a"),
        "parse 100\n"
    );
}

#[test]
fn a_file_named_like_a_time_needs_a_path() {
    let scratch = Scratch::new();
    scratch.write("10:00", "f 1\n");
    assert_eq!(scratch.stdout("flamectl collapse ./10:00"), "f 1\n");
    scratch.refuses("flamectl collapse 10:00", 1, "no daemon");
}

#[test]
fn top_lists_self_and_total_weight() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.stdout("flamectl top a --unit us --limit 2"),
        "  SELF%    SELF   TOTAL%   TOTAL  FUNCTION
 90.00%  900 µs   90.00%  900 µs  render
 10.00%  100 µs   10.00%  100 µs  parse
… and 1 more; see them with --limit

Total: 1 ms
"
    );
    assert_eq!(
        scratch.json("flamectl top a --json")["functions"][2],
        json!({ "function": "main", "self": 0.0, "total": 1000.0 })
    );
}

#[test]
fn a_malformed_line_is_a_warning() {
    let outcome = Scratch::new().run("echo oops >> a; flamectl collapse a");
    assert_eq!(outcome.stdout, "main;parse 100\nmain;render 900\n");
    assert!(
        outcome
            .stderr
            .starts_with("warning: a: skipped 1 malformed line, starting at line 3")
    );
}

#[test]
fn bad_input_is_one_line() {
    let scratch = Scratch::new();
    for (script, code, words) in [
        ("flamectl top 25:00", 1, "neither a file nor a time range"),
        ("flamectl top .", 1, "is a directory"),
        ("flamectl flamegraph < /dev/null", 1, "no stacks"),
        (
            "echo '<html>' | flamectl top -",
            1,
            "no known format (line 1",
        ),
        ("flamectl top a --focus nothing", 1, "no stack passes"),
        ("flamectl top a --comm main", 1, "has no labels"),
        ("flamectl top a --metric bytes", 2, "use --metric weight"),
        ("flamectl diff - -", 2, "only one side"),
    ] {
        scratch.refuses(script, code, words);
    }
    for flags in [
        "--focus '('",
        "--span 0s",
        "--label x",
        "--pid ''",
        "--width 1",
        "--minwidth nan",
    ] {
        assert_eq!(
            scratch.run(&format!("flamectl flamegraph a {flags}")).code,
            Some(2),
            "{flags}"
        );
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let scratch = Scratch::new();
    scratch.write("b", "\u{1b}[2J;\u{9b}\u{1b}x 5000\nbad\u{1b}line\n");
    for command in [
        "collapse b",
        "top b",
        "top b --json",
        "diff a b --fail-over 1",
        "top \u{1b}",
    ] {
        let outcome = scratch.run(&format!("flamectl {command} 2>&1"));
        assert!(outcome.stdout.contains(r"\u{1b}"), "{outcome:?}");
        assert!(
            !outcome.stdout.contains(['\u{1b}', '\u{9b}']),
            "{outcome:?}"
        );
    }
}

#[test]
fn completions_load_in_bash() {
    let script = "flamectl completions bash > script; bash -c '. ./script; complete -p flamectl'";
    assert!(Scratch::new().stdout(script).contains("_flamectl"));
}

#[test]
fn an_instruments_bundle_is_refused_with_the_command_that_converts_it() {
    Scratch::new().refuses(
        "mkdir run.trace; flamectl top run.trace",
        1,
        "xctrace export --input run.trace",
    );
}

#[test]
fn one_sample_of_folded_periods_is_no_regression() {
    let scratch = Scratch::new();
    scratch.write("a", "main;price 20020020\nmain;tax 9009009\n");
    scratch.write("b", "main;price 19019019\nmain;tax 10010010\n");
    let report = scratch.json("flamectl diff a b --json --fail-over 1%");
    assert_eq!(report["changes"][0]["significant"], false);
}

#[test]
fn saved_history_that_was_thinned_is_compared_with_its_added_variance() {
    let scratch = Scratch::new();
    for (exact, is_significant) in [("self", true), ("nothing", false)] {
        let report = scratch.json(&format!(
            "for side in a b; do
                 echo '# thinned by flamed: grain=100 exact={exact} 0' | cat - $side > $side.thin
             done
             flamectl diff a.thin b.thin --json"
        ));
        assert_eq!(report["changes"][0]["significant"], is_significant);
    }
    assert_eq!(
        scratch.stdout("flamectl collapse a.thin"),
        scratch.read("a")
    );
    scratch.stdout("flamectl collapse a.thin > again");
    assert!(scratch.read("again").starts_with("# thinned"));
}
