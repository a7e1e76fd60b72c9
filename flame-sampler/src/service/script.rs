//! A script's file: its name among others of its kind, and a digest that changes with it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};
use rustix::fs::{Stat, fstat};

use super::word_list::is_listed;
use crate::track::{FileTime, Root, file_name, procfs};

/// So much of each end is read. A jar ends with the checksums of its files.
const END_BYTES: u64 = 128 << 10;
/// `/proc` rounds a process's start down to a hundredth of a second.
const START_SLACK_NANOSECONDS: u64 = 20_000_000;

/// Many programs have a script of such a name, so it goes with its folder's.
const COMMON_NAMES: &str = "__main__ app application cli entrypoint index main manage run server \
    start worker";
/// These say nothing of what is in them.
const COMMON_FOLDERS: &str = "app apps bin build code current deploy dist home html js latest lib \
    libs local opt out public release releases root run scripts server share src srv target tmp usr \
    var versions www";

pub(super) struct Script {
    pub name: String,
    /// `None` if the file cannot be read as the process found it.
    pub digest: Option<[u8; 32]>,
}

impl Script {
    pub fn unread(path: &Path) -> Self {
        Self {
            name: name_of(path),
            digest: None,
        }
    }
}

/// What a process's paths mean, and whose they are.
pub(super) struct Surroundings {
    pub user: u32,
    group: u32,
    root: Root,
    /// Its working folder, and the one in which a shell started it.
    folders: Vec<PathBuf>,
}

impl Surroundings {
    pub fn of(thread: u32) -> Option<Self> {
        let (user, group) = procfs::user_and_group_of(thread)?;
        let working = fs::read_link(format!("/proc/{thread}/cwd")).ok();
        let first = procfs::first_folder_of(thread);
        Some(Self {
            user,
            group,
            root: Root::of_process(thread)?,
            folders: working.into_iter().chain(first).collect(),
        })
    }

    /// The script at `path`, which a process opened at the monotonic time `began`.
    pub fn find(&self, path: &Path, completions: &[&str], began: u64) -> Option<Script> {
        let (path, file) = self.folders.iter().find_map(|folder| {
            [""].iter().chain(completions).find_map(|end| {
                let mut path = OsString::from(folder.join(path));
                path.push(end);
                let file = self.root.open(path.as_ref(), |_| true)?;
                Some((path, self.may_read(&file)?.then_some(file)?))
            })
        })?;
        let stat = fstat(&file).ok()?;
        let changed = FileTime::new(stat.st_ctime, stat.st_ctime_nsec as u32);
        let is_as_it_was = !changed.is_after(began + START_SLACK_NANOSECONDS);
        Some(Script {
            name: name_of(path.as_ref()),
            digest: (is_as_it_was.then(|| digest(&file, stat.st_size as u64))).flatten(),
        })
    }

    /// A process can name any path, and we may read more than it. Its user sees the digest.
    fn may_read(&self, file: &File) -> Option<bool> {
        let allows = |stat: Stat, right: u32| match self.user {
            0 => true,
            user if stat.st_uid == user => stat.st_mode & (right << 6) != 0,
            _ if stat.st_gid == self.group => stat.st_mode & (right << 3) != 0,
            _ => stat.st_mode & right != 0,
        };
        let may_enter = |folder: &Path| {
            let folder = self.root.folder(folder);
            (folder.and_then(|it| fstat(it.as_fd()).ok())).is_some_and(|stat| allows(stat, 1))
        };
        let path = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
        let may_reach = self.user == 0 || path.ancestors().skip(1).all(may_enter);
        Some(may_reach && allows(fstat(file).ok()?, 4))
    }
}

fn digest(file: &File, size: u64) -> Option<[u8; 32]> {
    let mut digest = Context::new(&SHA256);
    digest.update(&size.to_le_bytes());
    let head = size.min(END_BYTES);
    for part in [0..head, size.saturating_sub(END_BYTES).max(head)..size] {
        let mut bytes = vec![0; (part.end - part.start) as usize];
        file.read_exact_at(&mut bytes, part.start).ok()?;
        digest.update(&bytes);
    }
    digest.finish().as_ref().try_into().ok()
}

