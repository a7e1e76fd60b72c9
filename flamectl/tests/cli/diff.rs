use serde_json::json;

use crate::Scratch;

#[test]
fn json_ranks_the_changes() {
    let report = Scratch::new().json("flamectl diff a b --json");
    let first = &report["changes"][0];
    assert_eq!(
        ["function", "before", "after", "significant", "path"].map(|key| first[key].clone()),
        [
            json!("parse"),
            json!(0.1),
            json!(0.3),
            json!(true),
            json!(["main"])
        ]
    );
    assert!((first["delta"].as_f64().unwrap() - 0.2).abs() < 1e-9);
    assert_eq!(report["unit"], "share");
}

#[test]
fn fail_over_gates_on_significant_growth() {
    let scratch = Scratch::new();
    scratch.write("few", "main;parse 3\nmain;render 7\n");
    for (arguments, code) in [
        ("a b --fail-over 19%", 3),
        ("a b --fail-over 20%", 0),
        ("a a --fail-over 0%", 0),
        ("a few --fail-over 5%", 0),
        ("a b", 0),
    ] {
        assert_eq!(
            scratch.run(&format!("flamectl diff {arguments}")).code,
            Some(code),
            "{arguments}"
        );
    }
    let uncounted = scratch.run("flamectl diff a few --fail-over 5% --unit ms");
    assert_eq!(uncounted.code, Some(3));
    assert!(uncounted.stderr.contains("growth alone"), "{uncounted:?}");
}

#[test]
fn the_picture_comes_beside_the_table() {
    let scratch = Scratch::new();
    let table = scratch.stdout("flamectl diff a b -o d.svg");
    assert!(
        table.starts_with(
            "parse grew from 10.00% to 30.00% of all, unless it is render that got faster\n"
        ),
        "{table}"
    );
    assert!(
        scratch
            .read("d.svg")
            .contains("parse (10.00% → 30.00%, +20.00%)")
    );
    assert!(
        scratch
            .read("d.svg")
            .contains(">parse grew from 10.00% to 30.00% of all,")
    );
    assert_eq!(
        scratch.stdout("flamectl diff a b -o -"),
        scratch.read("d.svg")
    );
    scratch.refuses("flamectl diff a b -o d.folded", 2, "end it in .svg");
}

#[test]
fn the_first_line_and_the_gate_name_a_caller_whose_growth_no_self_weight_shows() {
    let scratch = Scratch::new();
    for (name, each) in [("thin", 2), ("thick", 9)] {
        let callees = (0..40).map(|callee| format!("main;validate;callee{callee} {each}\n"));
        scratch.write(
            name,
            &format!("main;load 300\n{}", String::from_iter(callees)),
        );
    }

    let table = scratch.stdout("flamectl diff thin thick");

    assert_eq!(
        table.lines().next(),
        Some("validate grew from 21.05% to 54.55% of all, unless it is load that got faster")
    );
    let gate = scratch.run("flamectl diff thin thick --fail-over 5%");
    assert_eq!(gate.code, Some(3));
    assert!(
        gate.stderr.contains("regression: validate grew"),
        "{gate:?}"
    );
}

#[test]
fn moved_cost_is_called_so_in_the_text_the_json_the_picture_and_the_gate() {
    let scratch = Scratch::new();
    scratch.write("inlined", "main 101\nmain;render 900\n");

    let text = scratch.stdout("flamectl diff a inlined --fail-over 1% -o d.svg");

    assert!(
        text.starts_with("cost only moved between functions\nNothing grew"),
        "{text}"
    );
    assert!(text.contains("10.09%  moved        main"), "{text}");
    assert!(
        scratch
            .read("d.svg")
            .contains("parse (10.00% → 0.00%, -10.00%, moved)")
    );
    let report = scratch.json("flamectl diff a inlined --json");
    assert_eq!(report["verdicts"][0]["kind"], "moved");
    let first = &report["changes"][0];
    assert_eq!([&first["moved"], &first["significant"]], [true, false]);
}

#[test]
fn a_function_without_a_name_comes_with_its_named_caller_and_a_remedy() {
    let scratch = Scratch::new();
    for (name, scans) in [("indexed", 101), ("scanning", 2003)] {
        let scan = format!("postgres;ExecScan;[postgres+0x2f70b0] {scans}");
        scratch.write(
            name,
            &format!("postgres;parse 900\npostgres;ExecScan 50\n{scan}\n"),
        );
    }

    let text = scratch.stdout("flamectl diff indexed scanning");

    assert!(
        text.starts_with("postgres   [postgres+0x2f70b0], below ExecScan, grew"),
        "{text}"
    );
    assert!(
        text.contains("install the debug symbols of postgres"),
        "{text}"
    );
}
