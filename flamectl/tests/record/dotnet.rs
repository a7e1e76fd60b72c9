//! .NET frames from programs that were started with no flag.

use std::collections::HashSet;
use std::fs;

use flame_testkit::tool;

use crate::lab::{Lab, source};
use crate::recording::Recording;
use crate::scripts;

/// The one that every run of the tests installs.
const NEWEST: u32 = 10;
const CONSOLE: &str = "Microsoft.NETCore.App";

/// Each call of `Shop.cs` with its line.
const CHAINS: [&str; 3] = [
    "Program.Main:106 Program.Serve:79 Program.Checkout:64 Cart<TItem>.Total<TPrice>:21 \
     Program.Checkout.(lambda):64 Program.Forward:60 Program.Checksum:56",
    "Program.Main:106 Program.Serve:80 Stock.Restock:33 Stock.Shelf.Größe:42 Program.Checksum:56",
    "Program.ShipAsync:88 Program.ShipAsync.Pack:91 Program.Checksum:56",
];

fn root(major: u32) -> String {
    tool(&format!("dotnet{major}/lib/dotnet"))
}

/// A lab with `NAME.dll`, and the launcher. The compiler is called by itself, as a project would ask NuGet.
fn lab_with(major: u32, name: &str, framework: &str, pdb: &str) -> Option<(Lab, String)> {
    let (root, file) = (root(major), source(&format!("dotnet/{name}.cs")));
    let dotnet = format!("{root}/dotnet");
    let lab = Lab::open(&[&dotnet, "unshare"])?;
    let compile = r#"printf -- '-r:"%s"\n' "$0"/packs/*.App.Ref/*/ref/*/*.dll >references
        "$0/dotnet" "$0"/sdk/*/Roslyn/bincore/csc.dll @references "$@" >&2"#;
    let options = [
        "-optimize",
        "-unsafe",
        &format!("-debug:{pdb}"),
        &format!("-out:{name}.dll"),
        &file,
    ];
    lab.run(&[&["sh", "-ec", compile, &root], &options[..]].concat());
    let settings = format!(
        r#"{{"runtimeOptions": {{"framework": {{"name": "{framework}", "version": "{major}.0.0"}}}}}}"#
    );
    fs::write(lab.path(&format!("{name}.runtimeconfig.json")), settings).unwrap();
    lab.build_with("cc", "dotnet/relay.c", "librelay.so", &["-shared", "-fPIC"]);
    Some((lab, dotnet))
}

/// The frames that have a line in `Shop.cs`, or would have.
fn calls(stack: &str) -> Vec<(&str, &str)> {
    let own = stack.split(';').filter_map(|it| it.strip_prefix("Shop."));
    Vec::from_iter(own.filter_map(|frame| {
        let (name, line) = frame.strip_suffix(')')?.split_once(" (Shop.cs")?;
        Some((name, line.trim_start_matches(':')))
    }))
}

fn known_calls(chain: &str) -> Vec<(&str, &str)> {
    Vec::from_iter(chain.split(' ').filter_map(|it| it.split_once(':')))
}

fn names<'a>(calls: &[(&'a str, &str)]) -> Vec<&'a str> {
    Vec::from_iter(calls.iter().map(|it| it.0))
}

fn is_whole_and_named(stack: &str) -> bool {
    ![
        "[truncated]",
        "[dotnet]",
        "[anonymous]",
        "[unknown]",
        "_[j]",
    ]
    .iter()
    .any(|it| stack.contains(it))
}

#[track_caller]
fn assert_chains(mut recording: Recording) {
    recording.assert_share(99.0, "whole and named", is_whole_and_named);
    // The rest are the runtime's start and its compiler's thread.
    let is_at_work = |it: &str| {
        ["Serve", "ShipAsync.Pack", "Checksum", "Count"]
            .iter()
            .any(|name| it.contains(&format!("Program.{name}")))
    };
    recording.stacks.retain(|it| is_at_work(&it.0));
    let chains = CHAINS.map(known_calls);
    recording.assert_share(99.0, "right chain", |stack| {
        let found = names(&calls(stack));
        let is_counting = match &found[..] {
            ["Program.Main", "Program.Serve", rest @ ..] => {
                rest.iter().all(|it| *it == "Program.Count")
            }
            _ => false,
        };
        is_counting || (!found.is_empty() && chains.iter().any(|it| names(it).starts_with(&found)))
    });
    for chain in &chains {
        recording.assert_share(3.0, chain[chain.len() - 2].0, |it| {
            names(&calls(it)) == names(chain)
        });
    }
    recording.assert_share(99.0, "in order with C", |stack| {
        let between = stack
            .split_once(".Restock (")
            .and_then(|it| it.1.split_once(".Größe ("));
        between.is_none_or(|it| it.0.contains(";relay"))
    });
    recording
        .stacks
        .retain(|it| it.0.contains(".Checksum (Shop.cs:"));
    if recording.samples() > 0 {
        recording.assert_share(99.0, "right lines", |it| chains.contains(&calls(it)));
    }
}

fn check_shop(lab: &Lab, dotnet: &str, setting: &str, flag: &str) {
    let shop = ["env", setting, dotnet, "Shop.dll", "600"];

    let recording = lab.record_when_ready(&shop, &[flag, "-d2s"]);

    let with_line = recording.count_with("Shop.Program.Checksum (Shop.cs:56)");
    assert_eq!(with_line > 0, flag == "--lines");
    assert_chains(recording);
}

fn check_waiting(lab: &Lab, dotnet: &str) {
    let frames = ";Shop.Program.Rest (Shop.cs);System.Threading.Thread.Sleep;";
    scripts::check_waiting(lab, &[dotnet, "Shop.dll", "600"], frames);
}

#[test]
fn chains_and_lines_are_right_in_every_tier_and_mode_and_in_another_users_container() {
    let Some((lab, dotnet)) = lab_with(NEWEST, "Shop", CONSOLE, "portable") else {
        return;
    };
    check_shop(&lab, &dotnet, "USUAL=1", "--lines");
    check_shop(&lab, &dotnet, "USUAL=1", "--sampler=perf");
    check_waiting(&lab, &dotnet);

    // Only the container has the program's folder, and any user may reach the runtime there.
    let contained = format!(
        "unshare --pid --fork --mount-proc sh -ec 'mount -t tmpfs tmp /tmp; cp Shop.* librelay.so /tmp; \
         mount --bind {} /mnt; cd /tmp; chmod a+r *; export LD_LIBRARY_PATH=/mnt/lib; \
         exec setpriv --reuid=4321 --regid=4321 --clear-groups /mnt/lib/dotnet/dotnet Shop.dll 600'",
        tool(&format!("dotnet{NEWEST}"))
    );
    assert_chains(lab.record_in_namespace(&format!(
        "{contained} & timeout 60 sh -c 'until ls /proc/[0-9]*/root/tmp/ready; do sleep 0.1; done' >/dev/null 2>&1; \
         $RECORD --pid $! -d 2s"
    )));

    let from_its_start = lab.record(&["--lines", "--", &dotnet, "Shop.dll", "3"]);
    assert_eq!(from_its_start.stdout, "done\n");
    assert_chains(from_its_start);
    fs::remove_file(lab.path("ready")).unwrap();

    // As after a deployment that has left the PDB of another build.
    lab.rewrite("Shop.pdb", |bytes| {
        let header = bytes.windows(4).position(|it| it == b"#Pdb").unwrap() - 8;
        let id = u32::from_le_bytes(*bytes[header..].first_chunk().unwrap());
        bytes[id as usize] ^= 1;
    });
    let without_lines = lab.record_when_ready(&[&dotnet, "Shop.dll", "600"], &["--lines", "-d1s"]);
    without_lines.assert_whole_with(3.0, "Shop.Program.Forward;Shop.Program.Checksum");
    assert_eq!(without_lines.count(|it| it.contains("Shop.cs")), 0);
}

