//! Sampling that is under way, in this process or in the daemon.

use std::io::{self, ErrorKind};
use std::process::{Child, Command};

use anyhow::Result;
use flame_profile::SampleStats;
use flame_sampler::{Batch, Held, Sampler};

use crate::daemon::Session;
use crate::terminal;

pub enum Recording {
    Here(Sampler),
    InDaemon(Session, Option<Held>),
}

impl Recording {
    /// Starts `command`, or lets go of the process that is held for it.
    pub fn launch(&mut self, command: Command) -> io::Result<Child> {
        match self {
            Self::Here(sampler) => sampler.spawn(command),
            Self::InDaemon(_, held) => held.take().ok_or(ErrorKind::NotFound)?.release(),
        }
    }

    /// The process whose end we must watch for. The daemon watches its own targets.
    pub fn process(&self) -> Option<u32> {
        match self {
            Self::Here(sampler) => sampler.process(),
            Self::InDaemon(..) => None,
        }
    }

    pub fn samples_taken(&self) -> Option<u64> {
        match self {
            Self::Here(sampler) => Some(sampler.samples_taken()),
            Self::InDaemon(session, _) => session.samples_taken(),
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Self::InDaemon(session, _) if session.has_ended())
    }

    pub fn pause(&self) -> Result<()> {
        match self {
            Self::Here(sampler) => sampler.pause()?,
            Self::InDaemon(session, _) => session.pause(),
        }
        Ok(())
    }

    /// Follows [`Self::pause`].
    pub fn finish(self) -> Result<Batch> {
        match self {
            Self::Here(sampler) => Ok(sampler.stop()?),
            Self::InDaemon(session, _) => batch_of(session),
        }
    }
}

fn batch_of(session: Session) -> Result<Batch> {
    let (summary, profile) = session.finish()?;
    summary.warnings.iter().for_each(terminal::warn);
    let mut stats = SampleStats::default();
    stats += summary.stats.unwrap_or_default();
    Ok(Batch {
        profile,
        stats,
        unread: Vec::new(),
        surveyed: Vec::new(),
    })
}
