//! The service as other clients see it.

use std::process::Command;

use flame_proto::{
    ProfileReceiver,
    v1::{self, profiler_client::ProfilerClient, query_response::Part},
};
use jiff::Timestamp;
use serde_json::Value;
use tonic::transport::Endpoint;

use crate::host::{Host, succeed, wait_until};

const ALL_TIME: &str =
    r#"{"range": {"start": "0001-01-01T00:00:00Z", "end": "9999-01-01T00:00:00Z"}}"#;

fn grpcurl(host: &Host, request: &str, verb: &str) -> Command {
    let mut grpcurl = Command::new("grpcurl");
    grpcurl.args(["-plaintext", "-authority", "localhost", "-d", request]);
    grpcurl.arg(format!("unix://{}", host.socket().display()));
    grpcurl.arg(verb);
    grpcurl
}

fn call(host: &Host, request: &str, method: &str) -> Vec<Value> {
    let text = succeed(&mut grpcurl(host, request, method));
    let messages = serde_json::Deserializer::from_str(&text).into_iter();
    messages.map(Result::unwrap).collect()
}

#[test]
fn grpcurl_lists_the_services_checks_health_and_calls_both_methods() {
    let Some(host) = Host::new(&["grpcurl"]) else {
        return;
    };
    let _maze = host.start(&mut Command::new(host.build("maze.c", "maze")));
    let _daemon = host.start_daemon(&["--hz", "99"]);
    host.wait_for_samples(50);

    let services = succeed(&mut grpcurl(&host, "", "list"));
    for name in [
        "flame.v1.Profiler",
        "grpc.health.v1.Health",
        "grpc.reflection.",
    ] {
        assert!(services.contains(name), "{services}");
    }
    for request in ["{}", r#"{"service": "flame.v1.Profiler"}"#] {
        let health = call(&host, request, "grpc.health.v1.Health/Check");
        assert_eq!(health[0]["status"], "SERVING");
    }
    let status = &call(&host, "{}", "flame.v1.Profiler/Status")[0];
    assert_eq!(
        (&status["hz"], &status["window"]),
        (&99.into(), &"10s".into())
    );
    assert_eq!(status["store"]["formatVersion"], 2);
    assert!(
        status["memoryBytes"].is_string() && status["cpuTime"].is_string(),
        "{status}"
    );

    let answer = call(&host, ALL_TIME, "flame.v1.Profiler/Query");
    let samples = answer[0]["summary"]["samples"].as_str().unwrap();
    assert!(samples.parse::<u64>().unwrap() >= 50);
    assert_eq!(answer[0]["summary"]["gaps"].as_array().unwrap().len(), 1);
    let names = answer[1]["chunk"]["names"].as_array().unwrap();
    assert!(names.contains(&"descend".into()), "{names:?}");

    let backwards =
        r#"{"range": {"start": "2020-01-02T00:00:00Z", "end": "2020-01-01T00:00:00Z"}}"#;
    for request in ["{}", backwards] {
        let output = grpcurl(&host, request, "flame.v1.Profiler/Query")
            .output()
            .unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(stderr.contains("InvalidArgument"), "{stderr}");
    }
}

#[test]
fn a_large_answer_comes_in_chunks_and_a_stalled_reader_holds_nothing_up() {
    let Some(host) = Host::new(&[]) else { return };
    let _maze = host.start(&mut Command::new(host.build("maze.c", "maze")));
    let _daemon = host.start_daemon(&["--hz", "499", "--window", "1s"]);
    let taken = host.wait_for_samples(2000);

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let endpoint = Endpoint::from_shared(format!("unix://{}", host.socket().display())).unwrap();
    let endpoint = endpoint.initial_stream_window_size(16 << 10);
    let mut client = ProfilerClient::new(runtime.block_on(endpoint.connect()).unwrap());
    let at = |seconds| Some(flame_proto::Timestamp { seconds, nanos: 0 });
    let request = v1::QueryRequest {
        range: Some(v1::TimeRange {
            start: at(0),
            end: at(i64::MAX),
        }),
        ..Default::default()
    };
    let stalled = [(); 3].map(|()| runtime.block_on(client.query(request.clone())).unwrap());

    let later = Timestamp::now().as_second() + 2;
    wait_until("later windows are stored", || {
        let newest = host.json(&["status"])["store"]["newest"].clone();
        newest
            .as_str()
            .is_some_and(|time| time.parse::<Timestamp>().unwrap().as_second() >= later)
    });
    succeed(&mut host.flamectl(&["top", "1h"]));

    let [first, ..] = stalled;
    let mut stream = first.into_inner();
    let (mut receiver, mut chunks, mut announced) = (ProfileReceiver::default(), 0, 0);
    while let Some(message) = runtime.block_on(stream.message()).unwrap() {
        match message.part.unwrap() {
            Part::SliceRows(_) => panic!("no slices were asked for"),
            Part::Summary(summary) => announced = summary.samples,
            Part::Chunk(chunk) => {
                chunks += 1;
                receiver.push(chunk).unwrap();
            }
        }
    }
    assert!(chunks >= 3, "{chunks} chunks");
    assert!(announced >= taken);
    assert_eq!(receiver.finish().unwrap().total(0), announced as f64);
}