/// The last word of a name as it was written: ours, or one of `<Total>g__Add|3_1`, `<Total>b__3_0` and `.ctor`.
fn written(name: &str) -> &str {
    let is_mark = |it: char| !it.is_alphanumeric() && it != '_';
    let word = match (name.strip_prefix('<'), name.split_once("g__")) {
        (Some(_), Some((_, local))) => local.split(is_mark).next(),
        (Some(generated), None) => generated.split(is_mark).find(|it| !it.is_empty()),
        (None, _) => {
            let name = name
                .split(" (")
                .next()
                .unwrap()
                .trim_end_matches(".(lambda)");
            let name = name
                .strip_suffix('>')
                .map_or(name, |it| it.rsplit_once('<').unwrap().0);
            name.rsplit('.').next()
        }
    };
    word.unwrap()
        .trim_end_matches(|it: char| it.is_ascii_digit())
}

fn check_service(major: u32) {
    let Some((lab, dotnet)) = lab_with(major, "Service", "Microsoft.AspNetCore.App", "portable")
    else {
        return;
    };

    // In these seconds it goes from precompiled code through all tiers.
    let mut recording = lab.record_when_ready(&[&dotnet, "Service.dll"], &["--no-inline", "-d6s"]);

    recording.assert_share(99.0, "whole and named", is_whole_and_named);
    recording.assert_share(5.0, "in the server", |it| {
        it.contains(".Http.HttpProtocol.ProcessRequests<TContext>;")
    });
    let backtraces = fs::read_to_string(lab.path("backtraces")).unwrap();
    let known = backtraces
        .lines()
        .map(|it| Vec::from_iter(it.split(' ').map(written)));
    let known = HashSet::<_>::from_iter(known);
    println!("{} backtraces are known", known.len());
    // Stacks with an unnamed caller were counted above.
    recording.stacks.retain(|(stack, _)| {
        (stack.split_once(";Witness.Trace (")).is_some_and(|it| !it.0.contains("[dotnet]"))
    });
    recording.assert_share(99.7, "among the runtime's backtraces", |stack| {
        let callers = stack.split_once(";Witness.Trace (").unwrap().0.split(';');
        let managed =
            callers.skip_while(|it| !it.starts_with("System.") && !it.starts_with("Program."));
        let managed = managed.filter(|it| !it.starts_with('[') && !it.starts_with("IL_STUB_"));
        known.contains(&Vec::from_iter(managed.map(written).chain(["Trace"])))
    });
}

