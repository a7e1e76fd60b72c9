//! The thread that reads names while the resolver is busy, so that it finds them ready.

use std::sync::mpsc::{self, SyncSender};
use std::thread;

use super::namer::{Namer, Question};
use crate::sample::Sample;

/// Past it, names are read only when the resolver comes to their sample.
const MAX_WAITING: usize = 1024;

pub(crate) struct ReadAhead {
    namer: Namer,
    /// The thread starts at its first sample, and ends with this.
    questions: Option<SyncSender<Question>>,
}

impl ReadAhead {
    pub fn new(namer: Namer) -> Self {
        Self {
            namer,
            questions: None,
        }
    }

    pub fn offer(&mut self, sample: &Sample) {
        if sample.generated_frames.is_empty() {
            return;
        }
        let questions = self.questions.get_or_insert_with(|| {
            let (namer, (sender, receiver)) = (self.namer.clone(), mpsc::sync_channel(MAX_WAITING));
            let run = move || receiver.iter().for_each(|it| drop(namer.answer(&it)));
            let _ = thread::Builder::new().name("flame-names".into()).spawn(run);
            sender
        });
        let _ = questions.try_send(Question::of(sample, usize::MAX));
    }
}
