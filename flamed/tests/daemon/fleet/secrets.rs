//! TLS and passwords, on ClickHouse's own HTTPS port.

use std::{fs, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    PROGRAMS,
    cluster::{PASSWORD, USER, free_port, shards},
    member::{Member, assert_fleet_is_the_sum, shipped_range},
};
use crate::{
    export::CERTIFICATES,
    host::{Host, succeed},
    refusals::{assert_bad_settings, assert_refused},
};

#[test]
fn tls_is_verified_a_wrong_password_loses_nothing_and_no_secret_is_shown() {
    let Some(host) = Host::new(&[&PROGRAMS[..], &["openssl"]].concat()) else {
        return;
    };
    let (folder, port) = (host.path(""), free_port());
    let mut bash = Command::new("bash");
    succeed(bash.args(["-c", CERTIFICATES]).current_dir(&folder));
    let tls = format!(
        "<https_port>{port}</https_port>
        <openSSL><server>
            <certificateFile>{0}/server.pem</certificateFile>
            <privateKeyFile>{0}/server.key</privateKeyFile>
            <verificationMode>none</verificationMode>
        </server></openSSL>",
        folder.display()
    );
    let mut shards = shards::<1>(&folder, &tls);
    shards[0].start();
    let mut member = Member::new(&host, "a", "service", &shards);
    member.flags.push(format!("--clickhouse-user={USER}"));
    let basic = BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"));
    let assert_no_secret = |member: &Member| {
        let top = member.host.flamectl(&["top", "1h", "--fleet"]).output();
        let error = String::from_utf8(top.unwrap().stderr).unwrap();
        let shown = format!("{}{}{error}", member.log(), member.shipping());
        assert!(!shown.contains("hunter2") && !shown.contains(&basic[12..20]));
    };
    let restart = |member: &mut Member, name: &str, more: &[&str]| {
        member.daemon = None;
        member.flags[0] = format!("--clickhouse=https://{name}:{port}");
        let mut flamed = member.flamed();
        flamed.args(more).env("RUST_LOG", "trace,sled=off");
        flamed.env("FLAMED_CLICKHOUSE_PASSWORD", format!("{PASSWORD}x"));
        member.daemon = Some(member.host.start_until_it_answers(&mut flamed));
    };

    let ca = format!("--clickhouse-ca={}", folder.join("ca.pem").display());
    let failures: [(_, &[&str], _); 3] = [
        ("127.0.0.1", &[], "UnknownIssuer"),
        ("localhost", &[&ca], "not valid for name"),
        ("127.0.0.1", &[&ca], "Wrong password"),
    ];
    for (name, flags, problem) in failures {
        restart(&mut member, name, flags);
        member.wait_for_problem(problem);
        assert_no_secret(&member);
    }
    assert_eq!(shards[0].sql("EXISTS TABLE flamed.windows"), "0");

    let file = folder.join("password");
    fs::write(&file, format!("\u{feff}{PASSWORD}\r\n")).unwrap();
    let file = format!("--clickhouse-password-file={}", file.display());
    restart(&mut member, "127.0.0.1", &[&ca, &file]);
    member.host.wait_for_samples(20);
    let members = [member];
    assert_fleet_is_the_sum(&members[0].host, &members, &shipped_range(&members));
    assert_no_secret(&members[0]);
}

#[test]
fn settings_that_cannot_work_are_refused_at_the_start() {
    let Some(host) = Host::new(&[]) else { return };
    for (flags, reason) in [
        ("--no-sampling", "add --clickhouse"),
        ("--clickhouse=@,@", "--clickhouse-cluster"),
        ("--clickhouse=@ --clickhouse-ca=/dev/null", "no TLS"),
        (
            "--clickhouse=@ --clickhouse-password-file=/dev/null",
            "empty",
        ),
        ("--clickhouse=@ --no-sampling --otlp=@", "nothing to export"),
    ] {
        let flags = flags.replace('@', "http://127.0.0.1:1");
        let output = host.output(host.flamed("store").args(flags.split(' ')));
        assert_bad_settings(output, &[reason]);
    }
    for (flag, advice) in [
        ("--clickhouse=http://me:hunter2@127.0.0.1:1", "no user"),
        (
            "--clickhouse=http://127.0.0.1:1?password=hunter2",
            "no query",
        ),
        ("--clickhouse-database=a`b", "ASCII letters"),
        ("--clickhouse-retention=1h", "1d or more"),
    ] {
        let output = host.output(host.flamed("store").arg(flag));
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(
            error.contains(advice) && !error.contains("hunter2"),
            "{error}"
        );
    }
    let _daemon = host.start_daemon(&[]);
    let top = host.flamectl(&["top", "1h", "--fleet"]).output().unwrap();
    assert_refused(top, &["knows no fleet", "--clickhouse"]);
}
