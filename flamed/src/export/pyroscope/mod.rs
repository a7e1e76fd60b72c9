//! Pyroscope's `push.v1.PusherService/Push`, in the Connect protocol.

mod labels;
mod pprof;

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, ensure};
use flame_profile::{Profile, Row};
use prost::Message;

use super::{
    CALL_TIME_LIMIT,
    delivery::{Backend, Part, id_of},
    gzip,
    origin::{Origin, group},
    outcome::{self, LARGEST_REQUEST_BYTES, Outcome, described, retry, says},
};
use crate::ship::{
    http::{Answer, Client},
    secret::{Headers, Secret},
    url::Url,
};

const PATH: &str = "/push.v1.PusherService/Push";
const TOKEN_VARIABLE: &str = "FLAMED_PYROSCOPE_TOKEN";
const CREDENTIALS: &str = "--pyroscope-user, --pyroscope-token-file and --pyroscope-tenant";

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// Push each window to this Pyroscope, such as http://localhost:4040
    #[arg(long, value_name = "URL", help_heading = "Export")]
    pyroscope: Option<Url>,
    /// Sign in as this user, with the token as the password
    #[arg(long, value_name = "NAME", help_heading = "Export")]
    pyroscope_user: Option<String>,
    /// The user's password, or with no user a bearer token [default: that in FLAMED_PYROSCOPE_TOKEN]
    #[arg(long, value_name = "FILE", help_heading = "Export")]
    pyroscope_token_file: Option<PathBuf>,
    /// Push as this tenant
    #[arg(long, value_name = "ID", help_heading = "Export")]
    pyroscope_tenant: Option<String>,
    /// Trust this authority for Pyroscope, in PEM [default: those of the system]
    #[arg(long, value_name = "FILE", help_heading = "Export")]
    pyroscope_ca: Option<PathBuf>,
}

impl Args {
    fn headers(&self) -> Result<Headers> {
        let file = self.pyroscope_token_file.as_deref();
        let token = Secret::load("--pyroscope-token-file", file, TOKEN_VARIABLE)?;
        let mut headers = Headers::default();
        let added = match (&self.pyroscope_user, token) {
            (Some(user), token) => {
                ensure!(
                    token.is_some() && !user.contains(':'),
                    "--pyroscope-user takes a name alone; put its password in \
                     --pyroscope-token-file or {TOKEN_VARIABLE}"
                );
                headers.add_basic(user, token.as_ref())
            }
            (None, Some(it)) => {
                headers.add("authorization", &format!("Bearer {}", it.expose()).into())
            }
            (None, None) => Ok(()),
        };
        added.context("cannot use Pyroscope's token")?;
        if let Some(tenant) = &self.pyroscope_tenant {
            let tenant = tenant
                .parse()
                .context("write --pyroscope-tenant as one word")?;
            headers.map.insert("x-scope-orgid", tenant);
        }
        Ok(headers)
    }
}

pub struct Pyroscope {
    client: Client,
    host: String,
}

impl Pyroscope {
    pub fn new(args: &Args, labels: &BTreeMap<String, String>) -> Result<Option<Self>> {
        let Some(url) = &args.pyroscope else {
            return Ok(None);
        };
        labels::check(labels)?;
        let ca = args.pyroscope_ca.as_deref();
        let client = Client::new(url, ca, args.headers()?, CALL_TIME_LIMIT)?;
        let host = crate::ship::http::host_name();
        Ok(Some(Self { client, host }))
    }

    /// Limits share their status with other faults, and differ only in their words.
    fn outcome(&self, answer: &Answer) -> Outcome {
        let cause = described(&self.client, answer, &answer.body);
        let advise = |advice| format!("{cause}; {advice}");
        let doubt = |advice| Outcome::Doubtful(retry(advise(advice), answer.retry_after));
        let says = |phrases| says(&answer.body, phrases);
        let too_large = &["exceeds the size limit", "exceeds the samples count limit"];
        match answer.status.as_u16() {
            200..300 => Outcome::Taken,
            _ if says(&["outside of ingestion window"]) => Outcome::WindowRefused(advise(
                "check both clocks, or raise its -validation.reject-older-than",
            )),
            _ if says(&["series limit"]) => {
                Outcome::Refused(advise("raise its -ingester.max-global-series-per-tenant"))
            }
            status if status == 413 || says(too_large) => {
                Outcome::TooLarge(advise("raise its -validation.max-profile-size-bytes"))
            }
            429 => doubt("raise its -distributor.ingestion-rate-limit-mb if this lasts"),
            499.. => doubt("check the server's health"),
            _ => Outcome::Refused(advise("see the server's log")),
        }
    }
}

impl Backend for Pyroscope {
    /// One series a request: the server keeps some series of a request that it answers with an error.
    fn groups(&self, profile: &Profile, rows: &[Row]) -> Vec<Vec<usize>> {
        let series = group(profile, rows, |it| labels::of_series(it, &self.host));
        series.into_values().collect()
    }

    fn send(&self, part: &Part) -> Outcome {
        let profile = pprof::encode(part);
        if profile.len() > LARGEST_REQUEST_BYTES {
            return Outcome::over_our_limit();
        }
        let labels = labels::of_series(Origin::of(part.profile, part.rows[0].labels), &self.host);
        let labels = labels.into_iter().map(|(name, value)| Label {
            name,
            value: value.into(),
        });
        let mut series = Series {
            labels: labels.collect(),
            sample: RawSample {
                gzipped_profile: gzip(&profile),
                id: String::new(),
            },
        };
        series.sample.id = uuid(id_of(&series.encode_to_vec()));
        let headers = [
            ("content-type", "application/proto"),
            ("connect-protocol-version", "1"),
        ];
        let body = Request { series }.encode_to_vec();
        let answer = outcome::post(&self.client, PATH, &headers, &body, CREDENTIALS);
        answer.map_or_else(Outcome::Later, |answer| self.outcome(&answer))
    }
}

fn uuid(bytes: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    [0..8, 8..12, 12..16, 16..20, 20..32]
        .map(|it| &hex[it])
        .join("-")
}

#[derive(Message)]
struct Request {
    #[prost(message, required, tag = "1")]
    series: Series,
}

#[derive(Message)]
struct Series {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, required, tag = "2")]
    sample: RawSample,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct RawSample {
    #[prost(bytes, tag = "1")]
    gzipped_profile: Vec<u8>,
    #[prost(string, tag = "2")]
    id: String,
}
