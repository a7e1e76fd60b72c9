//! The `Status` call.

use anyhow::{Context, Result};
use flame_proto::v1;

use super::{Service, wire};
use crate::{recorder::Recorder, store::FORMAT_VERSION, usage::Usage};

pub async fn report(service: &Service) -> Result<v1::StatusResponse> {
    let recorded = |recorder: &mut Recorder| {
        recorder.drain()?;
        Ok((recorder.stats, store_status(recorder)))
    };
    let (stats, store) = service.histories.cpu.with(recorded).await?;
    let mut offcpu = None;
    if let Some(recorder) = &service.histories.offcpu {
        let (stats, store) = recorder.with(recorded).await?;
        offcpu = Some(v1::OffcpuStatus {
            budget: service.settings.offcpu_budget.map_or(0, u32::from),
            stats: Some(stats),
            store: Some(store),
        });
    }
    let usage = tokio::task::spawn_blocking(Usage::measure).await?;
    let usage = usage.context("flamed cannot read its own entry in /proc")?;
    let settings = &service.settings;
    let cgroup = settings
        .cgroup
        .as_ref()
        .map(|path| path.display().to_string());
    Ok(v1::StatusResponse {
        version: env!("CARGO_PKG_VERSION").into(),
        uptime: wire::duration(service.started.elapsed()),
        hz: settings.hz,
        window: wire::duration(settings.window),
        stats: Some(stats),
        cpu_time: wire::duration(usage.cpu_time),
        memory_bytes: usage.resident_bytes,
        store: Some(store),
        cgroup: cgroup.unwrap_or_default(),
        labels: settings.labels(),
        offcpu,
        owner: None,
    })
}

/// What a user needs to choose a range, and nothing that tells of others.
pub async fn report_to_user(service: &Service, uid: u32) -> Result<v1::StatusResponse> {
    let store = service
        .histories
        .cpu
        .with(|recorder| Ok(store_status(recorder)));
    let store = store.await?;
    Ok(v1::StatusResponse {
        version: env!("CARGO_PKG_VERSION").into(),
        uptime: wire::duration(service.started.elapsed()),
        hz: service.settings.hz,
        window: wire::duration(service.settings.window),
        store: Some(v1::StoreStatus {
            retention: store.retention,
            oldest: store.oldest,
            newest: store.newest,
            ..Default::default()
        }),
        owner: Some(uid),
        ..Default::default()
    })
}

fn store_status(recorder: &Recorder) -> v1::StoreStatus {
    let store = recorder.store();
    let span = store.snapshot().span();
    v1::StoreStatus {
        path: store.path().display().to_string(),
        size_bytes: store.bytes(),
        max_size_bytes: store.limits().max_bytes,
        retention: wire::duration(store.limits().retention),
        oldest: span.map(|span| wire::timestamp(span.start)),
        newest: span.map(|span| wire::timestamp(span.end)),
        format_version: FORMAT_VERSION,
        damaged_shards: store.damaged_shards() as u32,
        unstored_samples: recorder.unstored_samples,
    }
}
