use super::*;

#[test]
fn vtune_is_folded_in_rounded_milliseconds_and_keeps_the_exact_time() {
    let loaded = load(&fixture("vtune/hotspots.csv"));
    assert_eq!(
        folded(&loaded),
        [
            "[Unknown]`Total;shop`main 10",
            "[Unknown]`Total;shop`main;shop`sum<int, long> 1251",
            "[Unknown]`Total;shop`main;shop`sum<int, long>;libc.so.6`memcpy 125",
        ]
    );
    assert_eq!(total(&loaded, "time"), 1_386_000_000.0);
}

#[test]
fn vtune_is_read_with_any_separator_and_order_of_columns() {
    for text in [
        "Function Stack\tCPU Time:Self\tModule\nmain\t0\tshop\n f<a, b>\t1.25\tshop",
        "sep=;\nFunction Stack;Module;CPU Time:Self\nmain;shop;0,0\n f<a, b>;shop;1,250\n;;",
        "Function Stack ,CPU Time:Self ,\nmain,0,\n \"f<a, b>\",1.25,",
        "Module,CPU Time:Self,Function Stack\nshop,,main\nshop,\"1,25\",\" f<a, b>\"",
        "\"Function Stack\",\"CPU Time: Self\"\n\"main\",\"0s\"\n\" f<a, b>\",\"1.250s\"",
        "war:Column filter is ON.\nSource Function Stack,CPU Time:Self\nmain,0\n \"f<a, b>\",1.25",
    ] {
        let loaded = load_with(text, |options| options.without_modules = true);
        assert_eq!(folded(&loaded), ["main;f<a, b> 1250"], "{text}");
    }
}

#[test]
fn vtune_memory_reports_have_their_own_columns() {
    let loaded = load(
        "Function Stack,Allocation Size:Self,Deallocation Size:Self,Allocations:Self,Module\n\
         main,,,0,shop\n grow,4096,1024,3,shop",
    );
    assert_eq!(folded(&loaded), ["shop`main;shop`grow 3"]);
    assert_eq!(total(&loaded, "bytes"), 4096.0);
}

#[test]
fn a_broken_table_is_refused_at_its_line() {
    let text = fixture("vtune/hotspots.csv");
    for (from, to, cause) in [
        ("0.0104", "soon", "line 3: expected a number, found `soon`"),
        ("   memcpy", "    memcpy", "line 5 skips a level"),
        ("memcpy", "copy<a,9,b>", "line 5: expected 4 columns"),
        (",0.125,libc.so.6", "", "line 5: expected 3 columns"),
        ("CPU Time:Self", "Spin", "line 1: expected a column of self"),
    ] {
        assert_says(&refusal(&text.replace(from, to)), cause);
    }
    let calls = fixture("vsprof/calls.csv").replace("5,000", "5,000.25");
    assert_says(&refusal(&calls), "line 4: expected a number");
}

#[test]
fn a_message_after_a_table_is_counted() {
    let loaded = load(&(fixture("vtune/hotspots.csv") + "vtune: done\n"));
    assert_eq!(folded(&loaded).len(), 3);
    assert_says(&warnings(&loaded), "1 malformed line, starting at line 7");
}

#[test]
fn visual_studio_calls_are_shared_out_and_times_are_kept() {
    let loaded = load(&fixture("vsprof/calls.csv"));
    assert_eq!(
        folded(&loaded),
        [
            "Shop.Main();Shop.Add(int32,bool) 3800",
            "Shop.Main();Shop.Add(int32,bool);Shop.Grow() 1200",
            "Shop.Main();Shop.Add(int32,bool);Shop.Hash() 9000",
            "Shop.Main();Shop.Save() 1",
        ]
    );
    assert_eq!(folded_by(&loaded, "percent")[0], "Shop.Main() 10");
    assert_eq!(total(&loaded, "percent"), 100.0);
}

#[test]
fn visual_studio_samples_are_the_exclusive_ones() {
    let loaded = load(&fixture("vsprof/samples.csv"));
    assert_eq!(
        folded_by(&loaded, "samples"),
        ["main 100", "main;sum<int, long> 2400"]
    );
}

fn without_zeros(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().filter(|it| !it.ends_with(" 0")).collect()
}

#[test]
fn ghc_has_time_ticks_and_bytes() {
    let loaded = load(&fixture("ghcprof/shop.prof"));
    let main = "MAIN.MAIN;Main.CAF:main1;Main.main";
    for (metric, own, callee) in [
        ("time", 333, 667),
        ("ticks", 100, 200),
        ("bytes", 1000, 8000),
    ] {
        assert_eq!(
            without_zeros(folded_by(&loaded, metric)),
            [
                format!("{main} {own}"),
                format!("{main};Cart.größe {callee}")
            ]
        );
    }
    assert_eq!(folded(&loaded), folded_by(&loaded, "time"));
    assert_eq!(loaded.profile.rows().len(), 4);
    assert_says(
        &viewed(&loaded, |view| view.lines = true).concat(),
        "Main.main (my app/Main.hs:6);Cart.größe (Cart.hs:8) 667",
    );
}

#[test]
fn ghc_reports_may_lack_sources_and_ticks() {
    let loaded = load(
        "COST CENTRE MODULE  no.     entries  %time %alloc   %time %alloc\n\n\
         MAIN        MAIN     45           0    0.0    0.1   100.0  100.0\n \
         my label   Main     90           1  100.0   99.9   100.0   99.9\n",
    );
    assert_eq!(
        without_zeros(folded(&loaded)),
        ["MAIN.MAIN;Main.my label 1000"]
    );
    assert_eq!(loaded.profile.metric_index("ticks"), None);
}

#[test]
fn ghc_json_is_refused_with_the_flag_to_use() {
    assert_says(
        &refusal(r#"{"program": "shop", "cost_centres": [], "profile": {}}"#),
        "+RTS -P",
    );
}
