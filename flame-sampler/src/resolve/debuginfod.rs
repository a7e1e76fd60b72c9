//! Fetching debug files by build id from the servers in `DEBUGINFOD_URLS`, on a thread of its own.
//!
//! The cache is shared with gdb and elfutils: `BUILD_ID/debuginfo`, empty if no server had the file.

use std::env;
use std::error::Error;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::track::FileKey;

/// How long a file that no server had is not asked for again; elfutils' default.
const MISS_LIFETIME: Duration = Duration::from_secs(600);
const CONNECT_TIME_LIMIT: Duration = Duration::from_secs(5);
const DEFAULT_MAX_SECONDS: u64 = 300;
const DEFAULT_MAX_BYTES: u64 = 1 << 30;
/// Any user can run binaries with new build ids.
const MAX_WAITING: usize = 256;
const MAX_CACHE_BYTES: u64 = 8 << 30;
const FOLDER_BYTES: u64 = 4096;
const MAX_BUILD_ID_DIGITS: usize = 128;

pub(super) struct Debuginfod {
    cache: PathBuf,
    requests: mpsc::Sender<String>,
    /// Each build id asked for, and whether its file has arrived.
    answers: mpsc::Receiver<(String, bool)>,
    waiting: HashMap<String, Vec<FileKey>>,
}

impl Debuginfod {
    /// `None` unless servers are configured.
    pub fn from_environment() -> Option<Self> {
        let servers = Servers::parse(&env::var("DEBUGINFOD_URLS").ok()?)?;
        if servers.has_signed {
            tracing::warn!(
                "servers under ima:enforcing in DEBUGINFOD_URLS are not asked, as their signatures \
                 cannot be checked here; `debuginfod-find debuginfo BINARY` fetches a file for us"
            );
        }
        let Some(cache) = cache_folder() else {
            tracing::warn!("debuginfod is off for want of a cache; set DEBUGINFOD_CACHE_PATH");
            return None;
        };
        let (requests, asked) = mpsc::channel::<String>();
        let (answer, answers) = mpsc::channel();
        let folder = cache.clone();
        let download = move || {
            let downloader = Downloader::new(servers, folder);
            for id in asked {
                let has_arrived = downloader.fetch(&id);
                if answer.send((id, has_arrived)).is_err() {
                    break;
                }
            }
        };
        let thread = std::thread::Builder::new().name("flame-download".into());
        thread.spawn(download).ok()?;
        Some(Self {
            cache,
            requests,
            answers,
            waiting: HashMap::default(),
        })
    }

    /// The debug file if the cache has it. Otherwise it is asked for on behalf of `binary`.
    pub fn get(&mut self, build_id: &str, binary: FileKey) -> Option<File> {
        if !(1..=MAX_BUILD_ID_DIGITS).contains(&build_id.len()) {
            return None;
        }
        if let Ok(file) = File::open(entry_path(&self.cache, build_id))
            && let Ok(metadata) = file.metadata()
        {
            if metadata.len() > 0 {
                return Some(file);
            }
            let age = metadata.modified().ok()?.elapsed().unwrap_or_default();
            if age < MISS_LIFETIME {
                return None;
            }
        }
        if !self.waiting.contains_key(build_id) {
            (self.waiting.len() < MAX_WAITING).then_some(())?;
            self.requests.send(build_id.into()).ok()?;
        }
        let binaries = self.waiting.entry(build_id.into()).or_default();
        if !binaries.contains(&binary) {
            binaries.push(binary);
        }
        None
    }

