//! Profiles to and from Go and Node themselves.

use flame_testkit::live;

use crate::Scratch;

const GO_PROGRAM: &str = r#"package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte

//go:noinline
func spin() {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 3e8; syscall.Getrusage(0, &usage) {
		for turn := 0; turn < 1e6; turn++ {
		}
	}
}

//go:noinline
func hoard() { kept = append(kept, make([]byte, 8<<20)) }

func main() {
	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	pprof.Do(context.Background(), pprof.Labels("tenant", "north"), func(context.Context) { spin() })
	pprof.StopCPUProfile()
	hoard()
	runtime.GC()
	heap, _ := os.Create("heap.pprof")
	pprof.WriteHeapProfile(heap)
}
"#;

const NODE_PROGRAM: &str = "
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
function hoard() { return Array.from({ length: 2e5 }, (_, id) => ({ id })); }
while (process.cpuUsage().user < 3e5) fib(25);
globalThis.kept = hoard();
";

fn total(folded: &str) -> f64 {
    let weight = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap();
    folded.lines().map(weight).sum()
}

/// The self weight and the name of each function, as `go tool pprof` has them.
fn top_by_go(scratch: &Scratch, arguments: &str) -> Vec<(u64, String)> {
    let table = scratch.stdout(&format!(
        "/usr/bin/go tool pprof -top -nodefraction=0 {arguments}"
    ));
    let rows = table
        .lines()
        .skip_while(|line| !line.contains("flat%"))
        .skip(1);
    let row = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        let weight = words[0].trim_end_matches(char::is_alphabetic);
        (weight.parse().unwrap(), words[5..].join(" "))
    };
    rows.map(row).filter(|(weight, _)| *weight > 0).collect()
}

#[test]
fn go_reads_and_compares_the_pprof_that_we_write() {
    let Some(_live) = live(&["/usr/bin/go"]) else {
        return;
    };
    let scratch = Scratch::new();
    scratch.write(
        "c",
        "main;Cart<int>::add(int);sum_[i] 30\nmain;read_[k] 7\n",
    );
    for name in ["a", "b", "c"] {
        scratch.stdout(&format!("flamectl collapse {name} -o {name}.pb.gz"));
    }

    let top = top_by_go(&scratch, "c.pb.gz");
    let traces = scratch.stdout("/usr/bin/go tool pprof -traces c.pb.gz");

    assert_eq!(top, [(30, "sum (inline)".into()), (7, "read".into())]);
    assert!(traces.contains("Cart<int>::add(int)\n"), "{traces}");
    let sum = top_by_go(&scratch, "a.pb.gz b.pb.gz");
    assert_eq!(sum, [(1600, "render".into()), (400, "parse".into())]);
    scratch.stdout("/usr/bin/go tool pprof -proto c.pb.gz >again");
    assert_eq!(scratch.stdout("flamectl collapse again"), scratch.read("c"));
}

#[test]
fn go_profiles_weigh_what_go_says() {
    let Some(_live) = live(&["/usr/bin/go"]) else {
        return;
    };
    let scratch = Scratch::new();
    scratch.write("main.go", GO_PROGRAM);
    scratch.stdout("/usr/bin/go run main.go");
    let by_go = |arguments| {
        top_by_go(&scratch, arguments)
            .iter()
            .map(|it| it.0)
            .sum::<u64>() as f64
    };

    let cpu = scratch.stdout("flamectl collapse cpu.pprof");
    let north = scratch.stdout("flamectl collapse cpu.pprof --label tenant=north --metric samples");
    let heap = scratch.stdout("flamectl collapse heap.pprof");

    assert_eq!(total(&cpu), by_go("-unit=ns cpu.pprof"));
    assert_eq!(
        total(&north),
        by_go("-sample_index=samples -tagfocus=tenant=north cpu.pprof")
    );
    assert!(
        north.contains("runtime.main;main.main;runtime/pprof.Do;main.main.func1;main.spin"),
        "{north}"
    );
    assert_eq!(total(&heap), by_go("-unit=B heap.pprof"));
    assert!(
        heap.lines()
            .any(|line| line.starts_with("runtime.main;main.main;main.hoard ")),
        "{heap}"
    );
    assert!(
        scratch
            .stdout("flamectl diff cpu.pprof cpu.pprof 2>&1")
            .contains("cores")
    );
}

#[test]
fn node_profiles_keep_every_sample() {
    let Some(_live) = live(&["node"]) else {
        return;
    };
    let scratch = Scratch::new();
    scratch.write("shop.js", NODE_PROGRAM);
    scratch.stdout("node --cpu-prof --cpu-prof-name=cpu --heap-prof --heap-prof-name=heap shop.js");

    let cpu = scratch.stdout("flamectl collapse cpu");
    let heap = scratch.stdout("flamectl collapse heap");

    let samples = scratch.json("cat cpu")["samples"].as_array().unwrap().len();
    assert_eq!(total(&cpu), samples as f64);
    assert!(
        cpu.contains("(anonymous:1) (shop.js);fib (shop.js);fib (shop.js)"),
        "{cpu}"
    );
    assert!(heap.contains(";hoard"), "{heap}");
}

