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
        table.ends_with("Largest significant growth: parse (+20.00%)\n"),
        "{table}"
    );
    assert!(
        scratch
            .read("d.svg")
            .contains("parse (10.00% → 30.00%, +20.00%)")
    );
    assert_eq!(
        scratch.stdout("flamectl diff a b -o -"),
        scratch.read("d.svg")
    );
    scratch.refuses("flamectl diff a b -o d.folded", 2, "end it in .svg");
}

#[test]
fn the_last_line_names_a_caller_whose_growth_no_self_weight_shows() {
    let scratch = Scratch::new();
    for (name, each) in [("thin", 2), ("thick", 9)] {
        let callees = (0..40).map(|callee| format!("main;validate;callee{callee} {each}\n"));
        scratch.write(
            name,
            &format!("main;load 300\n{}", String::from_iter(callees)),
        );
    }

    let table = scratch.stdout("flamectl diff thin thick");

    let verdict =
        "Largest significant growth with its callees: validate (+33.49%), called from main";
    assert_eq!(table.lines().last(), Some(verdict));
}
