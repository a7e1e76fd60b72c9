//! `--listen`, on loopback.

use std::{fs, io::Read, net::TcpStream, time::Duration};

use crate::{
    host::{Host, Process},
    refusals::assert_refused,
    users::ROOT,
};

const TOKEN: &str = "e1c7d2b06a9f4c3d8b5a7e6f0d1c2b3a";
const TLS: &str = "--listen=127.0.0.1:0 --tls-cert=server.pem --tls-key=server.key";

/// Two authorities, a server and a client signed by the first, and a stranger by the second.
const CERTIFICATES: &str = r#"set -e
new() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
        -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" "${@:2}"
}
leaf() {
    new "$1" -CA "$2.pem" -CAkey "$2.key" -addext basicConstraints=CA:FALSE "${@:3}"
}
new ca
new other-ca
leaf server ca -addext subjectAltName=IP:127.0.0.1
leaf client ca
leaf stranger other-ca"#;

fn host_with_certificates() -> Option<Host> {
    let host = Host::with_users(&["openssl", "grpcurl"])?;
    host.stdout_of(ROOT, CERTIFICATES);
    fs::write(host.path("home/token"), format!("\u{feff}{TOKEN}\r\n")).unwrap();
    Some(host)
}

fn flamed(host: &Host, flags: &str) -> std::process::Command {
    let flamed = crate::host::FLAMED;
    let script = format!("exec '{flamed}' --data-dir ../store {flags} \"$@\"");
    let mut shell = host.shell(ROOT, &script);
    shell.arg("flamed");
    shell
}

fn listen(host: &Host, flags: &str) -> (Process, String) {
    let mut flamed = flamed(host, &format!("{TLS} {flags}"));
    let daemon = host.start_logging_json(flamed.env(
        "RUST_LOG",
        "info,flamed=trace,tonic=trace,h2=trace,hyper=trace,tower=trace",
    ));
    let address = host.logged("listening with TLS")["address"].clone();
    (daemon, address.as_str().unwrap().into())
}

#[test]
fn listening_needs_tls_and_a_way_to_know_clients() {
    let Some(host) = host_with_certificates() else {
        return;
    };
    fs::write(host.path("home/short"), "hunter2").unwrap();
    let wrong_key = TLS.replace("server.key", "client.key");
    let cases = [
        ("--listen=127.0.0.1:0 --token-file=token", "needs TLS"),
        (TLS, "--token-file or --tls-client-ca"),
        (&format!("{TLS} --token-file=short"), "under 16 characters"),
        (&format!("{TLS} --token-file=server.key"), "one word"),
        (&format!("{TLS} --token-file=absent"), "--token-file absent"),
        (&format!("{TLS} --tls-client-ca=token"), "cannot set up TLS"),
        (
            &format!("{wrong_key} --token-file=token"),
            "cannot set up TLS",
        ),
    ];
    for (flags, reason) in cases {
        assert_refused(host.output(&mut flamed(&host, flags)), &[reason]);
    }
}

#[test]
fn a_token_admits_a_client_that_verifies_the_server() {
    let Some(host) = host_with_certificates() else {
        return;
    };
    let (_daemon, address) = listen(&host, "--token-file=token");
    let mut silent = TcpStream::connect(&address).unwrap();
    let status = format!("flamectl status --connect {address}");
    let trusting = format!("{status} --tls-ca ca.pem");

    for script in [
        format!("{trusting} --token-file token"),
        format!("FLAMED_TOKEN={TOKEN} {trusting}"),
        format!("SSL_CERT_FILE=ca.pem {status} --token-file token"),
    ] {
        assert!(host.stdout_of(ROOT, &script).contains("every process"));
    }
    let by_name = trusting.replace("127.0.0.1", "localhost");
    for (script, reason) in [
        (trusting.clone(), "missing or wrong"),
        (
            format!("FLAMED_TOKEN={TOKEN}0 {trusting}"),
            "missing or wrong",
        ),
        (
            format!("FLAMED_TOKEN=f{} {trusting}", &TOKEN[1..]),
            "missing or wrong",
        ),
        (
            format!("{status} --tls-ca other-ca.pem --token-file token"),
            "cannot trust",
        ),
        (format!("{by_name} --token-file token"), "cannot trust"),
    ] {
        assert_refused(host.run_as(ROOT, &script), &[reason]);
    }

    let spinner = host.spin(ROOT, "own");
    let record = trusting.replace("status", "record --token-file token --format folded -o -");
    let script = format!("{record} --no-inline -d 1s --pid {}", spinner.inner_pid());
    assert!(host.stdout_of(ROOT, &script).contains("own_work"));
    drop(spinner);
    let local_command = host.run_as(ROOT, &format!("{record} -- true"));
    assert_eq!(local_command.status.code(), Some(2));

    host.offer_grpcurl();
    let grpcurl =
        |flags: &str, verb| host.run_as(ROOT, &format!("grpcurl {flags} {address} {verb}"));
    let with_token = format!("-cacert ca.pem -H 'authorization: Bearer {TOKEN}'");
    let answer = grpcurl(&with_token, "flame.v1.Profiler/Status").stdout;
    assert!(String::from_utf8(answer).unwrap().contains("memoryBytes"));
    let refusal = grpcurl("-cacert ca.pem", "list").stderr;
    assert!(
        String::from_utf8(refusal)
            .unwrap()
            .contains("Unauthenticated")
    );
    assert!(
        !grpcurl("-plaintext -connect-timeout 1", "list")
            .status
            .success()
    );

    let log = fs::read_to_string(host.path("log")).unwrap();
    assert!(log.contains("h2::") && !log.contains(&TOKEN[1..]));
    silent
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0, "a stranger is sent away");
}

#[test]
fn a_certificate_of_the_right_authority_admits_a_client() {
    let Some(host) = host_with_certificates() else {
        return;
    };
    for flags in ["", "--token-file=token"] {
        let (_daemon, address) = listen(&host, &format!("--tls-client-ca=ca.pem {flags}"));
        let status = format!("flamectl status --connect {address} --tls-ca ca.pem");
        let showing = |name| format!("{status} --tls-cert {name}.pem --tls-key {name}.key");

        assert!(host.stdout_of(ROOT, &showing("client")).contains("cost"));
        assert_refused(host.run_as(ROOT, &showing("stranger")), &["--tls-cert"]);
        assert_refused(host.run_as(ROOT, &status), &[&address]);
        let with_token = host.run_as(ROOT, &format!("{status} --token-file token"));
        assert_eq!(with_token.status.success(), !flags.is_empty());
    }
}
