//! The crate as programs build it: plain, and compiled away. Those need no other crate, so rustc is
//! called directly, and they are tested whichever features this test was given.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

struct Build {
    folder: PathBuf,
    flags: &'static [&'static str],
}

impl Build {
    fn new(name: &str, flags: &'static [&'static str]) -> Self {
        let folder = format!("flame-scope-{}-{name}", std::process::id());
        let folder = std::env::temp_dir().join(folder);
        fs::create_dir(&folder).unwrap();
        let build = Self { folder, flags };
        build.rustc(
            "src/lib.rs",
            &["--crate-type=rlib", "--crate-name=flame_scope"],
        );
        build
    }

    fn rustc(&self, source: &str, flags: &[&str]) {
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "-Dwarnings", "-L."]);
        rustc.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(source));
        self.run(rustc.args(self.flags).args(flags));
    }

    fn program(&self, source: &str, name: &str, flags: &[&str]) -> Command {
        let name_flag = format!("--crate-name={name}");
        self.rustc(
            source,
            &[flags, &["--extern=flame_scope", &name_flag]].concat(),
        );
        Command::new(self.folder.join(name))
    }

    fn run(&self, command: &mut Command) -> String {
        let output = command.current_dir(&self.folder).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(output.status.success(), "{command:?}\n{out}\n{errors}");
        out
    }

    fn run_tests(&self) -> String {
        self.run(&mut self.program("tests/scope/main.rs", "scope", &["--test"]))
    }

    fn stacks_in(&self, file: &str) -> Vec<(String, u64)> {
        let text = fs::read_to_string(self.folder.join(file)).unwrap();
        let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
        Vec::from_iter(lines.map(|(stack, weight)| (stack.into(), weight.parse().unwrap())))
    }
}

impl Drop for Build {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.folder).unwrap();
    }
}

#[test]
fn the_plain_build_passes_the_tests_and_runs_the_example() {
    let build = Build::new("plain", &[]);
    assert!(build.run_tests().contains("\ntest timing::"));

    let mut example = build.program("examples/scopes.rs", "scopes", &[]);
    let timestamped = build.run(&mut example);
    assert!(timestamped.starts_with("scopes-2") && timestamped.ends_with("Z.folded\n"));
    build.run(example.arg("job.folded"));
    let expected = [
        ("loader;fetch orders", 10_000),
        ("main;job", 0),
        ("main;job;fetch users", 10_000),
        ("main;job;scopes::render", 30_000),
    ];
    for file in [timestamped.trim_end(), "job.folded"] {
        let stacks = build.stacks_in(file);
        assert_eq!(stacks.len(), expected.len());
        for ((stack, weight), (expected, least)) in stacks.iter().zip(expected) {
            assert!(stack == expected && *weight >= least, "{stacks:?}");
        }
    }
    let chart = build.stacks_in("job.chart.folded");
    assert_eq!(chart[0].0, "main;job");
    assert_eq!(chart.last().unwrap().0, "loader;fetch orders");
}

#[test]
fn the_feature_off_leaves_no_code_no_names_and_no_files() {
    let build = Build::new("off", &["-O", r#"--cfg=feature="off""#]);
    assert!(build.run_tests().contains("\ntest off::"));

    let mut example = build.program("examples/scopes.rs", "scopes", &[]);
    assert_eq!(build.run(&mut example), "");
    build.run(example.arg("job.folded"));
    assert!(!build.folder.join("job.folded").exists());
    let program = fs::read(build.folder.join("scopes")).unwrap();
    let program = String::from_utf8_lossy(&program);
    assert!(program.contains("the loader does not panic"));
    for trace in [
        "scopes::render",
        "11flame_scope8recorder",
        "11flame_scope6thread",
    ] {
        assert!(!program.contains(trace), "{trace}");
    }
}
