//! Starting, draining and stopping.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};

use flame_ebpf::member;
use flame_profile::Profile;
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::collector::{Collector, Remote, Request};
use crate::kernel::{self, Cpus, Members, TableMaps};
use crate::perf::{self, PerfEvents};
use crate::resolve::{self, Resolver};
use crate::source::Source;
use crate::track::{self, Processes};
use crate::{Backend, Error, MAX_HZ, Options, Stats, Target};

/// The samples taken between two drains.
#[derive(Debug)]
pub struct Batch {
    /// Has the columns of [`Profile::cpu`], and as its duration the time since the last drain.
    pub profile: Profile,
    /// The quality of these samples, and what was lost meanwhile.
    pub stats: Stats,
}

/// A running profiler. Dropping it ends sampling.
///
/// The program must call [`run_helper_if_requested`](crate::run_helper_if_requested) first.
pub struct Sampler {
    remote: Remote,
    handle: Handle,
    process: Option<u32>,
    /// As it was before the sampler raised it.
    descriptor_limit: Rlimit,
    threads: Vec<JoinHandle<()>>,
}

/// What the caller's thread keeps of a backend.
enum Handle {
    Ebpf {
        cpus: Arc<Cpus>,
        members: Option<Arc<Members>>,
    },
    PerfEvents(perf::Handle),
}

impl Sampler {
    /// Sets up the backend and starts its timers.
    pub fn start(options: Options) -> Result<Self, Error> {
        if !(1..=MAX_HZ).contains(&options.hz) {
            return Err(Error::Rate(options.hz));
        }
        track::procfs::check_namespace()?;
        let root = match options.target {
            Target::Process(pid) => Some(track::procfs::process_of_thread(pid)?),
            _ => None,
        };
        kernel::check_architecture()?;
        let descriptor_limit = track::raise_descriptor_limit();
        let opened = match options.backend {
            Backend::Ebpf => open_ebpf(&options),
            Backend::PerfEvents => open_perf_events(&options, root),
        };
        let (feed, tables, handle) = opened.inspect_err(|_| {
            // A later sampler must find the limit that commands are to inherit.
            let _ = setrlimit(Resource::Nofile, descriptor_limit);
        })?;
        let members = match &handle {
            Handle::Ebpf { members, .. } => members.clone(),
            Handle::PerfEvents(_) => None,
        };
        let code = Arc::clone(&tables.processes);
        let (queue, messages) = resolve::queue();
        let resolver_options = options.clone();
        let resolver = spawn("flame-resolve", move || {
            Resolver::new(&resolver_options, tables).run(&messages);
        })?;

        let mut processes = Processes::new(members.clone());
        if let (Some(root), Some(members)) = (root, &members) {
            // The root goes first, so that the kernel marks the children born during the search.
            members.set(root, member::SAMPLED);
            for pid in track::procfs::descendants(root) {
                members.set(pid, member::SAMPLED);
            }
        }
        if let Some(root) = root {
            processes.space_of(root);
        }
        let (collector, remote) = Collector::start(&options, feed, processes, code, queue)?;
        let collector = spawn("flame-collect", move || collector.run())?;
        Ok(Self {
            remote,
            handle,
            process: root,
            descriptor_limit,
            threads: vec![collector, resolver],
        })
    }

    /// Starts `command`. Under [`Target::Spawned`] it is sampled from its first instruction.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let limit = self.descriptor_limit;
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, limit)?)) };
        match &self.handle {
            Handle::Ebpf {
                members: Some(members),
                ..
            } => self.spawn_as_member(command, members),
            Handle::PerfEvents(perf::Handle {
                launcher: Some(launcher),
                ..
            }) => launcher.spawn(command),
            _ => command.spawn(),
        }
    }

    fn spawn_as_member(&self, command: &mut Command, members: &Members) -> io::Result<Child> {
        // Once the resolver has answered it has started its helper, which must not be marked.
        self.remote.ask(Request::Ping).map_err(io::Error::other)?;
        let own_pid = std::process::id();
        let before = members.get(own_pid);
        members.set(own_pid, member::LAUNCHER);
        let child = command.spawn();
        members.set(own_pid, before);
        child
    }

    /// The pid under [`Target::Process`], which may have been given as one of its threads.
    pub fn process(&self) -> Option<u32> {
        self.process
    }

    /// The samples taken since the start, for showing progress. It never waits.
    pub fn samples_taken(&self) -> u64 {
        match &self.handle {
            Handle::Ebpf { cpus, .. } => cpus.samples(),
            Handle::PerfEvents(handle) => handle.samples_taken.load(Relaxed),
        }
    }

    /// Whether time in the kernel is sampled. Perf events may be allowed user time alone.
    pub fn sees_kernel(&self) -> bool {
        match &self.handle {
            Handle::Ebpf { .. } => true,
            Handle::PerfEvents(handle) => handle.sees_kernel,
        }
    }

    /// Everything sampled since the last drain. It waits until the frames are named.
    pub fn drain(&self) -> Result<Batch, Error> {
        self.remote.ask(Request::Drain)
    }

    /// Stops the timers for good, but leaves the naming of frames to [`Sampler::stop`].
    pub fn pause(&self) -> Result<(), Error> {
        self.remote.ask(Request::Pause)
    }

    /// Ends sampling, and returns what was sampled since the last drain.
    pub fn stop(self) -> Result<Batch, Error> {
        self.pause()?;
        self.drain()
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.remote.tell(Request::Quit);
        for thread in self.threads.drain(..) {
            // A panic has been printed already, and drains report it as `Error::Stopped`.
            let _ = thread.join();
        }
    }
}

type Opened = (Box<dyn Source>, TableMaps, Handle);

fn open_ebpf(options: &Options) -> Result<Opened, Error> {
    let cgroup_id = match &options.target {
        Target::Cgroup(path) => Some(track::cgroups::id_of(path)?),
        _ => None,
    };
    kernel::check_support()?;
    let kernel::Loaded {
        feed,
        tables,
        members,
    } = kernel::load(options, cgroup_id)?;
    let cpus = Arc::clone(feed.cpus());
    Ok((Box::new(feed), tables, Handle::Ebpf { cpus, members }))
}

fn open_perf_events(options: &Options, root: Option<u32>) -> Result<Opened, Error> {
    let (feed, handle) = PerfEvents::open(options, root)?;
    let tables = TableMaps::without_kernel()?;
    Ok((Box::new(feed), tables, Handle::PerfEvents(handle)))
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    let builder = thread::Builder::new().name(name.into());
    builder.spawn(work).map_err(Error::during("start a thread"))
}
