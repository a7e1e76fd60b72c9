//! Java frames from JVMs that were started with no flag.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;

use flame_testkit::tool;

use crate::lab::{FLAMECTL, Lab, source, wait_until};
use crate::recording::Recording;

const MAIN: &str = "shop.Shop.main (Shop.java)";
const CHECKOUT: &str = "main checkout total applyAsLong lambda$checkout$0 checksum";
const RESTOCK: &str = "main restock relay größe checksum";

/// The folder of the system's JDK, or of one that `--full` installs.
fn home(major: Option<u32>) -> String {
    let javac = major.map_or("/usr/bin/javac".into(), |it| {
        tool(&format!("java{it}/bin/javac"))
    });
    let javac = fs::canonicalize(javac).unwrap();
    javac.ancestors().nth(2).unwrap().to_str().unwrap().into()
}

fn java_lab(home: &str) -> Option<Lab> {
    let lab = Lab::open(&["/usr/bin/javac", "unshare", &format!("{home}/bin/java")])?;
    let sources = ["Shop", "Storm", "Plugin_00000", "Loops", "Virtual"]
        .map(|it| source(&format!("java/{it}.java")));
    let javac = [
        "/usr/bin/javac",
        "-J-XX:TieredStopAtLevel=1",
        "--release=8",
        "-encoding",
        "utf8",
        "-d",
        ".",
    ];
    lab.run(&[&javac[..], &sources.each_ref().map(|it| &**it)].concat());
    let headers = ["", "/linux"].map(|it| format!("-I{}/include{it}", self::home(None)));
    lab.build_with(
        "cc",
        "java/relay.c",
        "librelay.so",
        &["-shared", "-fPIC", &headers[0], &headers[1]],
    );
    Some(lab)
}

fn record(lab: &Lab, home: &str, flags: &[&str], arguments: &[&str]) -> Recording {
    lab.record(&[flags, &["--", &format!("{home}/bin/java")], arguments].concat())
}

/// Each frame of a method as its class and its name.
fn methods(stack: &str) -> impl Iterator<Item = (&str, &str)> {
    stack.split(';').filter_map(|frame| {
        let name = match frame.split_once(" (") {
            Some((name, file)) if file.contains(".java") => name,
            _ => Some(frame).filter(|it| it.contains("$$Lambda."))?,
        };
        name.rsplit_once('.')
    })
}

fn chain(stack: &str) -> String {
    Vec::from_iter(methods(stack).map(|it| it.1)).join(" ")
}

#[track_caller]
fn assert_whole_and_named(recording: &Recording) {
    recording.assert_whole(99.0);
    recording.assert_share(99.0, "named", |it| {
        !it.contains(";[java];") && !it.contains("_[j];")
    });
}

/// The samples in the loop of `main`.
fn at_work(mut recording: Recording) -> Recording {
    // The first call of a lambda or of C links it.
    let is_linking = |it: &str| it.contains("MethodHandleNatives") || it.contains("ClassLoader");
    let is_at_work = |it: &str| {
        ["checkout", "restock", "checksum"]
            .iter()
            .any(|name| it.contains(name))
    };
    recording
        .stacks
        .retain(|(it, _)| is_at_work(it) && !is_linking(it));
    recording
}

fn check_chains(lab: &Lab, home: &str, flags: &[&str], options: &[&str]) {
    let recording = record(lab, home, flags, &[options, &["shop.Shop", "2"]].concat());

    assert_eq!(recording.stdout, "done\n");
    assert_whole_and_named(&recording);
    let recording = at_work(recording);
    recording.assert_share(99.0, "right chain", |it| {
        CHECKOUT.starts_with(&chain(it)) || RESTOCK.starts_with(&chain(it))
    });
    recording.assert_share(30.0, "through a lambda", |it| chain(it) == CHECKOUT);
    recording.assert_share(30.0, "through C", |it| {
        let between = it.split_once(";shop.Shop.relay (Shop.java);Java_shop_Shop_relay;");
        chain(it) == RESTOCK && between.is_some_and(|it| it.1.contains(";shop.Shop.größe"))
    });
    assert!(
        recording.count_with("shop.Shop$Cart.total (Shop.java);shop.Shop$$Lambda.applyAsLong")
            > 100
    );
}