fn name_of(path: &Path) -> String {
    let name = file_name(path);
    let extension = name.rfind('.').filter(|dot| {
        let extension = &name[dot + 1..];
        extension.bytes().all(|it| it.is_ascii_lowercase())
    });
    let (stem, extension) = name.split_at(extension.unwrap_or(name.len()));
    let stem = without_version(stem);
    let folders = path.ancestors().skip(1).map(file_name);
    let mut folders = folders.filter(|_| is_listed(COMMON_NAMES, stem));
    match folders.find_map(|it| Some(telling_part(&it)?.to_owned())) {
        Some(folder) => format!("{folder}/{stem}{extension}"),
        None => format!("{stem}{extension}"),
    }
}

/// `orders` for `orders-1.4.2-SNAPSHOT`.
pub(super) fn without_version(name: &str) -> &str {
    cut_before(name, |rest| {
        let number = rest.strip_prefix('v').unwrap_or(rest);
        let after = number.trim_start_matches(|it: char| it.is_ascii_digit());
        let minor = after.strip_prefix('.').filter(|_| after != number);
        minor.is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()))
    })
}

/// The part of a folder's name that the next release's folder will have too.
fn telling_part(folder: &str) -> Option<&str> {
    let is_release = |text: &str| {
        let word = text.split(['-', '_', '.']).next().unwrap_or_default();
        let number = word.strip_prefix(['v', 'r']).unwrap_or(word);
        let is_commit = word.len() >= 7 && word.bytes().all(|it| it.is_ascii_hexdigit());
        is_commit || number.starts_with(|it: char| it.is_ascii_digit())
    };
    let name = cut_before(folder, is_release);
    let is_temporary = name.starts_with('.') || name.starts_with("tmp");
    let says_nothing = name.is_empty() || is_listed(COMMON_FOLDERS, name) || is_release(name);
    (!is_temporary && !says_nothing).then_some(name)
}

/// Up to the first `-` or `_` that is followed by what `is_tail` accepts.
fn cut_before(name: &str, is_tail: impl Fn(&str) -> bool) -> &str {
    let mut breaks = name.match_indices(['-', '_']).map(|(at, _)| at);
    &name[..(breaks.find(|at| *at > 0 && is_tail(&name[at + 1..]))).unwrap_or(name.len())]
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::kernel::monotonic_nanoseconds;

    #[test]
    fn names_tell_programs_apart_and_outlast_releases() {
        for (path, name) in [
            ("/srv/shop/releases/7/shop.py", "shop.py"),
            (
                "/srv/shop/releases/20260102T1030/src/main.py",
                "shop/main.py",
            ),
            ("/srv/shop/current/src/main.py", "shop/main.py"),
            ("/opt/billing-v2.3.1/dist/index.js", "billing/index.js"),
            ("/opt/billing/fa3c09d/./index.js", "billing/index.js"),
            ("/usr/src/app/app.js", "app.js"),
            ("/opt/orders-1.4.2-SNAPSHOT.jar", "orders.jar"),
            ("/usr/local/bin/backup-2.sh", "backup-2.sh"),
            ("/usr/bin/gunicorn", "gunicorn"),
        ] {
            assert_eq!(name_of(path.as_ref()), name);
        }
    }

    #[test]
    fn a_script_is_read_only_if_its_user_could_read_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("job.sh");
        fs::write(&path, "true").unwrap();
        let stranger = Surroundings {
            user: 54_321,
            group: 54_321,
            root: Root::own().unwrap(),
            folders: vec![folder.path().into()],
        };
        for (modes, is_read) in [
            ([0o755, 0o644], true),
            ([0o755, 0o640], false),
            ([0o750, 0o644], false),
        ] {
            for (path, mode) in [folder.path(), &path].into_iter().zip(modes) {
                fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
            }
            let found = stranger.find("job.sh".as_ref(), &[], monotonic_nanoseconds());
            assert_eq!(
                found.and_then(|it| it.digest).is_some(),
                is_read,
                "{modes:?}"
            );
        }
    }
}
