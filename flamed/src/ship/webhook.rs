//! Posting findings. Whoever knows a webhook's URL can post to it, so no part of it is ever shown.

use std::{
    collections::BTreeMap, fs, os::unix::fs::FileExt, path::PathBuf, str::FromStr, thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use flame_profile::label;
use flame_proto::v1::Finding;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use ureq::http::{Uri, header::CONTENT_TYPE};

use super::{
    backoff::Backoff,
    http::{self, Answer, Client},
    secret::{Headers, Secret},
    url::{Unrepeated, Url},
};
use crate::findings::{Delivery, Findings};

const URL_ENV: &str = "FLAMED_WEBHOOK";
const CALL_TIME_LIMIT: Duration = Duration::from_secs(15);

/// Shows as nothing, and keeps what stands on either side from being read as one.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

#[derive(Clone, Debug, clap::Args)]
#[group(id = "webhook-args")]
pub struct Args {
    /// Post each finding to this URL as JSON [default: the URL in FLAMED_WEBHOOK]
    #[arg(long, value_name = "URL", help_heading = "Watcher")]
    #[arg(value_parser = Unrepeated::<SecretUrl>::new())]
    webhook: Option<SecretUrl>,
    /// Take that URL from this file
    #[arg(long, value_name = "FILE", help_heading = "Watcher")]
    webhook_file: Option<PathBuf>,
    /// Trust this authority for the webhook, in PEM [default: those of the system]
    #[arg(long, value_name = "FILE", help_heading = "Watcher")]
    webhook_ca: Option<PathBuf>,
}

#[derive(Clone, Debug)]
struct SecretUrl(Secret);

impl FromStr for SecretUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Self(text.trim().to_owned().into());
        url.parts().map(|_| url)
    }
}

impl SecretUrl {
    /// The server, what stands before its `@`, and the rest.
    fn parts(&self) -> Result<(Url, Option<String>, String), &'static str> {
        const ADVICE: &str = "write a whole URL without spaces, such as https://HOST/PATH";
        let uri: Uri = self.0.expose().parse().map_err(|_| ADVICE)?;
        let (scheme, authority) = uri.scheme_str().zip(uri.authority()).ok_or(ADVICE)?;
        let split = authority.as_str().rsplit_once('@');
        let host = split.map_or(authority.as_str(), |it| it.1);
        let server = format!("{scheme}://{host}").parse().map_err(|_| ADVICE)?;
        let query = uri.query().map_or(String::new(), |it| format!("?{it}"));
        let login = split.map(|it| it.0.into());
        Ok((server, login, format!("{}{query}", uri.path())))
    }
}

impl Args {
    /// Every user can read a command line, so the URL is wiped from this one.
    pub fn hide_from_others(&self) -> Result<()> {
        let Some(SecretUrl(url)) = &self.webhook else {
            return Ok(());
        };
        let (process, url) = (procfs::process::Process::myself()?, url.expose().as_bytes());
        let start = process.stat()?.arg_start.context("/proc lacks its place")?;
        for (at, text) in (start..).zip(fs::read("/proc/self/cmdline")?.windows(url.len())) {
            if text == url {
                let memory = fs::File::options().write(true).open("/proc/self/mem")?;
                memory.write_all_at(&vec![b'x'; url.len()], at)?;
            }
        }
        Ok(())
    }
}

pub struct Webhook {
    client: Client,
    path: Secret,
    labels: BTreeMap<String, String>,
}

impl Webhook {
    /// `None` if none is configured. `labels` are the daemon's.
    pub fn new(args: &Args, labels: BTreeMap<String, String>) -> Result<Option<Self>> {
        ensure!(
            args.webhook.is_none() || args.webhook_file.is_none(),
            "--webhook and --webhook-file both give the URL; leave one of them out"
        );
        let url = match &args.webhook {
            Some(url) => Some(url.clone()),
            None => Secret::load("--webhook-file", args.webhook_file.as_deref(), URL_ENV)?
                .map(SecretUrl),
        };
        let Some(url) = url else {
            ensure!(
                args.webhook_ca.is_none(),
                "--webhook-ca has no effect without --webhook; add that, or leave it out"
            );
            return Ok(None);
        };
        let (server, login, path) = (url.parts()).map_err(|advice| {
            anyhow!("cannot use the URL in --webhook-file or {URL_ENV}: {advice}")
        })?;
        ensure!(
            server.is_https() || args.webhook_ca.is_none(),
            "the webhook's URL has no TLS; write https, or leave out --webhook-ca"
        );
        let mut headers = Headers::default();
        if let Some(login) = login {
            let (user, password) = login.split_once(':').unwrap_or((&login, ""));
            let [user, password] =
                [user, password].map(|it| percent_decode_str(it).decode_utf8_lossy());
            headers.add_basic(&user, Some(&password.into_owned().into()))?;
        }
        // Some services put the secret in the host's name.
        for part in [server.host(), &path].into_iter().filter(|it| *it != "/") {
            headers.hide(part);
        }
        let ca = args.webhook_ca.as_deref();
        Ok(Some(Self {
            client: Client::new(&server, ca, headers, CALL_TIME_LIMIT)?,
            path: path.into(),
            labels,
        }))
    }

