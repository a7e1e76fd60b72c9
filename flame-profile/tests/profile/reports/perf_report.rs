use super::*;

const TITLE: &str = "\
# Samples: 2K of event 'cycles:u'
# Event count (approx.): 1000000
#
# Overhead  Command   Shared Object  Symbol
# ........  ........  .............  ......
";

#[test]
fn saved_layouts_of_one_recording_read_alike() {
    let counted = load(&fixture("perf-report/folded.txt"));
    let fractal = load(&fixture("perf-report/fractal.txt"));
    assert_eq!(folded_by(&fractal, "samples"), folded(&counted));
    let default = load(&fixture("perf-report/children.txt"));
    assert_eq!(default.profile.metric_index("samples"), None);
    assert_eq!(folded(&default).len(), folded(&counted).len());
}

#[test]
fn paths_that_the_threshold_hid_keep_their_weight() {
    let loaded = load(&format!(
        "{TITLE}\
         \x20   90.00%  my shop   shop           [.] hash(int, long)
            |
            ---main
               |
               |--60.00%--parse
               |          hash(int, long)
               |
                --29.00%--render

    10.00%  my shop   [kernel]       [k] clear_page
"
    ));
    assert_eq!(
        folded_by(&loaded, "cycles"),
        [
            "my_shop;clear_page 100000",
            "my_shop;main;[shortened];hash 10000",
            "my_shop;main;parse;hash 600000",
            "my_shop;main;render;[shortened];hash 290000",
        ]
    );
    assert_says(&warnings(&loaded), "40.0% of the weight lacks");
}

#[test]
fn a_null_address_is_a_frame_and_no_count() {
    let entry = "   100.00%  shop      shop           [.] hash";
    for chain in [
        "            |\n            ---hash\n               0",
        "           100.00%\n                hash\n                0",
        "           100.00%\n                0\n                hash",
    ] {
        let loaded = load(&format!("{TITLE}{entry}\n{chain}\n"));
        assert_eq!(folded(&loaded), ["shop;0;hash 1000000"], "{chain}");
    }
}

#[test]
fn only_one_event_is_kept() {
    let entry = "   100.00%  shop      shop           [.] ";
    let misses = TITLE.replace("cycles:u", "cache-misses:u");
    let text = format!("{TITLE}{entry}hash\n{misses}{entry}copy\n");
    let first = load(&text);
    assert_eq!(folded(&first), ["shop;hash 1000000"]);
    assert_says(&warnings(&first), "samples of cache-misses:u");
    let second = load_with(&text, |it| it.event = Some("cache-misses".into()));
    assert_eq!(folded_by(&second, "cache-misses"), ["shop;copy 1000000"]);
}

#[test]
fn the_kinds_of_core_of_a_hybrid_cpu_add_up() {
    let report = |event, symbol| {
        TITLE.replace("cycles:u", event)
            + "   100.00%  shop      shop           [.] "
            + symbol
            + "\n"
    };
    let events = [
        ("faults", "grow"),
        ("cpu_atom/cycles/P", "hash"),
        ("cpu_core/cycles/P", "copy"),
    ];
    let loaded = load(&events.map(|(event, symbol)| report(event, symbol)).concat());
    assert_eq!(
        folded_by(&loaded, "cycles"),
        ["shop;copy 1000000", "shop;hash 1000000"]
    );
}

#[test]
fn a_group_of_events_gives_its_first() {
    let text = format!("{TITLE}    75,00%  10,00%  shop      shop           [.] hash\n");
    assert_eq!(folded(&load(&text)), ["shop;hash 750000"]);
}

#[test]
fn a_hierarchy_is_refused() {
    let text = "#  Overhead  Command / Shared Object / Symbol\n   100.00%  shop\n";
    assert_says(&refusal(text), "without --hierarchy");
}

#[cfg(target_os = "linux")]
mod live {
    use std::collections::BTreeMap;
    use std::process::Command;

    use super::*;

    fn run(folder: &Path, command: &str) -> String {
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", command]).current_dir(folder).output();
        let output = output.unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{command}: {errors}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Each stack from `main` on, with its share of them all.
    fn shares(stacks: impl Iterator<Item = (String, f64)>) -> BTreeMap<String, f64> {
        let mut shares = BTreeMap::new();
        for (stack, weight) in stacks {
            let from_main = stack.find(";main").map_or("", |at| &stack[at..]);
            *shares.entry(from_main.to_owned()).or_default() += weight;
        }
        let total: f64 = shares.values().sum();
        shares.values_mut().for_each(|weight| *weight /= total);
        shares
    }

    #[test]
    fn every_layout_agrees_with_perf_script() {
        let name = format!("perf-report-{}", std::process::id());
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("shop.c"), include_str!("shop.c")).unwrap();
        run(&folder, "cc -O0 -fno-omit-frame-pointer shop.c -o shop");
        run(
            &folder,
            "perf record -o perf.data -N -g -e cpu-clock:u -F 999 ./shop",
        );

        let script = run(&folder, "perf script -i perf.data -F comm,ip,sym");
        let truth = shares(script.split_terminator("\n\n").map(|sample| {
            let names = (sample.lines().skip(1)).filter_map(|it| it.split_whitespace().nth(1));
            let stack = names.fold(String::new(), |callees, it| format!(";{it}{callees}"));
            (stack, 1.0)
        }));
        assert!(truth.contains_key(";main;render;walk;walk;walk;hash"));

        let mut layouts = vec![
            "-q".to_owned(),
            "--no-children -n -t , -g graph,0".into(),
            "--no-children -s sym,comm -g graph,0".into(),
            "--no-children -s comm -g graph,0,caller".into(),
        ];
        let mut values = ["percent", "percent -n", "count", "period -n", "count -n"]
            .into_iter()
            .cycle();
        for children in ["--children", "--no-children"] {
            for tree in ["graph", "fractal", "flat", "folded"] {
                for order in ["caller", "callee"] {
                    let value = match (tree, order) {
                        // Its percentages do not tell how recursive calls share their weight.
                        ("fractal", "caller") => "count",
                        _ => values.next().unwrap(),
                    };
                    layouts.push(format!("{children} -g {tree},0,{order},{value}"));
                }
            }
        }
        for layout in layouts {
            let report = run(
                &folder,
                &format!("perf report -i perf.data --stdio {layout}"),
            );
            let found = shares(folded(&load(&report)).iter().map(|line| {
                let (stack, weight) = line.rsplit_once(' ').unwrap();
                (stack.into(), weight.parse().unwrap())
            }));
            for (stack, share) in &truth {
                let found = found.get(stack).unwrap_or(&0.0);
                let is_close = (found - share).abs() < 0.01;
                assert!(is_close, "{layout}: {stack} has {found}, not {share}");
            }
        }
        fs::remove_dir_all(folder).unwrap();
    }
}
