//! Source files by build id, through elfutils' client, which shares its cache with gdb.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use flame_profile::BUILD_DIGEST_BYTES;

use super::roots::normal;

/// Someone is waiting.
const PATIENCE_SECONDS: &str = "20";

/// The file in the cache, or why there is none. `None` where no server can be asked.
pub(super) fn find(build: &str, recorded: &Path) -> Option<Result<PathBuf, String>> {
    let has_servers = env::var("DEBUGINFOD_URLS").is_ok_and(|it| !it.trim().is_empty());
    // Any other word would be taken for the path of a binary, or for an option.
    let is_id = build
        .bytes()
        .all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
        && build.len() != 2 * BUILD_DIGEST_BYTES;
    (has_servers && is_id).then(|| {
        let mut client = Command::new("debuginfod-find");
        client
            .args(["source", build])
            .arg(Path::new("/").join(normal(recorded)));
        for limit in ["DEBUGINFOD_TIMEOUT", "DEBUGINFOD_MAXTIME"] {
            client.env(limit, env::var_os(limit).unwrap_or(PATIENCE_SECONDS.into()));
        }
        let output = (client.stdin(Stdio::null()).output())
            .map_err(|error| format!("cannot run debuginfod-find: {error}"))?;
        let [path, complaint] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        match output.status.success() {
            true => Path::new(path.trim_end())
                .canonicalize()
                .map_err(|it| it.to_string()),
            false => Err(complaint.lines().last().unwrap_or("it failed").into()),
        }
    })
}
