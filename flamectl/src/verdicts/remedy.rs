//! How to get the name of a function that has none.

use std::fs::File;
use std::io::Read;
use std::process::{Command, Stdio};

use flame_analysis::verdict::Unnamed;

/// Linkers put the build id among a file's first bytes.
const HEAD_BYTES: u64 = 4096;

pub fn for_names(code: &Unnamed) -> String {
    let package = match code {
        Unnamed::InFile { module, build } => debian_package(module, build),
        Unnamed::Generated => None,
    };
    code.remedy(package.as_deref())
}

/// The package that installed this very build on this machine.
fn debian_package(module: &str, build: &str) -> Option<String> {
    // The name is any user's, and goes into a pattern.
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "+-._".contains(it);
    if build.is_empty() || !module.chars().all(is_plain) {
        return None;
    }
    let mut search = Command::new("dpkg-query");
    search.args(["--search", &format!("*/{module}")]);
    let found = search.stderr(Stdio::null()).output().ok()?;
    String::from_utf8_lossy(&found.stdout)
        .lines()
        .find_map(|line| {
            let (package, path) = line.split_once(": ")?;
            let mut head = Vec::new();
            File::open(path)
                .ok()?
                .take(HEAD_BYTES)
                .read_to_end(&mut head)
                .ok()?;
            let digits = String::from_iter(head.iter().map(|byte| format!("{byte:02x}")));
            let name = package.split([':', ',']).next()?;
            digits.contains(build).then(|| name.into())
        })
}
