//! JavaScript frames from a Node that was started with no flag for our sake.

use std::collections::HashSet;

use flame_testkit::tool;
use serde_json::Value;

use crate::lab::{Lab, source, wait_until};
use crate::recording::Recording;

const SYSTEM: &str = "/usr/bin/node";

/// Node's own modules have no extension, unlike the files of native frames.
fn is_function(frame: &str) -> bool {
    let place = frame.strip_suffix(')').and_then(|it| it.rsplit_once(" ("));
    place.is_some_and(|(_, it)| it.contains(".js") || !it.contains('.'))
}

fn is_unnamed(frame: &str) -> bool {
    frame == "[javascript]" || frame.ends_with("_[j]")
}

/// The name and the place of each frame that is in a file whose name starts with `file`.
fn calls<'a>(stack: &'a str, file: &str) -> Vec<(&'a str, &'a str)> {
    let frames = stack.split(';');
    let calls = frames.filter_map(|it| it.strip_suffix(')')?.rsplit_once(" ("));
    Vec::from_iter(calls.filter(|(_, place)| place.starts_with(file)))
}

fn chain(stack: &str, file: &str) -> String {
    Vec::from_iter(calls(stack, file).into_iter().map(|(name, _)| name)).join(">")
}

fn is_start_of(whole: &str, chain: &str) -> bool {
    chain.is_empty() || format!("{whole}>").starts_with(&format!("{chain}>"))
}

/// Records a program once it has written those files.
fn record(lab: &Lab, command: &[&str], ready: &[&str], flags: &[&str]) -> Recording {
    let running = lab.start(command);
    for file in ready {
        wait_until("it is ready", || lab.path(file).exists());
        std::fs::remove_file(lab.path(file)).unwrap();
    }
    lab.record(&[&["--pid", &running.pid()], flags].concat())
}

/// Leaves out V8's helper threads.
fn of_application(mut recording: Recording) -> Recording {
    let roots = [
        ";node::Start;",
        ";node::worker::Worker::Run;",
        ";[truncated];",
    ];
    (recording.stacks).retain(|(it, _)| roots.iter().any(|root| it.contains(root)));
    recording
}

#[track_caller]
fn assert_whole_and_named(recording: &Recording) {
    recording.assert_whole(99.0);
    let (mut named, mut unnamed) = (0, 0);
    for (stack, samples) in &recording.stacks {
        let frames = stack.split(';');
        named += frames.clone().filter(|it| is_function(it)).count() as u64 * samples;
        unnamed += frames.filter(|it| is_unnamed(it)).count() as u64 * samples;
    }
    let with_unnamed = recording.count(|it| it.split(';').any(is_unnamed));
    println!("{unnamed} frames are unnamed, in {with_unnamed} samples, and {named} named");
    assert!(named >= 100 && unnamed <= named / 100);
}

/// The flags that keep functions at each tier.
fn tiers(lab: &Lab, node: &str) -> Vec<&'static [&'static str]> {
    let major = lab.run(&[node, "-p", "parseInt(process.versions.node)"]);
    let mut tiers: Vec<&[&str]> = vec![&[]];
    match major.trim().parse().unwrap() {
        ..21 => tiers.extend([&["--no-opt", "--no-sparkplug"][..], &["--no-opt"]]),
        21.. => tiers.extend([
            &["--max-opt=0"][..],
            &["--max-opt=1"],
            &["--maglev", "--max-opt=2"],
        ]),
    }
    tiers
}

const MAIN_CHAIN: &str = "main>shop.checkout>get total>(anonymous)>price>discount>spin";
const WORKER_CHAIN: &str = "main>補充>größe>spin";

fn record_chains(lab: &Lab, node: &[&str], flags: &[&str]) -> Recording {
    let script = source("node/chains.js");
    let (command, flags) = ([node, &[&script]].concat(), [flags, &["-d=1s"]].concat());
    record(lab, &command, &["ready", "ready2"], &flags)
}

#[track_caller]
fn assert_chains(recording: &Recording) {
    let of = |stack: &str| chain(stack, "chains.js");
    assert_whole_and_named(recording);
    recording.assert_share(99.0, "right chain", |it| {
        let is_start = |whole| is_start_of(whole, &of(it));
        is_start(MAIN_CHAIN) || is_start(WORKER_CHAIN) || it.split(';').any(is_unnamed)
    });
    recording.assert_share(10.0, "main thread", |it| {
        of(it).starts_with("main>shop.checkout>get total>(anonymous)")
            && it.contains(";node::Start;")
    });
    recording.assert_share(99.0, "without the interpreter", |it| {
        !it.contains("Handler;") && !it.contains("InterpreterEntry")
    });
}