fn check_lines(lab: &Lab, home: &str) {
    for options in [&[][..], &["-Xint"]] {
        let recording = record(
            lab,
            home,
            &["--lines"],
            &[options, &["shop.Shop", "1.5"]].concat(),
        );

        let lines = |stack: &str| {
            let lines = stack
                .split(';')
                .filter_map(|it| it.strip_suffix(')')?.split_once("Shop.java:"));
            Vec::from_iter(lines.map(|it| it.1)).join(" ")
        };
        let right = ["39 22 17 22 11", "40 32 28 11"];
        at_work(recording).assert_share(90.0, "right lines", |it| right.contains(&&*lines(it)));
    }
}

fn check_storm(lab: &Lab, home: &str, collector: &str) {
    let java = format!("{home}/bin/java");
    let storm = [
        &java,
        "-XX:+UnlockExperimentalVMOptions",
        collector,
        "-Xmx256m",
        "Storm",
    ];
    // Its first stacks are walked late, by when their classes may be gone.
    assert_no_wrong_name(lab.record(&[&["--"], &storm[..], &["2"]].concat()));

    let jvm = lab.start(&[&storm[..], &["600"]].concat());
    let threads = || {
        fs::read_dir(format!("/proc/{}/task", jvm.pid()))
            .unwrap()
            .count()
    };
    wait_until("it has started", || threads() >= 10);
    let recording = lab.record(&["--pid", &jvm.pid(), "-d8s"]);

    assert_whole_and_named(&recording);
    assert_no_wrong_name(recording);
}

#[track_caller]
fn assert_no_wrong_name(mut in_plugins: Recording) {
    in_plugins
        .stacks
        .retain(|it| it.0.contains(";Plugin_") && !it.0.contains(".<init>"));
    in_plugins.assert_share(
        99.7,
        "with the names of one class, under its caller",
        |stack| {
            let calls = Vec::from_iter(methods(stack));
            calls.array_windows().all(|[caller, (class, method)]| {
                let Some(number) = class.strip_prefix("Plugin_") else {
                    return true;
                };
                let from = format!("from{}", number.parse::<u32>().unwrap() % 3);
                match method.strip_prefix("work_") {
                    _ if stack.contains(&format!(";[java];{class}.{method}")) => true,
                    Some(own) => own == number && *caller == (*class, "applyAsInt"),
                    None => *caller == ("Storm", &*from),
                }
            })
        },
    );
    let classes = in_plugins
        .stacks
        .iter()
        .filter_map(|it| Some(methods(&it.0).last()?.0));
    assert!(BTreeSet::from_iter(classes).len() >= 10);
}

/// The names of the methods that each method's bytecode calls.
fn calls_in_bytecode(
    lab: &Lab,
    home: &str,
    classes: BTreeSet<&str>,
) -> HashMap<String, HashSet<String>> {
    let (javap, tools) = (format!("{home}/bin/javap"), format!("{home}/lib/tools.jar"));
    let mut command = lab.command(javap);
    let listing = command
        .args(["-c", "-p", "-cp", &tools])
        .args(classes)
        .output();
    let (mut calls, mut class, mut method) = (HashMap::<_, HashSet<_>>::new(), "", String::new());
    let listing = String::from_utf8_lossy(&listing.unwrap().stdout).into_owned();
    for line in listing.lines() {
        if !line.starts_with(' ') && line.ends_with('{') {
            let mut words = line
                .split([' ', '<'])
                .skip_while(|it| !matches!(*it, "class" | "interface"));
            class = words.nth(1).unwrap();
        } else if line.starts_with("  ") && !line.starts_with("   ") {
            let name = line
                .split_once('(')
                .map(|it| it.0.rsplit(' ').next().unwrap());
            let name = name.map_or("<clinit>", |it| if it == class { "<init>" } else { it });
            method = format!("{class}.{name}");
            calls.entry(method.clone()).or_default();
        } else if let Some((_, callee)) = line
            .split_once("Method ")
            .filter(|_| line.contains(": invoke"))
        {
            let name = callee
                .split(':')
                .next()
                .unwrap()
                .rsplit('.')
                .next()
                .unwrap();
            calls
                .get_mut(&method)
                .unwrap()
                .insert(name.trim_matches('"').into());
        }
    }
    calls
}

