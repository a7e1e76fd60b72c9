//! The `Import` call.

use std::collections::BTreeMap;

use flame_profile::{Profile, label};
use flame_proto::{
    ProfileReceiver,
    v1::{self, import_request::Part},
};
use prost::Message;
use tonic::{Status, Streaming};

use super::{Service, unavailable, wire};
use crate::clock::Moment;
use flame_store::{Import, ImportError, Span};

/// As chunks. The profile takes a few times that in memory.
const LARGEST_IMPORT: usize = 32 << 20;

pub async fn store(
    service: &Service,
    mut messages: Streaming<v1::ImportRequest>,
) -> Result<v1::ImportResponse, Status> {
    let histories = service.histories()?;
    let Some(Part::Header(header)) = messages.message().await?.and_then(|it| it.part) else {
        return Err(Status::invalid_argument("send the header first"));
    };
    let span = span(header.range)?;
    check_labels(&header.labels, &service.settings.labels())?;
    let profile = receive(messages, header.rows).await?;

    let encode = move || Import::new(span, header.undated, header.labels, &profile);
    let import = tokio::task::spawn_blocking(encode).await;
    let import = import.map_err(|error| unavailable(error.into()))??;
    let stored = (histories.cpu)
        .with(|recorder| Ok(recorder.store_mut().import(import, Moment::now().wall)));
    let stored = stored.await.map_err(unavailable)?;
    flame_store::release_free_memory();
    stored.map_err(|error: ImportError| Status::resource_exhausted(error.to_string()))?;
    Ok(v1::ImportResponse {})
}

fn span(range: Option<v1::TimeRange>) -> Result<Span, Status> {
    let range = range.unwrap_or_default();
    match [range.start, range.end].map(|time| time.map(wire::wall_time)) {
        [Some(start), Some(end)] if 0 <= start && start <= end && end < i64::MAX => {
            Ok(Span { start, end })
        }
        _ => Err(Status::invalid_argument(
            "give a range that runs forward, between the years 1970 and 2262",
        )),
    }
}

/// A filter on an import's label reads imports alone, so it must not be one of the host's.
fn check_labels(
    labels: &BTreeMap<String, String>,
    own: &BTreeMap<String, String>,
) -> Result<(), Status> {
    if labels.get(label::IMPORT).is_none_or(String::is_empty) {
        return Err(Status::invalid_argument(
            "name the profile with the label import",
        ));
    }
    let is_the_hosts = |&(key, value): &(&String, &String)| {
        label::SAMPLED.contains(&&**key) || own.get(key) == Some(value)
    };
    match labels.iter().find(is_the_hosts) {
        Some((key, value)) => Err(Status::invalid_argument(format!(
            "the host's own samples can have the label {key}={value}; choose another"
        ))),
        None => Ok(()),
    }
}

async fn receive(mut messages: Streaming<v1::ImportRequest>, rows: u64) -> Result<Profile, Status> {
    let invalid = |error: flame_proto::InvalidProfile| Status::invalid_argument(error.to_string());
    let (mut receiver, mut bytes, mut received) = (ProfileReceiver::default(), 0, 0);
    while let Some(message) = messages.message().await? {
        bytes += message.encoded_len();
        if bytes > LARGEST_IMPORT {
            return Err(Status::resource_exhausted(
                "the profile is larger than 32 MiB as flamed receives it; import it in parts",
            ));
        }
        match message.part {
            Some(Part::Chunk(chunk)) => {
                received += chunk.rows.len() as u64;
                receiver.push(chunk).map_err(invalid)?;
            }
            _ => {
                return Err(Status::invalid_argument(
                    "send only chunks after the header",
                ));
            }
        }
    }
    if received != rows {
        return Err(Status::invalid_argument(format!(
            "the header announces {rows} rows, and {received} came; send them all"
        )));
    }
    receiver.finish().map_err(invalid)
}