fn check_tiers(lab: &Lab, node: &str) {
    let text = std::fs::read_to_string(source("node/chains.js")).unwrap();
    let line = |place: &str| {
        let number: usize = place.rsplit_once(':')?.1.parse().ok()?;
        text.lines().nth(number - 1)
    };
    for tier in tiers(lab, node) {
        println!("with {tier:?}");
        let recording = record_chains(lab, &[&[node], tier].concat(), &["--lines"]);

        assert_chains(&recording);
        recording.assert_share(97.0, "each call on its line", |stack| {
            calls(stack, "chains.js").windows(2).all(|pair| {
                let callee = pair[1].0.replace("get ", ".");
                let callee = callee.replace("(anonymous)", "forEach");
                line(pair[0].1).is_some_and(|it| it.contains(&callee))
            })
        });
        // Until Node 26, Maglev has no record of what it runs between two calls.
        if !tier.contains(&"--maglev") {
            for whole in [MAIN_CHAIN, WORKER_CHAIN] {
                recording.assert_share(10.0, whole, |it| chain(it, "chains.js") == whole);
            }
            recording.assert_share(70.0, "in the loop", |stack| {
                let innermost = calls(stack, "chains.js").pop();
                innermost.is_some_and(|it| line(it.1).is_some_and(|it| it.ends_with("// hot")))
            });
        }
    }
}

fn check_perf_events(lab: &Lab, node: &str) {
    assert_chains(&record_chains(lab, &[node], &["--sampler=perf"]));
}

fn check_mixed(lab: &Lab, node: &str) {
    lab.build_with("cc", "node/addon.c", "addon.node", &["-shared", "-fPIC"]);

    let command = [node, &source("node/mixed.js")];
    let recording = of_application(record(lab, &command, &["ready"], &["-d=2s"]));

    assert_whole_and_named(&recording);
    let order = |stack: &str| {
        let frames = stack.split(';').filter_map(|it| match it {
            "addon_relay" | "addon_work" | "(wasm)" | "(regexp)" => Some(it),
            _ => it.strip_suffix(" (mixed.js)"),
        });
        let mut frames = Vec::from_iter(frames);
        frames.dedup();
        frames.join(">")
    };
    let chains = [
        "main>viaAddon>addon_relay>addon_work",
        "main>viaAddon>addon_relay>fromAddon>spin",
        "main>viaWasm>(wasm)",
        "main>viaWasm>(wasm)>fromWasm>spin",
        "main>viaRegExp>(regexp)",
        "main>viaSort>fromSort>spin",
        "viaPromise>spin",
    ];
    for whole in chains {
        // Maglev may have inlined the last.
        let known = whole.trim_end_matches(">spin");
        recording.assert_share(0.5, known, |it| {
            order(it).trim_end_matches(">spin") == known
        });
    }
    recording.assert_share(99.0, "right chain", |stack| {
        let found = order(stack);
        found == "main>viaPromise" || chains.iter().any(|it| is_start_of(it, &found))
    });
}

fn check_churn(lab: &Lab, node: &str) {
    let command = [node, "--expose-gc", &source("node/churn.js")];

    let recording = of_application(record(lab, &command, &["ready"], &["-d=4s"]));

    assert_whole_and_named(&recording);
    let mut generations = HashSet::new();
    for (stack, _) in &recording.stacks {
        let calls = calls(stack, "made");
        let Some(&(_, file)) = calls.first().filter(|it| it.0 != "(anonymous)") else {
            continue;
        };
        let number = file.trim_matches(|it: char| !it.is_ascii_digit());
        let is_its_own = |(name, place): &(&str, &str)| name.ends_with(number) && *place == file;
        assert!(calls.iter().all(is_its_own), "{stack}");
        if !stack.contains(";[javascript];") && !stack.contains(";[truncated];") {
            let whole = ["outer", "middle", "closure", "leaf"].map(|it| format!("{it}{number}"));
            assert!(
                is_start_of(&whole.join(">"), &chain(stack, "made")),
                "{stack}"
            );
        }
        generations.insert(number);
    }
    assert!(generations.len() >= 3, "{generations:?}");
}

fn check_module(lab: &Lab, node: &str) {
    let script = "await null;\r\nconst start = process.cpuUsage();\r\n[1].map(() => {\r\n\
        while (process.cpuUsage(start).user < 1e6) for (let n = 0; n < 1e6; n++);\r\n});\r\n\
        console.log('its own output');";
    std::fs::write(lab.path("my app.mjs"), script).unwrap();

    let recording = lab.record(&["--no-inline", "--", node, "my app.mjs"]);

    assert_eq!(recording.stdout, "its own output\n");
    recording.assert_share(50.0, "named by file and line", |it| {
        it.contains(";(anonymous) (my app.mjs:1);") && it.contains(";(anonymous) (my app.mjs:3);")
    });
}

