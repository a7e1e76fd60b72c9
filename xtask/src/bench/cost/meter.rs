//! What processes and their BPF objects have used.

use std::fs;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use anyhow::{Context, Result, ensure};

const BPF_ENABLE_STATS: libc::c_int = 32;
const BPF_STATS_RUN_TIME: u32 = 0;
const BPF_MAP_TYPE_RINGBUF: f64 = 27.0;
const BPF_PROG_TYPE_RAW_TRACEPOINT: f64 = 17.0;
const BPF_PROG_TYPE_TRACING: f64 = 26.0;
const RESET_PEAK: &str = "5";
const HELPER: &str = "flame-parser";

/// The kernel times every BPF program while the descriptor is open.
pub fn time_programs() -> Result<OwnedFd> {
    let kind = BPF_STATS_RUN_TIME;
    // SAFETY: the kernel reads the four bytes of `kind`.
    let descriptor = unsafe { libc::syscall(libc::SYS_bpf, BPF_ENABLE_STATS, &raw const kind, 4) };
    let error = io::Error::last_os_error();
    ensure!(descriptor >= 0, "cannot time BPF programs: {error}");
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}

/// The programs and maps that a process holds.
#[derive(Default)]
pub struct Bpf {
    pub seconds: f64,
    /// A part of those.
    pub tracepoint_seconds: f64,
    pub bytes: f64,
}

impl Bpf {
    pub fn of(pid: u32) -> Result<Self> {
        let files = fs::read_dir(format!("/proc/{pid}/fdinfo"))?.flatten();
        let infos = Vec::from_iter(files.filter_map(|it| fs::read_to_string(it.path()).ok()));
        Ok(Self::from_fdinfo(infos.iter().map(String::as_str)))
    }

    pub fn from_fdinfo<'a>(infos: impl Iterator<Item = &'a str>) -> Self {
        let (mut sum, mut seen) = (Self::default(), Vec::new());
        for info in infos {
            let id = (field(info, "prog_id:"), field(info, "map_id:"));
            // Links have the first too, and several descriptors may lead to one object.
            if let Some(bytes) = field(info, "memlock:").filter(|_| !seen.contains(&id)) {
                seen.push(id);
                // Before Linux 6.4 a ring reports no memory.
                let is_ring = field(info, "map_type:") == Some(BPF_MAP_TYPE_RINGBUF);
                let ring_bytes = field(info, "max_entries:").filter(|_| is_ring);
                sum.bytes += bytes.max(ring_bytes.unwrap_or(0.0));
                let seconds = field(info, "run_time_ns:").unwrap_or(0.0) / 1e9;
                let kind = field(info, "prog_type:");
                // An iterator runs in the thread that reads it, whose CPU time is counted already.
                if kind != Some(BPF_PROG_TYPE_TRACING) {
                    sum.seconds += seconds;
                }
                if kind == Some(BPF_PROG_TYPE_RAW_TRACEPOINT) {
                    sum.tracepoint_seconds += seconds;
                }
            }
        }
        sum
    }
}

/// The bytes of kernel memory that a process has mapped.
#[derive(Default)]
pub struct Mapped {
    pub perf_rings: f64,
    /// What its resident size includes of those and of its BPF maps.
    pub resident: f64,
}

impl Mapped {
    pub fn from_smaps(smaps: &str) -> Self {
        let mut sum = Self::default();
        for mapping in smaps.split("VmFlags:") {
            let bytes = |name| field(mapping, name).unwrap_or(0.0) * 1024.0;
            let is_ring = mapping.contains("anon_inode:[perf_event]");
            if is_ring {
                sum.perf_rings += bytes("Size:");
            }
            if is_ring || mapping.contains("anon_inode:bpf-map") {
                sum.resident += bytes("Rss:");
            }
        }
        sum
    }
}

/// The resident bytes of a process's program file that another process has mapped too.
pub fn shared_program_bytes(pid: u32) -> Result<f64> {
    let program = fs::read_link(format!("/proc/{pid}/exe"))?;
    let (program, smaps) = (program.to_string_lossy(), read(pid, "smaps")?);
    let mappings = smaps.split("VmFlags:").filter(|it| it.contains(&*program));
    // Pages of a new file are dirty until they are written back.
    let shared = mappings.flat_map(|it| [field(it, "Shared_Clean:"), field(it, "Shared_Dirty:")]);
    Ok(shared.flatten().sum::<f64>() * 1024.0)
}

/// The peak since the last call.
pub fn take_peak_resident_bytes(pid: u32) -> Result<f64> {
    let peak = field(&read(pid, "status")?, "VmHWM:");
    fs::write(format!("/proc/{pid}/clear_refs"), RESET_PEAK)?;
    Ok(peak.context("a measured process has ended")? * 1024.0)
}

/// The process and its descendants, parents first.
pub fn tree(root: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parents = Vec::from_iter(pids.filter_map(|pid| Some((pid, stat_field(pid, 4)? as u32))));
    let mut found = vec![root];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(parents.iter().filter(|it| it.1 == parent).map(|it| it.0));
        next += 1;
    }
    found
}

/// Between fork and exec, one shows the daemon's own name and memory, and is left out.
pub fn helpers(daemon: u32) -> impl Iterator<Item = u32> {
    let has_begun = |it: &u32| read(*it, "comm").is_ok_and(|it| it.trim() == HELPER);
    tree(daemon).into_iter().filter(has_begun)
}

/// The CPU time of a process and its descendants, living or waited for.
pub fn tree_seconds(root: u32) -> f64 {
    let of_process = |pid| {
        let children = stat_field(pid, 16)? + stat_field(pid, 17)?;
        Some(own_seconds(pid)? + children / rustix::param::clock_ticks_per_second() as f64)
    };
    tree(root).into_iter().filter_map(of_process).sum()
}

/// The CPU time of all children that this process has waited for.
pub fn children_seconds() -> f64 {
    // SAFETY: `rusage` is plain integers, and the call writes only that.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
        usage
    };
    let times = [usage.ru_utime, usage.ru_stime].into_iter();
    times
        .map(|it| it.tv_sec as f64 + it.tv_usec as f64 / 1e6)
        .sum()
}

pub fn read(pid: u32, file: &str) -> Result<String> {
    let path = format!("/proc/{pid}/{file}");
    fs::read_to_string(&path).context(path)
}

/// `/proc` has this only in hundredths of a second.
fn own_seconds(pid: u32) -> Option<f64> {
    let mut clock = 0;
    // SAFETY: `timespec` is plain integers, and each call writes only its last argument.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        let is_read = libc::clock_getcpuclockid(pid as i32, &raw mut clock) == 0
            && libc::clock_gettime(clock, &raw mut time) == 0;
        is_read.then(|| time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
    }
}

/// By its number in proc(5).
fn stat_field(pid: u32, number: usize) -> Option<f64> {
    let stat = read(pid, "stat").ok()?;
    let (_, after_name) = stat.rsplit_once(')')?;
    after_name.split_whitespace().nth(number - 3)?.parse().ok()
}

pub fn field(text: &str, name: &str) -> Option<f64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
    rest.split_whitespace().next()?.parse().ok()
}