#[test]
fn an_asp_net_service_has_the_runtimes_own_backtraces() {
    check_service(NEWEST);
}

fn check_storm(major: u32) {
    let Some((lab, dotnet)) = lab_with(major, "Storm", CONSOLE, "embedded") else {
        return;
    };

    let mut recording = lab.record_when_ready(&[&dotnet, "Storm.dll"], &["-d6s"]);

    recording.assert_whole(99.0);
    recording
        .stacks
        .retain(|it| it.0.contains(";Storm.Spin (Storm.cs);"));
    for kind in [";Storm.Loaded_", ";Made_"] {
        recording.assert_share(15.0, kind, |it| it.contains(kind));
    }
    recording.assert_share(100.0, "under its own caller", |stack| {
        let Some((callers, rest)) = stack.split_once("Loaded_").or(stack.split_once("Made_"))
        else {
            return stack.contains(";[dotnet];");
        };
        let from = format!(";Storm.From{} (", rest[..5].parse::<u32>().unwrap() % 3);
        callers.contains(&from)
    });
}

#[test]
fn no_name_is_wrong_while_assemblies_and_dynamic_methods_come_and_go() {
    check_storm(NEWEST);
}

#[test]
fn an_unknown_dotnet_gets_native_frames_and_a_remedy() {
    scripts::check_unknown_version("future_dotnet", "start it with DOTNET_PerfMapEnabled=1");
}

fn check_version(major: u32) {
    if let Some((lab, dotnet)) = lab_with(major, "Shop", CONSOLE, "portable") {
        for setting in [
            "USUAL=1",
            "DOTNET_TieredCompilation=0",
            "DOTNET_ReadyToRun=0",
            // The first tier stays, with what it keeps for its replacement on the stack.
            "DOTNET_TC_OnStackReplacement_InitialCounter=7fffffff",
        ] {
            check_shop(&lab, &dotnet, setting, "--lines");
        }
        check_shop(&lab, &dotnet, "USUAL=1", "--sampler=perf");
        check_waiting(&lab, &dotnet);
    }
    check_service(major);
    check_storm(major);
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
    dotnet_8 8
    dotnet_9 9
    dotnet_10 10
}