/// Each caller and callee in a `.cpuprofile`, by our names.
fn calls_of_oracle(profile: &Value, file: &str) -> HashSet<(String, String)> {
    let nodes = profile["nodes"].as_array().unwrap();
    let name = |node: &Value| {
        let frame = &node["callFrame"];
        let line = frame["lineNumber"].as_i64().unwrap() + 1;
        (frame["url"].as_str().unwrap().ends_with(file)).then(|| {
            match frame["functionName"].as_str().unwrap() {
                "" => format!("(anonymous) ({file}:{line})"),
                name => format!("{name} ({file})"),
            }
        })
    };
    let by_id =
        std::collections::HashMap::<_, _>::from_iter(nodes.iter().map(|it| (&it["id"], it)));
    let (mut found, mut left) = (HashSet::new(), vec![(None::<String>, &nodes[0])]);
    while let Some((caller, node)) = left.pop() {
        let own = name(node);
        found.extend(caller.clone().zip(own.clone()));
        let children = node["children"].as_array().into_iter().flatten();
        left.extend(children.map(|it| (own.clone().or(caller.clone()), by_id[it])));
    }
    found
}

fn check_typescript(lab: &Lab, node: &str) {
    const FILE: &str = "_tsc.js";
    lab.run(&[
        "npm",
        "install",
        "--ignore-scripts",
        "--prefix=.",
        "typescript@5.9.3",
    ]);
    let compiler = format!("node_modules/typescript/lib/{FILE}");
    let subject = "node_modules/typescript/lib/typescript.d.ts";
    let work = [&compiler, "--noEmit", "--lib", "esnext,dom", subject];
    // In the interpreter it takes many more samples, and none of its calls is inlined.
    let profiled = [
        "--jitless",
        "--cpu-prof",
        "--cpu-prof-interval=50",
        "--cpu-prof-name=oracle",
    ];
    lab.run(&[&[node], &profiled[..], &work].concat());
    let oracle = serde_json::from_slice(&std::fs::read(lab.path("oracle")).unwrap()).unwrap();
    let oracle = calls_of_oracle(&oracle, FILE);

    let recording = of_application(lab.record(&[&["--no-inline", "--", node], &work[..]].concat()));

    assert_whole_and_named(&recording);
    let (mut pairs, mut known) = (0, 0);
    for (stack, samples) in &recording.stacks {
        let own = |it: &&str| it.contains(FILE) || is_unnamed(it);
        let calls = Vec::from_iter(stack.split(';').filter(own));
        for pair in calls
            .windows(2)
            .filter(|it| it.iter().all(|it| it.contains(FILE)))
        {
            pairs += samples;
            match oracle.contains(&(pair[0].into(), pair[1].into())) {
                true => known += samples,
                false => println!("not in the oracle: {pair:?}"),
            }
        }
    }
    println!("{known} of {pairs} calls are in the oracle");
    assert!(pairs > 10_000 && pairs - known <= pairs / 500);
}

macro_rules! checks {
    ($($test:ident $check:ident)*) => {
        $(#[test]
        fn $test() {
            let Some(lab) = Lab::open(&[SYSTEM]) else { return };
            $check(&lab, SYSTEM);
        })*

        fn check_version(major: u32) {
            let node = tool(&format!("node{major}/bin/node"));
            let Some(lab) = Lab::open(&[&node, "npm"]) else { return };
            $($check(&lab, &node);)*
            check_typescript(&lab, &node);
        }
    };
}

checks! {
    each_tier_has_the_same_chains_and_lines_on_each_thread check_tiers
    the_perf_event_sampler_has_them_too check_perf_events
    add_ons_webassembly_and_regular_expressions_are_in_their_place check_mixed
    no_call_is_invented_while_code_is_made_deoptimized_and_collected check_churn
    a_module_is_named_by_its_path_and_its_output_is_its_own check_module
}

macro_rules! versions {
    ($($test:ident $major:literal)*) => {$(
        #[test]
        #[ignore = "needs the runtimes of `cargo xtask test --full`"]
        fn $test() {
            check_version($major);
        }
    )*};
}

versions! {
    node_18 18
    node_22 22
    node_24 24
    node_25 25
    node_26 26
}

#[test]
#[ignore = "installs the compiler with npm"]
fn the_typescript_compiler_has_the_calls_that_nodes_own_profiler_finds() {
    let Some(lab) = Lab::open(&[SYSTEM, "npm"]) else {
        return;
    };
    check_typescript(&lab, SYSTEM);
}
