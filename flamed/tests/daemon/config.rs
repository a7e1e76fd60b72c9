//! The config file.

use std::{fs, process::Command};

use serde_json::json;

use crate::host::{FLAMED, Host};

#[test]
fn flags_override_the_environment_which_overrides_the_file() {
    let Some(host) = Host::new(&[]) else { return };
    let text = "\u{feff}# Saved on Windows.\r\ndata-dir = 'history'\r\nsocket = 'unused'\r\n\
                hz = 7\r\nwindow = \"3s\"\r\nsource-lines = true\r\n\r\n\
                [labels]\r\nregion = 'eu'\r\nrack = 12\r\n";
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes);
    for bytes in [text.into(), Vec::from_iter(utf16)] {
        fs::write(host.path("flamed.toml"), bytes).unwrap();
        let mut flamed = host.nsenter();
        flamed.args([
            FLAMED,
            "--hz=11",
            "--label=region=us",
            "--source-lines=false",
        ]);
        let _daemon =
            host.start_until_it_answers(flamed.arg("--config").arg(host.path("flamed.toml")));

        let status = host.json(&["status"]);
        assert_eq!(
            (&status["hz"], &status["window_seconds"]),
            (&json!(11), &json!(3.0))
        );
        assert_eq!(status["labels"], json!({"region": "us", "rack": "12"}));
        assert_eq!(status["store"]["path"], json!(host.path("history")));
    }
}

#[test]
fn a_bad_config_names_the_key_and_the_line() {
    let cases = [
        ("hz = 0", "2: hz: 0 is not in 1..=1000"),
        ("window = 10", "2: window: write a duration such as 10s"),
        ("window = 10s", "2: window: "),
        ("window = ['1s']", "2: window: found array"),
        ("hz = 1\nhz = 2", "3: hz: duplicate key"),
        (
            "max_size = '1GB'",
            "2: max_size: unknown key; write max-size",
        ),
        ("config = 'more.toml'", "2: config: unknown key"),
        ("socket = ''", "2: socket: give it a value"),
        (
            "log-format = 'xml'",
            "2: log-format: choose from text, json",
        ),
        (
            "source-lines = 'yes'",
            "2: source-lines: choose from true, false",
        ),
        ("[labels]\nowner = 0", "3: labels.owner: flamed sets owner"),
        ("[labels]\n'owner=0' = 1", "3: labels.owner=0: choose a key"),
        ("[labels]\nhz = 99", "3: labels.hz: this is a setting"),
        ("token = 'hunter2'", "2: token: unknown key; choose from"),
        ("token = hunter2", "2: this line: "),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (text, expected) in cases {
        fs::write(folder.path().join("f.toml"), format!("# flamed\n{text}\n")).unwrap();
        // With this store, a file that was wrongly accepted still starts no daemon.
        let mut flamed = Command::new(FLAMED);
        flamed.args(["--data-dir=/dev/null", "--config=f.toml"]);
        let output = flamed.current_dir(&folder).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        let expected = format!("flamed: f.toml:{expected}");
        assert!(stderr.starts_with(&expected), "{text}: {stderr}");
        assert_eq!((output.status.code(), stderr.lines().count()), (Some(2), 1));
        assert!(!stderr.contains("hunter2"), "{stderr}");
    }
}
