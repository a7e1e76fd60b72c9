//! `flamectl import`.

use std::fs;

use crate::{
    host::{Host, succeed},
    users::{MEMBER, USER},
};

const FOLDED: &str = "main;parse 30\nmain;render_[k] 10\n";

#[test]
fn an_import_is_read_back_once_by_its_label_alone_also_after_a_restart() {
    let Some(host) = Host::new(&[]) else { return };
    let path = host.path("run 1.folded");
    fs::write(&path, FOLDED).unwrap();
    let file = path.to_str().unwrap();
    let daemon = host.start_daemon(&["--label", "env=prod"]);
    let dated = [
        "--at",
        "2020-01-01 10:00",
        "--duration",
        "1m",
        "--label",
        "import=old",
    ];
    for _ in 0..2 {
        succeed(&mut host.flamectl(&["import", file, "--label", "env=ci"]));
        succeed(host.flamectl(&["import", file]).args(dated));
    }
    for (label, cause) in [("env=prod", "host's own"), ("comm=x", "host's own")] {
        let refused = host
            .flamectl(&["import", file, "--label", label])
            .output()
            .unwrap();
        assert_eq!(refused.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&refused.stderr).contains(cause));
    }
    daemon.stop(rustix::process::Signal::KILL);

    let _daemon = host.start_daemon(&[]);
    for (range, label) in [
        ("1h", "env=ci"),
        ("1h", "import=run 1.folded"),
        ("2020-01-01 10:00", "import=old"),
    ] {
        assert_eq!(
            succeed(&mut host.flamectl(&["collapse", range, "--label", label])),
            FOLDED
        );
    }
    assert_eq!(
        host.json(&["top", "2020-01-01 10:00", "--label", "import=old"])["seconds"],
        60.0
    );
    let own = host.flamectl(&["collapse", "1h"]).output().unwrap();
    assert!(!String::from_utf8_lossy(&own.stdout).contains("main;parse"));
}

#[test]
fn one_filter_does_not_compare_an_import_with_the_host_unasked() {
    let Some(host) = Host::new(&[]) else { return };
    let path = host.path("old");
    fs::write(&path, FOLDED).unwrap();
    let (then, label) = ("2020-01-01 10:00", ["--label", "version=1"]);
    let daemon = host.start_daemon(&[]);
    let import = ["import", path.to_str().unwrap(), "--at", then];
    succeed(host.flamectl(&import).args(label));
    daemon.stop(rustix::process::Signal::KILL);
    let _daemon = host.start_daemon(&label);
    let _busy = host.start(host.nsenter().args(["sh", "-c", "while :; do :; done"]));
    host.wait_for_samples(5);

    let mut diff = host.flamectl(&["diff", then, "1h"]);
    let refusal = diff.args(label).output().unwrap();

    assert_eq!(refusal.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("--before or --after import="));
    succeed(diff.args(["--before", "import=old"]));
}

#[test]
fn an_ordinary_user_neither_imports_nor_reads_imports() {
    let Some(host) = Host::with_users(&[]) else {
        return;
    };
    fs::write(host.path("home/a"), FOLDED).unwrap();
    let _daemon = host.start_daemon(&[]);
    let succeeds = |user, script| host.shell(user, script).output().unwrap().status.success();
    let (import, read) = ("flamectl import a", "flamectl top 1h --label import=a");
    assert!(!succeeds(USER, import));
    assert!(!succeeds(MEMBER, read));
    assert!(succeeds(MEMBER, import));
    assert!(succeeds(MEMBER, read));
    let refusal = host.shell(USER, read).output().unwrap();
    assert!(!refusal.status.success());
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("no such import"));
}
