//! What became of one request. Each text names the cause and the next step, and holds no secret.

use std::time::Duration;

use anyhow::anyhow;
use ureq::http::header::CONTENT_TYPE;

use crate::ship::{
    Retry,
    http::{Answer, Client},
};

/// Before compression. Pyroscope never admits more than its burst, 2 MB by default, and gRPC servers
/// take 4 MiB.
pub const LARGEST_REQUEST_BYTES: usize = 1 << 20;

pub enum Outcome {
    Taken,
    /// Taken but for so many samples.
    Partly(u64, String),
    /// Its halves may fit.
    TooLarge(String),
    Refused(String),
    /// So will the rest of its window be.
    WindowRefused(String),
    /// The fault is not in the request, which waits for as long as it takes.
    Later(Retry),
    /// The fault may be in the request, so it waits only so long.
    Doubtful(Retry),
}

impl Outcome {
    /// Of a request that is not even tried.
    pub fn over_our_limit() -> Self {
        let mebibytes = LARGEST_REQUEST_BYTES >> 20;
        Self::TooLarge(format!(
            "one stack is over {mebibytes} MiB; read it with flamectl"
        ))
    }
}

/// The cause of a [`Retry`] where the server does not serve the path.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongPlace(String);

pub fn retry(cause: String, after: Duration) -> Retry {
    let cause = anyhow!(cause);
    Retry { cause, after }
}

/// Posts a body. The error is for no answer, or one that blames the settings and not the body.
pub fn post(
    client: &Client,
    path: &str,
    headers: &[(&str, &str)],
    body: &[u8],
    credentials: &str,
) -> Result<Answer, Retry> {
    let is_whole = client.url.path().ends_with(path);
    let request = client.post(if is_whole { "" } else { path });
    let request = (headers.iter()).fold(request, |it, &(name, value)| it.header(name, value));
    let response = client.send(request, body)?;
    let kind = response.headers().get(CONTENT_TYPE);
    let is_page = kind.is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    let answer = Answer::from(response);
    let wrong_place = format!("check the URL, and that the server serves {path}");
    let advice = match answer.status.as_u16() {
        200..300 if is_page => format!("that is a web page, so {wrong_place}"),
        // How Go, nginx and Apache answer plain HTTP on a port with TLS.
        400 if !client.url.is_https() && says(&answer.body, &["HTTPS"]) => "write https".into(),
        401 | 403 | 407 => format!("check {credentials}"),
        300..400 | 404 | 405 | 410 | 415 | 421 | 501 | 505 => wrong_place,
        408 | 502..=504 => "check the server's health".into(),
        _ => return Ok(answer),
    };
    let words = if is_page { &[][..] } else { &answer.body };
    let cause = format!("{}; {advice}", described(client, &answer, words));
    let cause = match advice.ends_with(path) {
        true => WrongPlace(cause).into(),
        false => anyhow!(cause),
    };
    let after = answer.retry_after;
    Err(Retry { cause, after })
}

/// The status, with the server's words.
pub fn described(client: &Client, answer: &Answer, words: &[u8]) -> String {
    let status: Option<Status> = prost::Message::decode(words).ok();
    let message = status.map(|it| it.message).filter(|it| !it.is_empty());
    let words = message.as_ref().map_or(words, String::as_bytes);
    let words = client.headers.quote(words);
    let colon = if words.is_empty() { "" } else { ": " };
    format!("{} answered {}{colon}{words}", client.url, answer.status)
}

pub fn says(words: &[u8], phrases: &[&str]) -> bool {
    let words = String::from_utf8_lossy(words);
    phrases.iter().any(|phrase| words.contains(phrase))
}

/// `google.rpc.Status`, the body of an error in OTLP.
#[derive(prost::Message)]
pub struct Status {
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(message, repeated, tag = "3")]
    pub details: Vec<prost_types::Any>,
}
