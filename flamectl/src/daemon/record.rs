//! A recording that the daemon makes for us.

use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, bail};
use flame_profile::Profile;
use flame_proto::ProfileReceiver;
use flame_proto::v1::{self, record_request::Action, record_response::Part};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use super::{Address, Daemon, failed_call};

/// A thread reads the answer, so the connection is served whatever the caller waits for.
pub struct Session {
    pub started: v1::RecordStarted,
    requests: mpsc::UnboundedSender<v1::RecordRequest>,
    samples: watch::Receiver<Option<u64>>,
    reader: JoinHandle<Result<(v1::RecordSummary, Profile)>>,
}

impl Daemon<'_> {
    /// Returns once the target is being sampled.
    pub fn record(mut self, start: v1::RecordStart) -> Result<Session> {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let action = Some(Action::Start(start));
        requests.send(v1::RecordRequest { action })?;
        let opened = self.runtime.block_on(async {
            let call = self.client.record(UnboundedReceiverStream::new(outgoing));
            let mut answer = call.await?.into_inner();
            Ok((answer.message().await?, answer))
        });
        let (first, answer) = opened.map_err(|status| failed_call(self.address, &status))?;
        let Some(Part::Started(started)) = first.and_then(|message| message.part) else {
            bail!("flamed did not start the recording; see its log");
        };
        let (progress, samples) = watch::channel(None);
        let address = self.address.clone();
        let Self {
            client, runtime, ..
        } = self;
        let reader = thread::spawn(move || {
            let _keeps_the_connection = client;
            runtime.block_on(read(answer, &progress, &address))
        });
        Ok(Session {
            started,
            requests,
            samples,
            reader,
        })
    }
}

impl Session {
    pub fn samples_taken(&self) -> Option<u64> {
        *self.samples.borrow()
    }

    /// Whether the daemon has sent the profile, or has failed.
    pub fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }

    pub fn pause(&self) {
        let action = Some(Action::Stop(v1::RecordStop {}));
        // It fails only if the recording is over.
        let _ = self.requests.send(v1::RecordRequest { action });
    }

    /// Waits for the profile.
    pub fn finish(self) -> Result<(v1::RecordSummary, Profile)> {
        let read = self.reader.join();
        read.map_err(|_| anyhow!("reading flamed's answer failed; report the lines above"))?
    }
}

async fn read(
    mut answer: Streaming<v1::RecordResponse>,
    samples: &watch::Sender<Option<u64>>,
    address: &Address,
) -> Result<(v1::RecordSummary, Profile)> {
    let failed = |status| failed_call(address, &status);
    let (mut summary, mut receiver) = (None, ProfileReceiver::default());
    while let Some(message) = answer.message().await.map_err(failed)? {
        match message.part {
            Some(Part::Progress(progress)) => _ = samples.send(progress.samples),
            Some(Part::Summary(part)) => summary = Some(part),
            Some(Part::Chunk(part)) => receiver.push(part)?,
            Some(Part::Started(_)) | None => {}
        }
    }
    let summary = summary.context("flamed's answer has no summary; see its log")?;
    Ok((summary, receiver.finish()?))
}
