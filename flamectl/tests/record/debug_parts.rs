//! DWARF that is compressed, or spread over several files.

use crate::lab::{Lab, source};

const INLINED: &str = "main;split;usual_[i];spin_[i]";

/// Runs a script that leaves the program `./a`, in which `$CC` compiles it.
fn build(lab: &Lab, script: &str) {
    let compiler = format!(
        "CC=cc -O2 -fno-optimize-sibling-calls {}",
        source("inlined.c")
    );
    lab.run(&["env", &compiler, "sh", "-ec", script]);
}

#[test]
fn inlined_frames_are_found_in_each_form() {
    let Some(lab) = Lab::open(&["dwz", "dwp"]) else {
        return;
    };
    let shared = "$CC -g -o a; cp a b; dwz -m common";
    for script in [
        "$CC -g -gsplit-dwarf -o a",
        "$CC -gdwarf-4 -gsplit-dwarf -o a",
        "mkdir -p old; cd old; $CC -g -gsplit-dwarf -o a; mv * ..",
        "cd old; $CC -g -gsplit-dwarf -o a; cp * ..; $CC -g -gsplit-dwarf -Dusual=other -o a",
        "rm *.dwo; $CC -gdwarf-4 -gsplit-dwarf -o a; dwp -e a; rm *.dwo",
        "$CC -g -o a; objcopy --compress-debug-sections=zlib-gnu a",
        "$CC -g -o a; objcopy --compress-debug-sections=zlib a",
        "$CC -g -o a; objcopy --compress-debug-sections=zstd a",
        &format!("{shared} -r a b"),
        &format!("{shared} --dwarf-5 a b"),
        &format!(
            "{shared} a b; objcopy --only-keep-debug a a.debug; objcopy -S --add-gnu-debuglink=a.debug a"
        ),
    ] {
        println!("{script}");
        build(&lab, script);

        lab.record(&["--", "./a"]).assert_whole_with(40.0, INLINED);
    }
}

#[test]
fn a_name_is_taken_for_nims_only_in_a_file_of_nim() {
    let Some(lab) = Lab::open(&[]) else { return };
    for (flags, name) in [
        ("", "total__cart_u24"),
        ("-Wl,--defsym=NimMain=main", "cart.total"),
    ] {
        build(&lab, &format!("$CC -Dsplit=total__cart_u24 {flags} -o a"));

        (lab.record(&["--", "./a"])).assert_whole_with(90.0, &format!("main;{name}"));
    }
}

#[test]
fn a_part_that_is_missing_or_of_another_build_costs_only_the_inlined_frames() {
    let Some(lab) = Lab::open(&["dwz"]) else {
        return;
    };
    for script in [
        "$CC -g -gsplit-dwarf -o a; rm *.dwo",
        "$CC -g -gsplit-dwarf -o kept; $CC -g -gsplit-dwarf -Dusual=other -o a; mv a-*.dwo kept-inlined.dwo; mv kept a",
        "$CC -g -o a; cp a b; dwz -m common a b; rm common",
    ] {
        build(&lab, script);

        let recording = lab.record(&["--lines", "--", "./a"]);

        recording.assert_share(95.0, script, |stack| {
            let frames = Vec::from_iter(stack.trim_matches(';').split(';'));
            let has = |start| frames.iter().any(|it| it.starts_with(start));
            has("main (inlined.c:1") && has("split (")
        });
        let is_wrong = |it: &str| {
            [";;", "; (", ";_[i]", ";other"]
                .iter()
                .any(|bad| it.contains(bad))
        };
        assert_eq!(recording.count(is_wrong), 0, "{script}");
    }
}
