//! Java and Node in the history and in a user's recording, and a runtime that cannot be read.

use std::fs;

use flame_testkit::UNKNOWN_JVM;

use crate::{
    host::{Host, Process, wait_until},
    users::*,
};

const BUSY_JAVA: &str = "class Busy { static volatile long sum; \
    static void churn() { for (long i = 0; i < 9999; i++) sum += i; } \
    public static void main(String[] words) { while (true) churn(); } }";
const BUSY_NODE: &str = "function churn() { let sum = 0; for (let i = 0; i < 1e6; i++) sum += i % 7; return sum; } \
    function serve() { for (;;) churn(); } serve();";

/// A JVM leaves files in /tmp under its pid, which is not unique outside the namespace.
fn start_jvm(host: &Host, preparation: &str, user: &str) -> Process {
    let script = format!(
        "cd /; mount -t tmpfs tmpfs /tmp; cd /tmp; {preparation}; echo '{BUSY_JAVA}' >Busy.java; \
         exec setpriv {user} java -XX:TieredStopAtLevel=1 Busy.java"
    );
    let mut shell = host.shell(ROOT, "exec unshare --mount sh -ec \"$SCRIPT\"");
    host.start(shell.env("SCRIPT", script))
}

#[test]
fn a_user_gets_their_java_and_node_functions_from_the_history_and_from_a_recording() {
    let Some(host) = Host::with_users(&["java", "node"]) else {
        return;
    };
    fs::write(host.path("home/busy.js"), BUSY_NODE).unwrap();
    let _daemon = host.start_daemon(&[]);
    let jvm = start_jvm(&host, ":", USER);
    let node = host.start(&mut host.shell(USER, "exec node busy.js"));
    let chains = [
        "Busy.main (Busy.java);Busy.churn (Busy.java)",
        "serve (busy.js);churn (busy.js)",
    ];
    host.wait_for_stacks(&chains);

    let history = host.stdout_of(USER, "flamectl collapse 1h");
    for (process, chain) in [&jvm, &node].into_iter().zip(chains) {
        let pid = process.inner_pid();
        let record = format!("flamectl record --pid {pid} -d 2s --format folded -o -");
        for stacks in [&history, &host.stdout_of(USER, &record)] {
            assert!(stacks.contains(chain), "{stacks}");
        }
    }
    let brief = "function brief() { while (process.cpuUsage().user < 7e5); } brief();";
    let record = format!("flamectl record --format folded -o - -- env node -e '{brief}'");
    let stacks = host.stdout_of(USER, &record);
    assert!(stacks.contains(";brief ([eval])"), "{stacks}");
    assert_eq!(
        host.json(&["status"])["unread_runtimes"],
        serde_json::json!([])
    );
}

#[test]
fn a_jvm_that_cannot_be_read_is_listed_for_its_owner_and_named_by_attaching() {
    let Some(host) = Host::with_users(&["java"]) else {
        return;
    };
    let config = host.path("flamed.toml");
    fs::write(&config, "jvm-attach = true").unwrap();
    let jvm = start_jvm(&host, UNKNOWN_JVM, USER);
    let _spinner = host.spin(OTHER_USER, "other");
    let _daemon = host.start_daemon(&["--config", config.to_str().unwrap()]);
    host.wait_for_stacks(&["Busy.churn_[j]", "other_work"]);

    let notice = format!(
        "\"java\" (pid {}) is not the JVM of JDK 8 to",
        jvm.inner_pid()
    );
    let says = |user, command| {
        let said = host.stdout_of(user, &format!("flamectl {command} 2>&1; true"));
        said.contains(&notice) && said.contains("-XX:+PreserveFramePointer")
    };
    for command in ["status", "doctor", "top 1h"] {
        assert!(says(ROOT, command) && says(USER, command), "{command}");
        assert!(!says(OTHER_USER, command), "{command}");
    }
    assert!(!says(ROOT, "top 1h --comm spinner"));
    drop(jvm);
    wait_until("it is no longer listed", || !says(ROOT, "status"));
}
