//! How the helper gives up its rights before it reads anything.

use std::io;

use rustix::process::{Gid, Resource, Rlimit, Uid, geteuid, getrlimit, setrlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

const NOBODY: u32 = 65_534;
const MAX_HEAP_BYTES: u64 = 4 << 30;
const MAX_OPEN_FILES: u64 = 65_536;

/// The helper has one thread, so the calls that change one thread's ids change the process's.
pub(super) fn drop_privileges() -> io::Result<()> {
    std::env::set_current_dir("/")?;
    thread::set_no_new_privs(true)?;
    if geteuid().is_root() {
        let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
        // A user namespace may have no such user. Root without capabilities is the next best.
        let _ = thread::set_thread_groups(&[])
            .and_then(|()| thread::set_thread_res_gid(group, group, group))
            .and_then(|()| thread::set_thread_res_uid(user, user, user));
    }
    let none = CapabilitySet::empty();
    thread::set_capabilities(
        None,
        CapabilitySets {
            effective: none,
            permitted: none,
            inheritable: none,
        },
    )?;
    for (resource, limit) in [
        (Resource::Core, 0),
        (Resource::Nproc, 0),
        (Resource::Data, MAX_HEAP_BYTES),
        // Split DWARF has a file for each unit.
        (Resource::Nofile, MAX_OPEN_FILES),
    ] {
        let limit = Some(
            getrlimit(resource)
                .maximum
                .map_or(limit, |hard| hard.min(limit)),
        );
        setrlimit(
            resource,
            Rlimit {
                current: limit,
                maximum: limit,
            },
        )?;
    }
    Ok(())
}
