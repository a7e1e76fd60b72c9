use std::time::Duration;

use super::*;

const MAIN: &str = "Thread_7001   DispatchQueue_1: com.apple.main-thread";

#[test]
fn sample_gives_each_function_what_its_callees_leave() {
    let loaded = load(&fixture("sample/shop.txt"));
    let main = format!("{MAIN};dyld`start;shop`main");
    assert_eq!(
        folded(&loaded),
        [
            format!("{main};libsystem_kernel`pread 30"),
            format!("{main};shop`Cart::total 20"),
            format!("{main};shop`Cart::total;Foundation`-[NSObject(Coding) valueForKey:] 35"),
            format!("{main};shop`Cart::total;Shop Helper (GPU)`??? 5"),
            "Thread_7002: worker;shop`shop::work;??? 4".into(),
        ]
    );
    assert_eq!(total(&loaded, "time"), 94.0 * 2e6);
    assert_says(&warnings(&loaded), "106 samples of waiting threads");
}

#[test]
fn sample_can_leave_modules_out_and_knows_lines() {
    let loaded = load_with(&fixture("sample/shop.txt"), |it| it.without_modules = true);
    assert_eq!(
        viewed(&loaded, |view| view.lines = true)[0],
        format!("{MAIN};start;main (main.cpp:12);Cart::total (cart.cpp:31) 20")
    );
}

#[test]
fn a_broken_call_graph_is_refused_at_its_line() {
    let text = fixture("sample/shop.txt");
    for (from, to, cause) in [
        ("+   100 main", "+     100 main", "line 9 skips a level"),
        ("+   100 main", "+    100 main", "line 9: expected two"),
        ("+   100 main", "+   main", "line 9: expected a number"),
        ("    +   100 main", "main", "line 9: expected an indented"),
    ] {
        assert_says(&refusal(&text.replace(from, to)), cause);
    }
    let (cut, _) = text.split_once("    100 Thread_7002").unwrap();
    assert_says(&refusal(cut), "ends in the middle");
}

#[test]
fn xctrace_resolves_references_in_every_kind_of_backtrace() {
    let loaded = load(&fixture("xctrace/frames.xml"));
    assert_eq!(
        viewed(&loaded, |view| view.lines = true),
        [
            "run(int, char**) 2",
            "run(int, char**);0x3000 1",
            "run(int, char**);shop::sum::<[u8: 4]> (/src/a&b.rs:7) 3",
        ]
    );
    assert_eq!(total(&loaded, "time"), 5.5e6);
    assert_says(&warnings(&loaded), "1 sample without a backtrace");
}

#[test]
fn xctrace_keeps_the_times_of_samples() {
    let loaded = load_with(&fixture("xctrace/frames.xml"), |it| it.keep_order = true);
    let times: Vec<_> = loaded.profile.steps().map(|step| step.at).collect();
    let wanted = [2, 3, 5, 6, 7, 8].map(|at| Some(Duration::from_millis(at)));
    assert_eq!(times, wanted);
}

#[test]
fn an_old_xctrace_export_has_addresses_under_a_named_leaf() {
    let loaded = load(&fixture("xctrace/addresses.xml"));
    assert_eq!(
        folded_by(&loaded, "cycles"),
        ["0x3000;0x2000;hash 900", "0x3000;0x2000;parse 900"]
    );
    assert_says(&warnings(&loaded), "addresses in place of names");
}

#[test]
fn broken_xml_is_refused() {
    let text = fixture("xctrace/frames.xml");
    let dangling = text.replace("<backtrace ref=\"3\"", "<backtrace ref=\"99\"");
    assert_says(&refusal(&dangling), "ref=\"99\"> refers to nothing");
    assert_says(&refusal(text.split("</node>").next().unwrap()), "cut short");
    assert_says(&refusal("<trace-toc><run/></trace-toc>"), "--xpath");
}

#[test]
fn instruments_times_are_folded_in_milliseconds() {
    let loaded = load(&fixture("instruments/time.txt"));
    assert_eq!(
        folded(&loaded),
        [
            "main;Cart::total(int) 90000",
            "main;save 1200",
            "main;save;write 0.25"
        ]
    );
    assert_eq!(total(&loaded, "time"), 91_200_250_000.0);
    let with_commas = fixture("instruments/time.txt").replace('.', ",");
    assert_eq!(folded(&load(&with_commas)), folded(&loaded));
}

#[test]
fn instruments_of_other_versions_and_units_are_read() {
    for (text, metric, weight) in [
        (
            "Running Time\tSelf (ms)\t\tSymbol Name\n9.0ms  100.0%\t0\t \ta\n9.0ms  100.0%\t9\t \t b",
            "time",
            9e6,
        ),
        (
            "Running Time,Self,,Symbol Name\n9.0ms  100.0%,0, ,a\n9.0ms  100.0%,9, , b",
            "time",
            9e6,
        ),
        (
            "Weight\tSelf Weight\t\tSymbol Name\n1.50 Gc  100.0%\t-\t \ta\n1.50 Gc  100.0%\t1.50 Gc\t \t b",
            "cycles",
            1.5e9,
        ),
    ] {
        assert_eq!(folded_by(&load(text), metric), [format!("a;b {weight}")]);
    }
}

#[test]
fn instruments_allocations_are_what_callees_leave_without_the_rounding() {
    let loaded = load(&fixture("instruments/allocations.txt"));
    assert_eq!(
        folded(&loaded),
        [
            "main;load 1572864",
            "main;load;malloc 524288",
            "main;malloc 1048576"
        ]
    );
    assert_eq!(total(&loaded, "allocations"), 12.0);
}
