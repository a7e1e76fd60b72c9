//! The programs that `cargo xtask test --full` installs beside the build.

/// The full path of `path` in `target/runtimes`.
pub fn tool(path: &str) -> String {
    let test = std::env::current_exe().expect("a test knows its own path");
    let target = test
        .ancestors()
        .nth(3)
        .expect("tests run from target/PROFILE/deps");
    target.join("runtimes").join(path).display().to_string()
}