#[test]
fn a_speedscope_file_has_what_its_schema_requires() {
    let scratch = Scratch::new();
    scratch.stdout("flamectl collapse a -o a.speedscope.json");
    let file = scratch.json("cat a.speedscope.json");

    assert_eq!(
        file["$schema"],
        "https://www.speedscope.app/file-format-schema.json"
    );
    assert_eq!(
        file["shared"],
        serde_json::json!({"frames": [{"name": "parse"}, {"name": "main"}, {"name": "render"}]})
    );
    assert_eq!(
        file["profiles"],
        serde_json::json!([{
            "type": "sampled", "name": "weight", "flameMetric": "weight", "unit": "none",
            "startValue": 0, "endValue": 1000, "samples": [[1, 0], [1, 2]], "weights": [100, 900],
        }])
    );
}

#[test]
fn the_idle_time_of_node_is_no_cpu_time() {
    let scratch = Scratch::new();
    let node = |id, name, children: &[u32]| serde_json::json!({ "id": id, "callFrame": { "functionName": name }, "children": children });
    let file = serde_json::json!({
        "nodes": [node(1, "(root)", &[2, 3]), node(2, "(idle)", &[]), node(3, "work", &[])],
        "startTime": 0, "endTime": 4000, "samples": [2, 3, 2, 2], "timeDeltas": [0, 1000, 1000, 1000],
    });
    scratch.write("node", &file.to_string());
    for command in ["top", "flamegraph"] {
        let shown = scratch.stdout(&format!("flamectl {command} node"));
        assert!(shown.contains(", 0.250 cores"), "{shown}");
    }
}

#[test]
fn functions_of_one_name_in_different_files_stay_apart_and_compare_alike() {
    let scratch = Scratch::new();
    let speedscope = |files: &[&str]| {
        let frames = files
            .iter()
            .map(|file| serde_json::json!({"name": "run", "file": file, "line": 4}));
        let samples = Vec::from_iter((0..files.len()).map(|it| [it]));
        let profile = serde_json::json!({"unit": "none", "samples": samples, "weights": vec![5; files.len()]});
        serde_json::json!({"profiles": [profile], "shared": {"frames": Vec::from_iter(frames)}})
    };
    let v8 = |files: &[&str]| {
        let nodes = files.iter().enumerate().map(|(id, url)| {
            serde_json::json!({"id": id, "hitCount": 5, "callFrame": {"functionName": "run", "url": url, "lineNumber": 3}})
        });
        serde_json::json!({"nodes": Vec::from_iter(nodes)})
    };
    for file in [speedscope, v8] {
        scratch.write(
            "two",
            &file(&["/v1/bill/index.js", "/v1/mail/index.js"]).to_string(),
        );
        scratch.write("one", &file(&["/v2/mail/index.js"]).to_string());
        for (command, expected) in [
            (
                "collapse two",
                "run (bill/index.js) 5\nrun (mail/index.js) 5\n",
            ),
            (
                "collapse two --lines",
                "run (bill/index.js:4) 5\nrun (mail/index.js:4) 5\n",
            ),
            (
                "collapse one two",
                "run (bill/index.js) 5\nrun (mail/index.js) 10\n",
            ),
            (
                "diff-folded one two",
                "run (bill/index.js) 0 5\nrun (mail/index.js) 5 5\n",
            ),
        ] {
            assert_eq!(scratch.stdout(&format!("flamectl {command}")), expected);
        }
    }
}

#[test]
#[cfg(feature = "perf-data")]
fn samplys_addresses_are_named_only_from_the_recorded_build() {
    const BUILD: &str = "0123456789abcdef0123456789abcdef01234567";
    let scratch = Scratch::new();
    scratch.write(
        "shop.c",
        "int price(void) { return 3; } int main(void) { return price(); }",
    );
    for (flag, base) in [("-pie", 0), ("-no-pie", 0x40_0000)] {
        let symbols = scratch.stdout(&format!(
            "cc {flag} -Wl,--build-id=0x{BUILD} shop.c -o shop && nm shop"
        ));
        let price = symbols.lines().find_map(|it| it.strip_suffix(" T price"));
        let address = u64::from_str_radix(price.unwrap(), 16).unwrap() - base + 2;
        let profile = serde_json::json!({
            "libs": [{"name": "shop", "path": scratch.path("shop"), "codeId": BUILD}],
            "threads": [{
                "name": "shop",
                "samples": {"stack": [0]},
                "stackTable": {"frame": [0], "prefix": [null]},
                "frameTable": {"func": [0], "address": [address]},
                "funcTable": {"name": [0], "resource": [0]},
                "resourceTable": {"lib": [0]},
                "stringArray": [format!("{address:#x}")],
            }],
        });
        scratch.write("right", &profile.to_string());
        scratch.write("other", &profile.to_string().replace(BUILD, "c0de"));

        assert_eq!(scratch.stdout("flamectl collapse right"), "shop;price 1\n");
        let other = scratch.run("flamectl collapse other");
        assert_eq!(other.stdout, format!("shop;[shop+{address:#x}] 1\n"));
        assert!(
            other.stderr.contains("left without names: shop"),
            "{other:?}"
        );
    }
}
