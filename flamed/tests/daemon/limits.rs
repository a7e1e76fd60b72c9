//! What one client may hold, and what becomes of it when the client goes.

use std::{io::Read, os::unix::net::UnixStream, time::Duration};

use flame_proto::v1::{
    self, profiler_client::ProfilerClient, record_request::Action, record_response::Part,
    record_start::Target,
};
use tokio::runtime::Runtime;
use tonic::{
    Code, Status, Streaming,
    transport::{Channel, Endpoint},
};

use crate::{
    host::{Host, wait_until},
    users::{ROOT, USER},
};

struct Client(ProfilerClient<Channel>, Runtime);

impl Client {
    fn connect(host: &Host) -> Self {
        let runtime = Runtime::new().unwrap();
        let endpoint = Endpoint::from_shared(format!("unix://{}", host.socket().display()));
        let channel = runtime.block_on(endpoint.unwrap().connect()).unwrap();
        Self(ProfilerClient::new(channel), runtime)
    }

    /// Records everything, and reads as far as `started`.
    fn record(
        &mut self,
        hz: u32,
        seconds: Option<i64>,
    ) -> Result<Streaming<v1::RecordResponse>, Status> {
        let action = Some(Action::Start(v1::RecordStart {
            target: Some(Target::All(true)),
            hz,
            duration: seconds.map(|seconds| flame_proto::Duration { seconds, nanos: 0 }),
            ..Default::default()
        }));
        let requests = tokio_stream::once(v1::RecordRequest { action });
        let mut answer = self.1.block_on(self.0.record(requests))?.into_inner();
        let first = self.1.block_on(answer.message())?.unwrap();
        assert!(matches!(first.part, Some(Part::Started(_))));
        Ok(answer)
    }
}

#[test]
fn a_recording_is_held_to_the_daemons_rate_and_duration() {
    let Some(host) = Host::new(&[]) else { return };
    let _daemon = host.start_daemon(&["--record-max-hz=50", "--record-max-duration=1s"]);
    let mut client = Client::connect(&host);
    for (hz, seconds, flag) in [(51, 1, "--record-max-hz"), (50, 2, "--record-max-duration")] {
        let refusal = client.record(hz, Some(seconds)).unwrap_err();
        assert_eq!(refusal.code(), Code::ResourceExhausted);
        assert!(refusal.message().contains(flag), "{refusal}");
    }

    let mut answer = client.record(0, None).unwrap();
    let mut warnings = Vec::new();
    while let Some(message) = client.1.block_on(answer.message()).unwrap() {
        if let Some(Part::Summary(summary)) = message.part {
            warnings = summary.warnings;
        }
    }
    assert!(warnings.concat().contains("limit of 1s"), "{warnings:?}");
}

#[test]
fn unread_recordings_stall_nothing_and_end_when_their_client_vanishes() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let _spinner = host.spin(ROOT, "own");
    let _daemon = host.start_logging_json(host.flamed("store").arg("--hz=199"));
    let mut client = Client::connect(&host);
    let unread = [(); 2].map(|()| client.record(99, None).unwrap());
    let third = client.record(99, None).unwrap_err();
    assert!(third.message().contains("you have 2 recordings"), "{third}");
    host.wait_for_samples(host.wait_for_samples(1) + 100);

    // Without the runtime nothing is said in farewell.
    drop(client);
    drop(unread);

    host.logged("recording ended");
    let mut client = Client::connect(&host);
    wait_until("both places are free", || {
        let both = [(); 2].map(|()| client.record(99, None));
        both.iter().all(Result::is_ok)
    });
}

#[test]
fn one_client_at_its_limits_leaves_room_for_another() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    let _daemon = host.start_daemon(&[]);
    let mut client = Client::connect(&host);

    let filters = vec![v1::LabelFilter {
        key: "k".repeat(4 << 20),
        ..Default::default()
    }];
    let large = client.0.query(v1::QueryRequest {
        filters,
        ..Default::default()
    });
    assert_eq!(
        client.1.block_on(large).unwrap_err().code(),
        Code::OutOfRange
    );

    let endpoint = Endpoint::from_shared(format!("unix://{}", host.socket().display())).unwrap();
    let channel = client.1.block_on(endpoint.connect()).unwrap();
    let mut health = tonic_health::pb::health_client::HealthClient::new(channel);
    let mut watch = || {
        let request = tonic_health::pb::HealthCheckRequest::default();
        client.1.block_on(health.watch(request))
    };
    let watches = [(); 8].map(|()| watch().unwrap());
    assert!(watch().unwrap_err().message().contains("you have 8 calls"));

    let mut connections = [(); 33].map(|()| UnixStream::connect(host.socket()).unwrap());
    let mut is_served = |index: usize| {
        let patience = Some(Duration::from_secs(60));
        connections[index].set_read_timeout(patience).unwrap();
        connections[index].read(&mut [0]).unwrap() > 0
    };
    assert!(is_served(0) && !is_served(32));
    host.stdout_of(USER, "flamectl status");

    drop((watches, connections));
    wait_until("root is answered again", || {
        host.run_as(ROOT, "flamectl status").status.success()
    });
}
