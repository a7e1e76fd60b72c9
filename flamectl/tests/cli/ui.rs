//! The server of `flamectl ui`. `web-tests/` uses its page in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::{FLAMECTL, Scratch, scripted_daemon};

struct Server {
    process: Child,
    address: String,
    token: String,
}

impl Server {
    fn start(scratch: &Scratch, args: &[&str]) -> Self {
        let mut command = Command::new(FLAMECTL);
        command.arg("ui").args(args).current_dir(scratch.path(""));
        command.envs([("FLAMED_SOCKET", "socket"), ("TZ", "UTC")]);
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let url = lines.next().unwrap().unwrap();
        let parts = Vec::from_iter(url.split('/'));
        Self {
            process,
            address: parts[2].into(),
            token: parts[3].into(),
        }
    }

    /// The status and the body.
    fn request(&self, host: &str, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let request = format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), body.into())
    }

    fn get(&self, name: &str) -> (u16, String) {
        self.request(&self.address, &format!("/{}/{name}", self.token))
    }

    fn json(&self, name: &str) -> Value {
        let (status, body) = self.get(name);
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    #[track_caller]
    fn refuses(&self, name: &str, words: &str) {
        let (status, body) = self.get(name);
        assert!(status == 422 && body.contains(words), "{status} {body}");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn nothing_is_served_without_the_token_of_this_run() {
    let scratch = Scratch::new();
    let [server, other] = [(); 2].map(|()| Server::start(&scratch, &["a"]));
    assert!(server.address.starts_with("127.0.0.1:"));
    assert_eq!(server.token.len(), 32);
    for name in ["", "main.js", "start", "graph", "flame.folded"] {
        assert_eq!(server.get(name).0, 200, "{name}");
        let longer = format!("{}0", server.token);
        for token in ["", &server.token[..31], &longer, &other.token] {
            let (status, body) = server.request(&server.address, &format!("/{token}/{name}"));
            assert_eq!(status, 403, "{token}/{name}");
            assert!(body.starts_with("the token is missing"), "{body}");
        }
    }
}

#[test]
fn only_the_names_of_loopback_are_answered() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &["a"]);
    let status = |host| server.request(host, &format!("/{}/graph", server.token)).0;
    for host in ["localhost", "localhost:9000", "127.0.0.1:9000", "[::1]:80"] {
        assert_eq!(status(host), 200, "{host}");
    }
    for host in ["", "example.com", "localhost.example.com", "127.0.0.1.test"] {
        assert_eq!(status(host), 403, "{host}");
    }
}

#[test]
fn a_download_follows_the_filters_and_the_stretch() {
    let scratch = Scratch::new();
    scratch.write("my $(file)", "main;it's $x 1\nmain;other 2\n");
    let server = Server::start(
        &scratch,
        &["my $(file)", "--hide", "main", "--merge-recursion"],
    );
    assert_eq!(
        server.json("start")["filters"],
        json!(["hide=main", "merge-recursion"])
    );
    let query = "?filter=merge-recursion&filter=focus%3Dit%27s%20%5C%24x";
    assert_eq!(
        server.get(&format!("flame.folded{query}")),
        (200, "main;it's $x 1\n".into())
    );

    let sample = |time, name| format!("app 7 {time}: 1 cpu-clock:\n\t1 {name} (/app)\n\n");
    scratch.write(
        "timed",
        &[sample("5.000", "early"), sample("7.000", "late")].concat(),
    );
    let server = Server::start(&scratch, &["timed"]);
    assert_eq!(
        server.get("flame.folded?stretch=1-3"),
        (200, "app;late 1\n".into())
    );
}

#[test]
fn a_wrong_question_is_told_what_is_wrong() {
    let scratch = Scratch::new();
    let _daemon = scripted_daemon::serve(&scratch.path("socket"));
    let server = Server::start(&scratch, &[]);
    let ranges = "range=2020-01-01T10:00Z&range=2020-01-01T11:00Z";
    let graph = server.json(&format!("graph?{ranges}"));
    assert!(
        graph["notes"]
            .to_string()
            .contains("after: lost: 7 samples")
    );
    server.refuses(&format!("flame.folded?{ranges}"), "as .svg or .html");
    server.refuses("graph", "give one range");
    server.refuses("graph?range=a", "`a` is no time range");
    server.refuses("graph?range=5m", "the store holds 2020-01-01 10:00:00");
    server.refuses("graph?range=5m&filter=focus%3D(", "unclosed group");
    server.refuses("graph?range=5m&filter=socket%3Dx", "unexpected argument");
}

#[test]
fn it_does_not_start_without_its_source_or_its_port() {
    let scratch = Scratch::new();
    scratch.refuses("flamectl ui", 1, "no daemon is listening");
    scratch.refuses("flamectl ui missing", 1, "neither a file nor a time range");
    let server = Server::start(&scratch, &["a"]);
    let (_, port) = server.address.split_once(':').unwrap();
    scratch.refuses(&format!("flamectl ui a --port {port}"), 1, "another --port");
}
