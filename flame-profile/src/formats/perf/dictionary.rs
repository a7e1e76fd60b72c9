//! What the numbers in one lexer's tokens stand for in the profile.

use super::lexer::Definition;
use super::site::Site;
use crate::formats::perf_events::{EventId, Events};
use crate::{Frame, FrameId, LabelsId, NameId, Profile, label};

pub(super) struct Dictionary {
    /// The frames of all sites, each site's innermost first.
    frames: Vec<FrameId>,
    /// Where each site's frames start, and where the last one's end.
    bounds: Vec<usize>,
    pub sources: Vec<(NameId, u32)>,
    pub tasks: Vec<Task>,
    without_ids: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Task {
    pub labels: LabelsId,
    pub event: EventId,
    pub has_id: bool,
    pub is_java: bool,
}

impl Dictionary {
    pub fn new(without_ids: bool) -> Self {
        Self {
            frames: Vec::new(),
            bounds: vec![0],
            sources: Vec::new(),
            tasks: Vec::new(),
            without_ids,
        }
    }

    /// Innermost first.
    #[inline]
    pub fn frames(&self, site: u32) -> &[FrameId] {
        &self.frames[self.bounds[site as usize]..self.bounds[site as usize + 1]]
    }

    pub fn define(&mut self, definition: Definition, profile: &mut Profile, events: &mut Events) {
        match definition {
            Definition::Site(site) => self.define_site(&site, profile),
            Definition::Source(file, line) => self.sources.push((profile.intern_name(&file), line)),
            Definition::Task {
                comm,
                pid,
                tid,
                event,
            } => {
                let name = comm.replace(' ', "_");
                // perf's comm is that of the thread.
                let names = [(label::COMM, name.as_str()), (label::THREAD, &name)];
                let ids = [(label::PID, &*pid), (label::TID, &tid)];
                let labels =
                    (names.into_iter()).chain(ids.into_iter().filter(|_| !self.without_ids));
                let known = labels.filter(|(_, value)| !value.is_empty());
                self.tasks.push(Task {
                    labels: profile.intern_labels(known),
                    event: events.id(event),
                    has_id: !tid.is_empty(),
                    is_java: comm.starts_with("java"),
                });
            }
        }
    }

    fn define_site(&mut self, site: &Site, profile: &mut Profile) {
        let module = profile.intern_name(&site.module);
        for (position, function) in site.functions.iter().enumerate().rev() {
            let frame = Frame {
                module,
                offset: site.offset.filter(|_| position == 0),
                inlined: position > 0,
                ..Frame::new(profile.intern_name(function), site.kind)
            };
            self.frames.push(profile.intern_frame(frame));
        }
        self.bounds.push(self.frames.len());
    }
}
