//! What the kernel says about the other end of a Unix socket.

use std::{ffi::CStr, io, mem::MaybeUninit, os::fd::AsRawFd, ptr};

use tokio::net::UnixStream;

use super::{Client, Scope};

const GROUP: &CStr = c"flamed";
/// The kernel's `NGROUPS_MAX`.
const MOST_GROUPS: usize = 65_536;
/// A group's entry holds the names of all its members.
const GROUP_ENTRY_BYTES: usize = 4 << 20;

/// The id of the group whose members see the host, if it exists.
#[derive(Clone, Copy)]
pub struct HostGroup(pub Option<u32>);

impl HostGroup {
    /// Done once, as a directory service could stall every new connection.
    pub fn look_up() -> Self {
        let mut entry = MaybeUninit::<libc::group>::uninit();
        let mut strings = vec![0; GROUP_ENTRY_BYTES];
        let mut found = ptr::null_mut();
        // SAFETY: the buffers are as long as stated, and `found` is null or points at `entry`.
        Self(unsafe {
            libc::getgrnam_r(
                GROUP.as_ptr(),
                entry.as_mut_ptr(),
                strings.as_mut_ptr(),
                strings.len(),
                &raw mut found,
            );
            found.as_ref().map(|group| group.gr_gid)
        })
    }

    /// Judges by the effective ids that the peer had when it connected. `admin` counts as root does.
    pub fn identify(self, stream: &UnixStream, admin: u32) -> io::Result<Client> {
        let peer = stream.peer_cred()?;
        let sees_host = match self.0 {
            _ if [0, admin].contains(&peer.uid()) => true,
            Some(gid) => peer.gid() == gid || supplementary_groups(stream)?.contains(&gid),
            None => false,
        };
        Ok(Client::Local {
            uid: peer.uid(),
            pid: peer.pid().filter(|pid| *pid > 0),
            scope: if sees_host {
                Scope::Host
            } else {
                Scope::Owner(peer.uid())
            },
        })
    }
}

fn supplementary_groups(stream: &UnixStream) -> io::Result<Vec<u32>> {
    let mut groups = vec![0_u32; MOST_GROUPS];
    let mut bytes = size_of_val(&groups[..]) as libc::socklen_t;
    // SAFETY: the kernel writes at most `bytes` bytes, which is the size of `groups`.
    let result = unsafe {
        libc::getsockopt(
            stream.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERGROUPS,
            groups.as_mut_ptr().cast(),
            &raw mut bytes,
        )
    };
    if result != 0 {
        return Err(io::Error::last_os_error());
    }
    groups.truncate(bytes as usize / size_of::<u32>());
    Ok(groups)
}
