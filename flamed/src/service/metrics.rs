//! `/metrics`, in the text format of Prometheus.

use std::{
    convert::Infallible,
    future,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use flame_proto::v1::{DestinationStatus, FindingsResponse, StatusResponse};
use hyper::{
    Response, StatusCode,
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use prometheus_client::{
    encoding::prometheus_text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tokio::{net::TcpListener, sync::Semaphore, time};

use super::{Service, status};
use crate::{clock::Moment, listen::PAUSE_AFTER_FAILED_ACCEPT};

const CONCURRENT_SCRAPES: usize = 8;
const LONGEST_SCRAPE: Duration = Duration::from_secs(10);
const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub async fn serve(listener: Option<TcpListener>, service: &Arc<Service>) -> Infallible {
    let Some(listener) = listener else {
        return future::pending().await;
    };
    if let Ok(address) = listener.local_addr() {
        tracing::info!(%address, "serving metrics");
    }
    let scrapes = Arc::new(Semaphore::new(CONCURRENT_SCRAPES));
    loop {
        let turn = scrapes.clone().acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        let service = service.clone();
        let answer =
            service_fn(move |request| respond(service.clone(), request.uri().path() == "/metrics"));
        let mut http = http1::Builder::new();
        let connection = (http.keep_alive(false)).serve_connection(TokioIo::new(stream), answer);
        tokio::spawn(async move {
            // A scraper that fails or stalls has only itself to tell.
            let _ = time::timeout(LONGEST_SCRAPE, connection).await;
            drop(turn);
        });
    }
}

async fn respond(service: Arc<Service>, is_metrics: bool) -> Result<Response<String>, Infallible> {
    let (code, text) = if is_metrics {
        match status::report(&service).await {
            Ok(status) => (StatusCode::OK, render(&status, &service)),
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}\n")),
        }
    } else {
        (StatusCode::NOT_FOUND, "ask for /metrics\n".into())
    };
    let mut response = Response::new(text);
    *response.status_mut() = code;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(TEXT_FORMAT));
    Ok(response)
}

fn render(status: &StatusResponse, service: &Service) -> String {
    let stats = status.stats.unwrap_or_default();
    let store = status.store.clone().unwrap_or_default();
    let seconds = |time: Option<flame_proto::Duration>| {
        time.map_or(0.0, |time| {
            time.seconds as f64 + f64::from(time.nanos) / 1e9
        })
    };
    #[rustfmt::skip]
    let plain = [
        ("samples_total", "Samples in the profiles", stats.samples as f64),
        ("whole_stacks_total", "Samples whose stack reached its root", stats.whole_stacks as f64),
        ("frames_total", "Frames in those samples", stats.frames as f64),
        ("named_frames_total", "Frames with a function name", stats.named_frames as f64),
        ("deferred_walks_total", "Walks finished in user space", stats.deferred_walks as f64),
        ("lost_samples_total", "Samples that are in no profile", stats.lost_samples as f64),
        ("dropped_stacks_total", "Samples kept without their stack", stats.stacks_dropped as f64),
        ("lost_events_total", "Process events that were lost", stats.lost_events as f64),
        ("unstored_samples_total", "Samples that could not be written", store.unstored_samples as f64),
        ("cpu_seconds_total", "CPU time of flamed and its helpers", seconds(status.cpu_time)),
        ("resident_memory_bytes", "Memory of flamed and its helpers", status.memory_bytes as f64),
        ("uptime_seconds", "Time since flamed started", seconds(status.uptime)),
        ("store_size_bytes", "Size of the history on disk", store.size_bytes as f64),
        ("store_max_size_bytes", "Limit of that size", store.max_size_bytes as f64),
        ("store_damaged_shards", "Shards that were set aside", store.damaged_shards.into()),
    ];
    let registry = &mut Registry::with_prefix("flamed");
    for (name, help, value) in plain {
        family(registry, name, help, "", [("", value)]);
    }
    let shortfalls = (status.shortfalls.iter()).map(|(cause, times)| (&**cause, *times as f64));
    let help = "Times that code could not be read";
    family(registry, "shortfalls_total", help, "cause", shortfalls);
    let quotas = [&service.connections, &service.calls, &service.recordings];
    let held = quotas.map(|it| (it.what(), it.held() as f64));
    family(
        registry,
        "clients_holding",
        "What clients hold now",
        "resource",
        held,
    );
    let refused = quotas.map(|it| (it.what(), it.refusals() as f64));
    let help = "Requests refused at a limit";
    family(registry, "clients_refused_total", help, "resource", refused);
    if !status.destinations.is_empty() {
        destinations(registry, &status.destinations);
    }
    if let Some(kept) = &service.sources.findings {
        findings(registry, &kept.list(None, Moment::now().wall));
    }
    let mut text = String::new();
    encode(&mut text, registry).expect("a string takes every write");
    text
}

/// A service keeps its series while it has any finding. Anyone may read them, so no function is named.
fn findings(registry: &mut Registry, all: &FindingsResponse) {
    let lasting = Family::<_, Gauge>::default();
    for finding in &all.findings {
        let labels = [
            ("service", &finding.service),
            ("resource", &finding.resource),
        ];
        let labels = labels.map(|(key, value)| (key, value.clone()));
        lasting
            .get_or_create(&labels)
            .inc_by(finding.lasting.into());
    }
    let help = "Regressions of the last day that have not ended";
    registry.register("findings_lasting", help, lasting);
    if let Some(webhook) = &all.webhook {
        #[rustfmt::skip]
        let plain = [
            ("webhook_sent_findings_total", "Findings that it took", webhook.sent),
            ("webhook_refused_findings_total", "Findings that it will never take", webhook.refused),
            ("webhook_waiting_findings", "Findings that it has yet to get", webhook.waiting),
        ];
        for (name, help, value) in plain {
            family(registry, name, help, "", [("", value as f64)]);
        }
    }
}

fn destinations(registry: &mut Registry, destinations: &[DestinationStatus]) {
    type Value = fn(&DestinationStatus) -> u64;
    #[rustfmt::skip]
    let families: [(&str, &str, Value); 5] = [
        ("sent_samples_total", "Samples that it took", |it| it.sent_samples),
        ("refused_samples_total", "Samples that it will never take", |it| it.refused_samples),
        ("lost_windows_total", "Windows that were gone before it got them", |it| it.lost_windows),
        ("waiting_windows", "Stored windows that it has yet to get", |it| it.waiting_windows),
        ("failing", "1 if the last batch went wrong", |it| (!it.problem.is_empty()).into()),
    ];
    for (name, help, value) in families {
        let series = destinations.iter().map(|it| (&*it.name, value(it) as f64));
        family(
            registry,
            &format!("destination_{name}"),
            help,
            "destination",
            series,
        );
    }
}

/// Each series has the value of its label `key`, or is the only one.
fn family<'a>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    key: &'static str,
    series: impl IntoIterator<Item = (&'a str, f64)>,
) {
    let labels = |value: &str| Vec::from_iter((!key.is_empty()).then(|| (key, value.to_owned())));
    if let Some(name) = name.strip_suffix("_total") {
        let counters = Family::<_, Counter<f64, AtomicU64>>::default();
        (series.into_iter())
            .for_each(|(it, value)| _ = counters.get_or_create(&labels(it)).inc_by(value));
        registry.register(name, help, counters);
    } else {
        let gauges = Family::<_, Gauge<f64, AtomicU64>>::default();
        (series.into_iter())
            .for_each(|(it, value)| _ = gauges.get_or_create(&labels(it)).set(value));
        registry.register(name, help, gauges);
    }
}