fn write_project(lab: &Lab) {
    let method = |number| {
        format!(
            "List<String> m{number}(Map<String, List<Integer>> all) {{ return all.entrySet().stream()\
             .filter(it -> it.getValue().size() > {number}).map(it -> it.getKey() + {number})\
             .sorted(Comparator.comparing(String::length)).collect(Collectors.toList()); }}\n"
        )
    };
    let class = |number| {
        format!(
            "class C{number} {{ {} }}",
            String::from_iter((0..20).map(method))
        )
    };
    let classes = String::from_iter((0..25).map(class));
    fs::write(
        lab.path("All.java"),
        format!("import java.util.*; import java.util.stream.*; {classes}"),
    )
    .unwrap();
}

fn check_javac(lab: &Lab, home: &str, has_flight_recorder: bool) {
    write_project(lab);
    let javac = format!("{home}/bin/javac");
    let recording = lab.record(&["--", &javac, "All.java"]);

    assert_whole_and_named(&recording);
    let classes = recording
        .stacks
        .iter()
        .flat_map(|it| methods(&it.0).map(|it| it.0));
    let calls = calls_in_bytecode(
        lab,
        home,
        classes
            .filter(|it| it.starts_with("com.sun.tools."))
            .collect(),
    );
    let mut in_compiler = Recording {
        stacks: recording.stacks.clone(),
        ..recording
    };
    in_compiler
        .stacks
        .retain(|it| it.0.contains(";com.sun.tools.javac."));
    in_compiler.assert_share(99.8, "with no invented call", |stack| {
        let frames = Vec::from_iter(stack.split(';').map(|it| methods(it).next()));
        frames.array_windows().all(|pair| match pair {
            // A call site of `invokedynamic` leads to method handles.
            [Some((class, caller)), Some((other, callee))]
                if !other.starts_with("java.lang.invoke.") =>
            {
                (calls.get(&format!("{class}.{caller}"))).is_none_or(|it| it.contains(*callee))
            }
            _ => true,
        })
    });
    if has_flight_recorder {
        check_beside_flight_recorder(lab, &javac);
    }
}

fn check_beside_flight_recorder(lab: &Lab, javac: &str) {
    let options = [
        "-J-XX:StartFlightRecording=filename=own.jfr,settings=profile",
        "-J-XX:FlightRecorderOptions=stackdepth=1024",
    ];
    let ours = lab.record(&[&["--", javac], &options[..], &["All.java"]].concat());
    let output = lab
        .command(FLAMECTL)
        .args(["collapse", "own.jfr"])
        .output()
        .unwrap();
    let theirs = Recording::new(&String::from_utf8_lossy(&output.stdout), &output);

    // It samples only Java code, and leaves out the JVM's own work.
    let is_in_java =
        |it: &str| methods(it.trim_end_matches(';').rsplit(';').next().unwrap()).count() == 1;
    for phase in [
        "JavaCompiler.attribute",
        "DeferredAttr",
        "Infer.",
        "JavaCompiler.generate",
    ] {
        let shares = [(&ours, true), (&theirs, false)].map(|(recording, is_ours)| {
            let counts =
                |it: &str| it.contains("JavaCompiler.compile") && (!is_ours || is_in_java(it));
            let all = recording.count(counts) as f64;
            (
                recording.count(|it| counts(it) && it.contains(phase)) as f64 / all,
                all,
            )
        });
        let [(own, _), (other, samples)] = shares;
        println!("{phase}: {own:.3}, and {other:.3} of {samples} samples in Flight Recorder");
        assert!(samples >= 50.0 && (own - other).abs() < 2.0 / samples.sqrt());
    }
}

#[test]
fn chains_are_right_in_every_tier_and_through_c() {
    let home = home(None);
    let Some(lab) = java_lab(&home) else { return };
    for options in [
        &[][..],
        &["-Xint"],
        &["-XX:TieredStopAtLevel=1"],
        &["-XX:-Inline"],
    ] {
        check_chains(&lab, &home, &[], options);
    }
    check_lines(&lab, &home);
}

fn check_loops(lab: &Lab, home: &str) {
    let mut recording = record(lab, home, &[], &["-XX:+UseSerialGC", "Loops"]);

    recording.stacks.retain(|it| it.0.contains(";Loops.main"));
    recording.assert_share(90.0, "in its method, or in a loop of no known one", |it| {
        it.contains(";Loops.heavy") || it.contains(";(loop);")
    });
}