    /// Posts the findings in order, each until it is taken or refused for good.
    pub fn start(self, findings: Findings) -> Result<()> {
        let (mut backoff, mut logged) = (Backoff::new(), None);
        let deliver = move || loop {
            let finding = findings.next_unsent();
            let (delivery, mut pause) = (self.post(&finding), Duration::ZERO);
            match &delivery {
                Delivery::Sent if logged.take().is_some() => {
                    tracing::info!("findings are arriving at the webhook again");
                }
                Delivery::Sent => {}
                Delivery::Refused(problem) => tracing::warn!(finding = finding.id, "{problem}"),
                Delivery::Failed { problem, after } => {
                    pause = backoff.pause(*after);
                    // An outage can last days.
                    if logged.replace(problem.clone()).as_ref() != Some(problem) {
                        tracing::warn!("{problem}");
                    }
                }
            }
            if pause.is_zero() {
                backoff = Backoff::new();
            }
            findings.note_delivery(finding.id, delivery);
            thread::sleep(pause);
        };
        thread::Builder::new()
            .name("webhook".into())
            .spawn::<_, ()>(deliver)?;
        Ok(())
    }

    /// The answer's words are never shown, as they may repeat the URL in any form.
    fn post(&self, finding: &Finding) -> Delivery {
        let request = self.client.post(self.path.expose());
        let request = request.header(CONTENT_TYPE, "application/json");
        let answer = match request.send(body(finding, &self.labels).to_string()) {
            Ok(response) => Answer::from(response),
            Err(error) => {
                let cause =
                    http::unreachable(&"the webhook", &self.client.headers, &error.to_string());
                let (problem, after) = (cause.to_string(), Duration::ZERO);
                return Delivery::Failed { problem, after };
            }
        };
        let (status, after) = (answer.status, answer.retry_after);
        let advice = match status.as_u16() {
            200..300 => return Delivery::Sent,
            400 | 413 | 415 | 422 => {
                return Delivery::Refused(format!(
                    "the webhook refused a finding with {status}; it must take JSON with a `text`"
                ));
            }
            408 | 429 | 500.. => "flamed keeps trying",
            _ => "check its URL, and restart flamed",
        };
        let problem = format!("the webhook answered {status}; {advice}");
        Delivery::Failed { problem, after }
    }
}

fn body(finding: &Finding, labels: &BTreeMap<String, String>) -> Value {
    let host = labels.get(label::HOST).cloned();
    let host = host.unwrap_or_else(http::host_name);
    let at = jiff::Timestamp::from_second(finding.at.unwrap_or_default().seconds);
    json!({
        "text": inert(&format!("{host}: {}", finding.text)),
        // Slack would take `__init__` for its markup.
        "mrkdwn": false,
        "host": host,
        "at": at.unwrap_or_default().to_string(),
        "verdicts": serde_json::from_str::<Value>(&finding.verdicts_json).unwrap_or_default(),
        "id": finding.id,
        "ends": Some(finding.ends).filter(|id| *id != 0),
        "labels": labels,
    })
}

/// Text in which a chat tool finds no mention, link or command.
fn inert(text: &str) -> String {
    let escaped = (text.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;");
    let starts = ["@", "](", "://"].into_iter();
    starts.fold(escaped, |text, start| {
        text.replace(
            start,
            &format!("{}{ZERO_WIDTH_SPACE}{}", &start[..1], &start[1..]),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_mentions_nobody_and_links_nowhere() {
        let text = inert("<!channel> <@U1> @everyone [a](b) https://c &lt;");
        let shown = "&lt;!channel&gt; &lt;@|U1&gt; @|everyone [a]|(b) https:|//c &amp;lt;";
        assert_eq!(text.replace(ZERO_WIDTH_SPACE, "|"), shown);
        assert_eq!(
            inert("Shop::__init__ (shop.py)"),
            "Shop::__init__ (shop.py)"
        );
    }

    #[test]
    fn a_url_keeps_its_path_and_query_as_they_are() {
        for (text, server, login, path) in [
            ("http://a", "http://a", None, "/"),
            ("http://a?b=@c#d", "http://a", None, "/?b=@c"),
            (
                " https://me:p%40@a:1/b@c/ ",
                "https://a:1",
                Some("me:p%40"),
                "/b@c/",
            ),
        ] {
            let parts = text.parse::<SecretUrl>().unwrap().parts().unwrap();
            assert_eq!(
                (&*parts.0.to_string(), parts.1.as_deref(), &*parts.2),
                (server, login, path)
            );
        }
        for text in ["", "a/b", "ftp://a/b", "http://a:99999/b", "http://a/b c"] {
            assert!(text.parse::<SecretUrl>().is_err(), "{text}");
        }
    }
}
