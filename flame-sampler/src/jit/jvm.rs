//! Asking a running JVM to write its perf map, through HotSpot's attach protocol.
//!
//! The JVM opens `/tmp/.java_pid<pid>` when it gets SIGQUIT while `/tmp/.attach_pid<pid>` exists.
//! A request is a version, a command and three arguments, each ending in a zero byte.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, Mode, OFlags, openat, unlinkat};
use rustix::process::{Gid, Signal, Uid, geteuid, pidfd_send_signal};
use rustix::thread;

use super::JitProcess;
use crate::track::{Root, procfs};

const REQUEST: &[u8] = b"1\0jcmd\0Compiler.perfmap\0\0\0";
const PATIENCE: Duration = Duration::from_secs(2);
/// Waiting for the socket, then for the answer, with some slack.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(5);

/// Runs on a thread of its own, which takes the JVM's user and group and then ends.
pub(super) fn request_perf_map(jvm: &JitProcess) -> io::Result<()> {
    let ended = || io::Error::other("it has ended");
    let folder = jvm.temporary_folder.as_ref().ok_or_else(ended)?;
    let effective = |field| {
        procfs::status_field(jvm.task.pid, field)?
            .split('\t')
            .nth(1)?
            .parse()
            .ok()
    };
    let (uid, gid) = effective("Uid:").zip(effective("Gid:")).ok_or_else(ended)?;
    let attach = || {
        become_user(Uid::from_raw(uid), Gid::from_raw(gid))?;
        let socket = connect(jvm, folder).or_else(|_| wake_listener(jvm, folder))?;
        ask(&socket)
    };
    std::thread::scope(|scope| scope.spawn(attach).join()).unwrap_or_else(|_| Err(ended()))
}

/// These calls change the calling thread alone. Its real and saved ids stay, or the user could
/// signal it, and so kill the profiler.
fn become_user(uid: Uid, gid: Gid) -> io::Result<()> {
    if geteuid().is_root() {
        thread::set_thread_groups(&[])?;
    }
    thread::set_thread_res_gid(None, gid, None)?;
    Ok(thread::set_thread_res_uid(None, uid, None)?)
}

fn wake_listener(jvm: &JitProcess, folder: &Root) -> io::Result<UnixStream> {
    // Without a handler, as under -Xrs or early in its start, the signal would kill the JVM.
    let caught = procfs::status_field(jvm.task.pid, "SigCgt:");
    let caught = caught
        .and_then(|mask| u64::from_str_radix(&mask, 16).ok())
        .unwrap_or(0);
    let handles_quit = caught & (1 << (Signal::QUIT.as_raw() - 1)) != 0;
    let Some(pidfd) = jvm.pidfd.as_ref().filter(|_| handles_quit) else {
        return Err(io::Error::other("it does not handle SIGQUIT"));
    };
    let trigger = format!(".attach_pid{}", jvm.own_pid);
    let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
    openat(folder, &trigger, flags, Mode::RUSR | Mode::WUSR)?;
    let connected = pidfd_send_signal(pidfd, Signal::QUIT)
        .map_err(io::Error::from)
        .and_then(|()| {
            let started = Instant::now();
            loop {
                match connect(jvm, folder) {
                    Err(_) if started.elapsed() < PATIENCE => {
                        std::thread::sleep(Duration::from_millis(10))
                    }
                    outcome => return outcome,
                }
            }
        });
    unlinkat(folder, &trigger, AtFlags::empty())?;
    connected
}

/// Follows no link, and talks to nothing but the JVM itself.
fn connect(jvm: &JitProcess, folder: &Root) -> io::Result<UnixStream> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = openat(
        folder,
        format!(".java_pid{}", jvm.own_pid),
        flags,
        Mode::empty(),
    )?;
    let socket = UnixStream::connect(format!("/proc/self/fd/{}", handle.as_raw_fd()))?;
    if rustix::net::sockopt::socket_peercred(&socket)?
        .pid
        .as_raw_pid() as u32
        != jvm.task.pid
    {
        return Err(io::Error::other("another process has its attach socket"));
    }
    Ok(socket)
}

fn ask(mut socket: &UnixStream) -> io::Result<()> {
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(REQUEST)?;
    let mut answer = Vec::new();
    socket.take(4096).read_to_end(&mut answer)?;
    if answer.starts_with(b"0\n") {
        Ok(())
    } else {
        Err(io::Error::other(
            "it has no Compiler.perfmap command, which came with JDK 16",
        ))
    }
}