    /// The binaries whose debug files have arrived, waiting for the rest at most `patience`.
    pub fn take_arrivals(&mut self, patience: Duration) -> Vec<FileKey> {
        let deadline = Instant::now() + patience;
        let mut served = Vec::new();
        while !self.waiting.is_empty() {
            let left = deadline.saturating_duration_since(Instant::now());
            let Ok((id, has_arrived)) = self.answers.recv_timeout(left) else {
                if !patience.is_zero() {
                    let count = self.waiting.len();
                    tracing::warn!(
                        "{count} debug files did not come from debuginfod within {patience:?}; \
                         `debuginfod-find debuginfo BINARY` fetches one for the next run"
                    );
                }
                break;
            };
            let binaries = self.waiting.remove(&id).filter(|_| has_arrived);
            served.extend(binaries.into_iter().flatten());
        }
        served
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
struct Servers {
    urls: Vec<String>,
    /// Whether there are others, whose files count only with a valid IMA signature.
    has_signed: bool,
}

impl Servers {
    /// As in elfutils, a policy holds for the servers after it. `None` if there is no server.
    fn parse(list: &str) -> Option<Self> {
        let (mut servers, mut is_enforcing) = (Self::default(), false);
        for word in list.split_whitespace() {
            match word {
                "ima:enforcing" => is_enforcing = true,
                "ima:ignore" => is_enforcing = false,
                _ if !word.contains("://") => {}
                _ if is_enforcing => servers.has_signed = true,
                url => servers.urls.push(url.trim_end_matches('/').into()),
            }
        }
        (servers != Self::default()).then_some(servers)
    }
}

fn cache_folder() -> Option<PathBuf> {
    let folder = |name| {
        env::var_os(name)
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
    };
    folder("DEBUGINFOD_CACHE_PATH").or_else(|| {
        let caches = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
        Some(caches?.join("debuginfod_client"))
    })
}

fn entry_path(cache: &Path, build_id: &str) -> PathBuf {
    cache.join(build_id).join("debuginfo")
}

struct Downloader {
    agent: Agent,
    servers: Servers,
    cache: PathBuf,
    max_bytes: u64,
}

impl Downloader {
    fn new(servers: Servers, cache: PathBuf) -> Self {
        let limit = |name| env::var(name).ok()?.parse().ok().filter(|it| *it > 0);
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|it| Certificate::from_der(it).to_owned());
        #[allow(
            deprecated,
            reason = "gRPC uses ring too, and a second provider is a large C build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
            .unversioned_rustls_crypto_provider(provider.into());
        let seconds = limit("DEBUGINFOD_MAXTIME").unwrap_or(DEFAULT_MAX_SECONDS);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(CONNECT_TIME_LIMIT))
            .timeout_global(Some(Duration::from_secs(seconds.min(u32::MAX.into()))));
        Self {
            agent: config.build().into(),
            servers,
            cache,
            max_bytes: limit("DEBUGINFOD_MAXSIZE").unwrap_or(DEFAULT_MAX_BYTES),
        }
    }

    fn fetch(&self, build_id: &str) -> bool {
        if let Err(error) = prune(&self.cache, MAX_CACHE_BYTES) {
            tracing::warn!(
                "cannot make room in {:?}: {error}; delete it to fetch debug files again",
                self.cache
            );
            return false;
        }
        let path = entry_path(&self.cache, build_id);
        // Noting a miss would keep gdb from asking the servers that we leave out.
        let mut is_missing = !self.servers.has_signed;
        for server in &self.servers.urls {
            match self.download(&format!("{server}/buildid/{build_id}/debuginfo"), &path) {
                Ok(()) => return true,
                Err(error)
                    if matches!(error.downcast_ref(), Some(ureq::Error::StatusCode(404))) => {}
                Err(error) => {
                    // What precedes an `@` is a password.
                    let host = server.rsplit('@').next().unwrap_or_default();
                    tracing::warn!("cannot fetch debug file {build_id} from {host}: {error}");
                    is_missing = false;
                }
            }
        }
        if is_missing && let Err(error) = store(&path, io::empty()) {
            tracing::warn!("cannot write {path:?}: {error}");
        }
        false
    }

    fn download(&self, url: &str, path: &Path) -> Result<(), Box<dyn Error>> {
        let body = self.agent.get(url).call()?.into_body();
        Ok(store(
            path,
            body.into_with_config().limit(self.max_bytes).reader(),
        )?)
    }
}

/// Removes the debug files that were read longest ago, until the rest take at most `max_bytes`.
fn prune(cache: &Path, max_bytes: u64) -> io::Result<()> {
    let entries = fs::read_dir(cache).into_iter().flatten().flatten();
    let mut files = Vec::from_iter(entries.filter_map(|entry| {
        let metadata = entry.path().join("debuginfo").metadata().ok()?;
        // An empty one notes a miss, and its folder takes room too.
        Some((
            metadata.accessed().ok()?,
            metadata.len().max(FOLDER_BYTES),
            entry.path(),
        ))
    }));
    files.sort_unstable();
    let mut total: u64 = files.iter().map(|(_, bytes, _)| bytes).sum();
    for (_, bytes, folder) in files {
        if total <= max_bytes {
            break;
        }
        match fs::remove_file(folder.join("debuginfo")) {
            // Another sampler shares the cache.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed?,
        }
        // gdb may keep sources there, which are not ours to remove.
        let _ = fs::remove_dir(folder);
        total -= bytes;
    }
    Ok(())
}

/// Other readers of the cache never see half a file.
fn store(path: &Path, mut contents: impl io::Read) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut contents, &mut file)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs::FileTimes;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_full_cache_loses_the_files_read_longest_ago() {
        let cache = tempfile::tempdir().unwrap();
        for (id, days) in [("aa", 1), ("bb", 3), ("cc", 2)] {
            let path = entry_path(cache.path(), id);
            store(&path, &[0; 10_000][..]).unwrap();
            let read = SystemTime::now() - Duration::from_secs(days * 86_400);
            let times = FileTimes::new().set_accessed(read);
            File::open(path).unwrap().set_times(times).unwrap();
        }

        prune(cache.path(), 25_000).unwrap();

        let kept = ["aa", "bb", "cc"].map(|id| cache.path().join(id).exists());
        assert_eq!(kept, [true, false, true]);
    }
}