#[test]
fn a_loop_without_a_safepoint_is_charged_to_no_other_method() {
    let home = home(None);
    let Some(lab) = java_lab(&home) else { return };
    check_loops(&lab, &home);

    let with_safepoints = record(&lab, &home, &[], &["-XX:+UseG1GC", "Loops"]);
    with_safepoints.assert_whole_with(70.0, "Loops.step (Loops.java);Loops.heavy (Loops.java)");
}

#[test]
fn perf_events_have_java_frames_too() {
    let home = home(None);
    let Some(lab) = java_lab(&home) else { return };
    check_chains(&lab, &home, &["--sampler=perf", "-F499"], &[]);
}

#[test]
fn no_name_is_wrong_while_classes_come_and_go() {
    let home = home(None);
    let Some(lab) = java_lab(&home) else { return };
    check_storm(&lab, &home, "-XX:+UseG1GC");
}

#[test]
fn a_compiler_is_whole_and_named_and_makes_only_the_calls_in_its_bytecode() {
    let home = home(None);
    let Some(lab) = java_lab(&home) else { return };
    check_javac(&lab, &home, false);
}

#[test]
fn another_users_jvm_in_a_container_is_read_and_never_signalled() {
    let Some(lab) = java_lab(&home(None)) else {
        return;
    };
    lab.run(&["chmod", "-R", "a+rX", "."]);
    // A JVM that cannot be attached to answers the signal with a thread dump.
    let java = "unshare --pid --fork --mount-proc sh -ec 'mount -t tmpfs tmp /tmp; \
        exec setpriv --reuid=4321 --regid=4321 --clear-groups \
        java -XX:+DisableAttachMechanism shop.Shop 600'";
    let script = format!(
        "{java} & until grep -qs librelay /proc/[0-9]*/maps; do sleep 0.1; done; $RECORD --pid $! -d 2s"
    );

    let recording = lab.record_in_namespace(&script);

    assert_whole_and_named(&recording);
    recording.assert_whole_with(40.0, MAIN);
    assert_eq!(recording.stdout, "");
}

#[test]
fn a_waiting_thread_has_its_java_frames() {
    let Some(lab) = java_lab(&home(None)) else {
        return;
    };
    let source = "class Idle { static void rest() throws Exception { Thread.sleep(600000); } \
        public static void main(String[] words) throws Exception { new java.io.File(\"ready\").createNewFile(); rest(); } }";
    fs::write(lab.path("Idle.java"), source).unwrap();
    let jvm = lab.start(&["java", "Idle.java"]);
    wait_until("it rests", || lab.path("ready").exists());

    let recording = lab.record(&["--mode=offcpu", "--pid", &jvm.pid(), "-d2s"]);

    let in_rest = recording.count_with("Idle.main (Idle.java);Idle.rest (Idle.java)");
    assert!(in_rest > 1_000_000, "{:?}", recording.stacks);
}

macro_rules! versions {
    ($($name:ident: $major:expr, $collectors:expr;)*) => {$(
        #[test]
        #[ignore = "needs the runtimes of `cargo xtask test --full`"]
        fn $name() {
            check_version($major, $collectors);
        }
    )*};
}

versions! {
    jdk_8: Some(8), "Serial Parallel ConcMarkSweep G1";
    jdk_11: Some(11), "Parallel G1 Z";
    jdk_of_the_system: None, "Serial Parallel Z Shenandoah";
    jdk_21: Some(21), "G1 Z Shenandoah";
    jdk_23: Some(23), "G1";
    jdk_25: Some(25), "Serial Parallel G1 Z Shenandoah";
}

fn check_version(major: Option<u32>, collectors: &str) {
    let home = home(major);
    let Some(lab) = java_lab(&home) else { return };
    for options in [&[][..], &["-Xint"], &["-XX:TieredStopAtLevel=1"]] {
        check_chains(&lab, &home, &[], options);
    }
    check_lines(&lab, &home);
    check_loops(&lab, &home);
    check_javac(&lab, &home, major != Some(8));
    for collector in collectors.split(' ') {
        check_storm(&lab, &home, &format!("-XX:+Use{collector}GC"));
    }
    if major >= Some(21) {
        let mut recording = record(&lab, &home, &[], &["Virtual"]);
        recording.stacks.retain(|it| it.0.contains(";Virtual.spin"));
        recording.assert_share(99.0, "under its caller", |it| {
            chain(it).ends_with("serve spin")
        });
    }
}
