//! systemd's services, and which program is the main one of each.
//!
//! Only systemd knows its main process, and it says so only over D-Bus. So this goes by what a unit's
//! cgroup shows now, which is the same for a sampler that did not see the unit start.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::lineage::{Lineage, Run};
use super::programs::Programs;
use crate::track::{Deadline, cgroup_path, cgroups, procfs};

const MAX_PROCESSES: usize = 1024;
const MAX_CANDIDATES: usize = 8;
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// The service whose cgroup this is or lies in, without the numbers of a single start or connection.
pub(super) fn service_name(cgroup: &str) -> Option<String> {
    let unit = cgroup_path::systemd_unit(cgroup)?;
    let name = unit.strip_suffix(".service")?;
    let is_number =
        |text: &str| (text.chars()).all(|it| it.is_ascii_hexdigit() || "-_.:".contains(it));
    let is_transient = name.strip_prefix("run-").is_some_and(|rest| {
        let id = rest.strip_prefix(['p', 'r', 'u']).unwrap_or_default();
        !id.is_empty() && is_number(&id.replace("-i", ""))
    });
    match name.split_once('@') {
        Some(("user", _)) => None,
        Some((template, it)) if is_number(it) && (it.contains('-') || it.len() >= 16) => {
            Some(format!("{template}@.service"))
        }
        _ => (!is_transient).then(|| unit.into()),
    }
}

#[derive(Default)]
pub(super) struct Units {
    /// By the unit's cgroup.
    mains: HashMap<String, Main>,
    deadline: Deadline,
}

struct Main {
    /// `None` if the cgroup itself has no process.
    process: Option<(u32, Arc<Run>)>,
    found_at: Instant,
}

impl Units {
    pub fn is_main(
        &mut self,
        program: &str,
        cgroup: &str,
        lineage: &mut Lineage,
        programs: &mut Programs,
    ) -> bool {
        let Some(end) = cgroup.rfind(".service") else {
            return false;
        };
        let cgroup = &cgroup[..end + ".service".len()];
        let holds = |main: &Main| match &main.process {
            Some((pid, run)) => lineage.member_of(run, *pid).is_some(),
            None => main.found_at.elapsed() < LOOK_AGAIN_AFTER / 60,
        };
        if !self.mains.get(cgroup).is_some_and(holds) {
            let last = self.mains.remove(cgroup).and_then(|it| it.process);
            let main = Main {
                // A unit that has ended keeps its main program for its last samples.
                process: self.find_main(cgroup, lineage, programs).or(last),
                found_at: Instant::now(),
            };
            self.mains.insert(cgroup.into(), main);
        }
        (self.mains[cgroup].process.as_ref()).is_some_and(|(pid, run)| {
            programs.of(run, lineage.member_of(run, *pid)).name == program
        })
    }

    pub fn sweep(&mut self) {
        (self.mains).retain(|_, main| main.found_at.elapsed() < LOOK_AGAIN_AFTER);
    }

    /// The oldest process without a parent in the unit. One that is named like the unit goes first,
    /// as others may be left from its last start.
    fn find_main(
        &mut self,
        cgroup: &str,
        lineage: &mut Lineage,
        programs: &mut Programs,
    ) -> Option<(u32, Arc<Run>)> {
        let mut pids = cgroups::processes_in(cgroup.as_ref())?;
        pids.truncate(MAX_PROCESSES);
        let culprit = (*pids.first()?).into();
        let roots = self.deadline.run(culprit, move || oldest_roots(&pids))?;
        let unit = cgroup_path::systemd_unit(cgroup)?;
        let unit = unit.split(['@', '.']).next()?;
        let candidates = (roots.into_iter()).filter_map(|pid| {
            let run = lineage.run_of(pid)?;
            let name = &programs.of(&run, lineage.member_of(&run, pid)).name;
            let is_alike = name.starts_with(unit) || unit.starts_with(name);
            Some(((name != unit, !is_alike), (pid, run)))
        });
        Some(candidates.min_by_key(|(rank, _)| *rank)?.1)
    }
}

fn oldest_roots(pids: &[u32]) -> Vec<u32> {
    let stats = pids.iter().filter_map(|pid| procfs::stat(*pid));
    let mut roots = Vec::from_iter(stats.filter(|it| !pids.contains(&(it.ppid as u32))));
    roots.sort_by_key(|it| (it.starttime, it.pid));
    (roots.iter().take(MAX_CANDIDATES).map(|it| it.pid as u32)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lasting_services_have_names() {
        for (unit, name) in [
            ("nginx.service/workers", Some("nginx.service")),
            (
                "postgresql@15-main.service",
                Some("postgresql@15-main.service"),
            ),
            ("redis@6379.service", Some("redis@6379.service")),
            (
                "sshd@7-10.0.0.1:22-10.0.0.2:5122.service",
                Some("sshd@.service"),
            ),
            (
                "user@1000.service/app.slice/sync.service",
                Some("sync.service"),
            ),
            ("run-reports.service", Some("run-reports.service")),
            ("user@1000.service", None),
            ("user@1000.service/init.scope", None),
            ("session-4.scope", None),
            ("run-u12.service", None),
            ("run-p811-i812.service", None),
            ("run-r3f2a9c0d4e5b46718a9b0c1d2e3f4a5b.service", None),
        ] {
            assert_eq!(service_name(&format!("/x.slice/{unit}")).as_deref(), name);
        }
    }
}
