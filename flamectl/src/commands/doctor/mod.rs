//! `flamectl doctor`.

mod host;
mod trial;

use std::process::ExitCode;

use anyhow::Result;
use flame_profile::printable;
use flame_sampler::Backend;

use super::record::choice::Choice;
use crate::daemon::{Address, Daemon};
use crate::terminal;

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Has,
    /// Something works less well, or is not set up.
    Note,
    /// A sampler cannot work.
    Lacks,
}

/// What was found and, after a semicolon, how to mend it.
struct Finding(Verdict, String);

impl Finding {
    fn has(text: impl ToString) -> Self {
        Self(Verdict::Has, text.to_string())
    }

    fn note(text: impl ToString) -> Self {
        Self(Verdict::Note, text.to_string())
    }

    fn lacks(text: impl ToString) -> Self {
        Self(Verdict::Lacks, text.to_string())
    }

    fn print(&self, subject: &str) -> Result<()> {
        let mark = match self.0 {
            Verdict::Has => "ok",
            Verdict::Note => "note",
            Verdict::Lacks => "LACKS",
        };
        terminal::print(|output| writeln!(output, "{mark:<6}{subject:<21}{}", printable(&self.1)))
    }
}

pub fn run(address: &Address) -> Result<ExitCode> {
    for (subject, finding) in host::findings(address) {
        finding.print(subject)?;
    }
    let mut usable = None;
    for (choice, backend) in [
        (Choice::Ebpf, Backend::Ebpf),
        (Choice::Perf, Backend::PerfEvents),
    ] {
        let finding = trial::run(backend);
        finding.print(&format!("trial of {choice}"))?;
        usable = usable.or((finding.0 != Verdict::Lacks).then_some(choice));
    }
    let daemon_answers = || Daemon::connect(address).is_ok_and(|mut it| it.status().is_ok());
    if (address.is_remote() || !matches!(usable, Some(Choice::Ebpf))) && daemon_answers() {
        usable = Some(Choice::Daemon);
    }
    terminal::print(|output| match usable {
        Some(choice) => writeln!(output, "\nrecord would sample with {choice}"),
        None => writeln!(output, "\nrecord cannot sample; mend one of the two trials"),
    })?;
    Ok(usable.map_or(ExitCode::FAILURE, |_| ExitCode::SUCCESS))
}
