//! Finding out, before anything is loaded, whether this process can sample with eBPF.

use rustix::thread::{CapabilitySet, capabilities};

use super::btf;
use crate::Error;
use crate::track::procfs;

/// The first release with `bpf_loop`.
const OLDEST_KERNEL: (u32, u32) = (5, 17);

/// Each known reason why this process cannot sample with eBPF. It loads nothing.
pub fn ebpf_obstacles() -> Vec<Error> {
    let checks = [
        check_architecture(),
        check_running_release(),
        btf::offsets(false).map(drop),
        check_capabilities(),
        procfs::check_namespace(),
    ];
    checks.into_iter().filter_map(Result::err).collect()
}

/// The checks that cost nothing. Loading reads the BTF.
pub(crate) fn check_support() -> Result<(), Error> {
    check_running_release().and_then(|()| check_capabilities())
}

pub(crate) fn check_architecture() -> Result<(), Error> {
    (std::env::consts::ARCH == flame_unwind::arch::machine::NAME)
        .then_some(())
        .ok_or(Error::Architecture)
}

fn check_running_release() -> Result<(), Error> {
    check_release(&rustix::system::uname().release().to_string_lossy())
}

fn check_capabilities() -> Result<(), Error> {
    let held = capabilities(None).map_err(Error::during("read the capabilities"))?;
    let suffices = |needed| held.effective.contains(needed);
    if suffices(CapabilitySet::SYS_ADMIN) || suffices(CapabilitySet::BPF | CapabilitySet::PERFMON) {
        Ok(())
    } else {
        Err(Error::NoPrivilege)
    }
}

fn check_release(release: &str) -> Result<(), Error> {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    let version = match (numbers.next(), numbers.next()) {
        (Some(Ok(major)), Some(Ok(minor))) => (major, minor),
        _ => return Ok(()),
    };
    // Red Hat's 5.14 has `bpf_loop` from 9.1 on. If it does not, the load says so.
    if version >= OLDEST_KERNEL || release.contains(".el9") {
        Ok(())
    } else {
        Err(Error::KernelTooOld(release.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::check_release;

    #[test]
    fn kernels_before_5_17_are_too_old() {
        for old in ["4.19.0-27-amd64", "5.4.0", "5.15.0-91-generic", "5.16.20"] {
            assert!(check_release(old).unwrap_err().to_string().contains(old));
        }
        for new in ["5.17.0", "6.1.0-18-cloud-amd64", "7.0-rc1", "10.2.1"] {
            assert!(check_release(new).is_ok());
        }
    }
}
