//! Finding the library of a runtime whose program only starts it.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

/// If `program` is `runtime` with any version, each `libRUNTIME` that is installed with it.
pub(crate) fn installed_libraries(program: &Path, runtime: &str) -> Vec<PathBuf> {
    let is_named = |path: &Path, start: &str| {
        let rest = path
            .file_name()
            .and_then(|it| it.to_str()?.strip_prefix(start));
        rest.is_some_and(|it| !it.starts_with(char::is_alphabetic) && !it.ends_with(".a"))
    };
    let prefix = program
        .ancestors()
        .nth(2)
        .filter(|_| is_named(program, runtime));
    let folders =
        ["lib", "lib64", &format!("lib/{ARCH}-linux-gnu")].map(|it| Some(prefix?.join(it)));
    let entries = folders
        .into_iter()
        .flatten()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten();
    let files = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_file()));
    let library = format!("lib{runtime}");
    Vec::from_iter(
        files
            .map(|it| it.path())
            .filter(|it| is_named(it, &library)),
    )
}
