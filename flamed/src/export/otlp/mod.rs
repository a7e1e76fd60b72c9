//! OTLP profiles, as opentelemetry-proto 1.10 has them, over HTTP or gRPC.

mod encode;
mod grpc;
mod tables;

use std::{cmp::Reverse, path::PathBuf, sync::OnceLock};

use anyhow::{Context, Result, anyhow};
use clap::ArgAction;
use flame_profile::{Profile, Row};
use opentelemetry_proto::tonic::collector::profiles::v1development::{
    ExportProfilesServiceRequest as Request, ExportProfilesServiceResponse as Response,
};
use percent_encoding::percent_decode_str;
use prost::Message;

use super::{
    CALL_TIME_LIMIT,
    delivery::{Backend, Part},
    gzip,
    outcome::{self, LARGEST_REQUEST_BYTES, Outcome, WrongPlace, described, retry, says},
};
use crate::ship::{
    http::Client,
    secret::{Headers, Secret},
    url::Url,
};

const HTTP_PATH: &str = "/v1development/profiles";
const HEADERS_FLAG: &str = "--otlp-headers-file";
const HEADERS_VARIABLE: &str = "FLAMED_OTLP_HEADERS";
/// How gRPC's libraries and Go's HTTP server say it.
const TOO_LARGE: [&str; 2] = ["larger than max", "too large"];
const RAISE_LIMIT: &str = "raise the server's limit on the size of a request";
const SEE_LOG: &str = "see the server's log, and check that it takes profiles of OTLP 1.10";

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// Send each window as OTLP profiles to this collector, such as http://localhost:4318
    #[arg(long, value_name = "URL", help_heading = "Export")]
    otlp: Option<Url>,
    /// How to reach it; collectors take http on port 4318 and grpc on 4317 [default: http, or grpc if the server has only that]
    #[arg(long, value_name = "PROTOCOL", help_heading = "Export")]
    otlp_protocol: Option<Protocol>,
    /// Also send each sample's pid, thread, uid, cgroup and unit; Pyroscope makes a series of each value
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value = "false")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(help_heading = "Export")]
    otlp_per_process: bool,
    /// Send the headers in this file, one `Name: value` a line [default: those in FLAMED_OTLP_HEADERS]
    #[arg(long, value_name = "FILE", help_heading = "Export")]
    otlp_headers_file: Option<PathBuf>,
    /// Trust this authority for the collector, in PEM [default: those of the system]
    #[arg(long, value_name = "FILE", help_heading = "Export")]
    otlp_ca: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Protocol {
    #[value(alias = "http/protobuf")]
    Http,
    Grpc,
}

pub struct Otlp {
    /// With gRPC, only its URL and headers are used.
    client: Client,
    grpc: Option<grpc::Caller>,
    /// Absent until the server has shown which it takes.
    protocol: OnceLock<Protocol>,
    host: String,
    is_per_process: bool,
}

impl Otlp {
    pub fn new(args: &Args) -> Result<Option<Self>> {
        let Some(url) = &args.otlp else {
            return Ok(None);
        };
        let (file, ca) = (args.otlp_headers_file.as_deref(), args.otlp_ca.as_deref());
        let source = file.map_or(HEADERS_VARIABLE.into(), |it| it.display().to_string());
        let text = Secret::load(HEADERS_FLAG, file, HEADERS_VARIABLE)?;
        let headers = headers(text.as_ref().map_or("", Secret::expose), &source)?;
        Ok(Some(Self {
            client: Client::new(url, ca, headers, CALL_TIME_LIMIT)?,
            grpc: match args.otlp_protocol {
                Some(Protocol::Http) => None,
                None if !url.path().is_empty() => None,
                _ => Some(grpc::Caller::new(url, ca)?),
            },
            protocol: args.otlp_protocol.map(OnceLock::from).unwrap_or_default(),
            host: crate::ship::http::host_name(),
            is_per_process: args.otlp_per_process,
        }))
    }

    /// Parca has one port, on which HTTP gets its web page.
    fn export(&self, request: &mut Request) -> Result<Response, Outcome> {
        let post = |request: &Request| self.post(&gzip(&within_limit(request)?.encode_to_vec()));
        let (Some(caller), None | Some(Protocol::Grpc)) = (&self.grpc, self.protocol.get()) else {
            return post(request);
        };
        let call = |request: &mut Request| {
            (request.dictionary.iter_mut()).for_each(encode::double_functions);
            caller.export(&self.client.headers, within_limit(request)?)
        };
        if self.protocol.get().is_some() {
            return call(request);
        }
        let (protocol, response) = match post(request) {
            Err(Outcome::Later(http)) if http.cause.is::<WrongPlace>() => match call(request) {
                Err(Outcome::Later(mut grpc)) => {
                    grpc.cause = anyhow!("{:#}. In gRPC: {:#}", http.cause, grpc.cause);
                    return Err(Outcome::Later(grpc));
                }
                called => (Protocol::Grpc, called),
            },
            posted => (Protocol::Http, posted),
        };
        if response.is_ok() {
            self.protocol.get_or_init(|| protocol);
        }
        response
    }

    fn post(&self, gzipped: &[u8]) -> Result<Response, Outcome> {
        let headers = [
            ("content-type", "application/x-protobuf"),
            ("content-encoding", "gzip"),
        ];
        let answer = outcome::post(&self.client, HTTP_PATH, &headers, gzipped, HEADERS_FLAG);
        let answer = answer.map_err(Outcome::Later)?;
        let cause = described(&self.client, &answer, &answer.body);
        Err(match answer.status.as_u16() {
            200..300 => return Ok(Response::decode(&*answer.body).unwrap_or_default()),
            429 => {
                let cause = format!("{cause}; raise the server's rate limit if this lasts");
                Outcome::Later(retry(cause, answer.retry_after))
            }
            status if status == 413 || says(&answer.body, &TOO_LARGE) => {
                Outcome::TooLarge(format!("{cause}; {RAISE_LIMIT}"))
            }
            _ => Outcome::Refused(format!("{cause}; {SEE_LOG}")),
        })
    }

    /// The server does not say which profiles it rejected, so the largest are counted.
    fn receipt(&self, request: &Request, response: Response) -> Outcome {
        let partial = response.partial_success.unwrap_or_default();
        let (url, rejected) = (&self.client.url, partial.rejected_profiles);
        let words = self.client.headers.quote(partial.error_message.as_bytes());
        if rejected == 0 && words.is_empty() {
            return Outcome::Taken;
        }
        let mut sizes = Vec::from_iter(request.resource_profiles.iter().map(|resource| {
            let samples = resource.scope_profiles[0].profiles[0].samples.iter();
            samples.map(|it| it.values[0] as u64).sum::<u64>()
        }));
        sizes.sort_by_key(|&size| Reverse(size));
        let all = sizes.len();
        let why = format!("{url} rejected {rejected} of {all} profiles: {words}; see its log");
        Outcome::Partly(sizes.iter().take(rejected as usize).sum(), why)
    }
}

impl Backend for Otlp {
    fn groups(&self, _: &Profile, rows: &[Row]) -> Vec<Vec<usize>> {
        vec![(0..rows.len()).collect()]
    }

    fn send(&self, part: &Part) -> Outcome {
        let mut request = encode::request(part, &self.host, self.is_per_process);
        let response = self.export(&mut request);
        response.map_or_else(|failure| failure, |it| self.receipt(&request, it))
    }
}

fn within_limit(request: &Request) -> Result<&Request, Outcome> {
    match request.encoded_len() {
        ..=LARGEST_REQUEST_BYTES => Ok(request),
        _ => Err(Outcome::over_our_limit()),
    }
}

/// A line is `Name: value`, or `a=b,c=d` with percent escapes, as OpenTelemetry's variables are.
fn headers(text: &str, source: &str) -> Result<Headers> {
    let mut headers = Headers::default();
    let mut add = |pair: Option<(&str, String)>| {
        let (name, value) = pair.context("write Name: value")?;
        headers.add(name.trim(), &value.trim().to_owned().into())
    };
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let added = match line.chars().find(|it| matches!(it, ':' | '=')) {
            _ if line.is_empty() || line.starts_with('#') => Ok(()),
            Some('=') => line.split_terminator(',').try_for_each(|pair| {
                let decoded = |it| percent_decode_str(it).decode_utf8_lossy().into();
                add(pair.split_once('=').map(|it| (it.0, decoded(it.1))))
            }),
            _ => add(line.split_once(':').map(|it| (it.0, it.1.into()))),
        };
        added.with_context(|| format!("{source}:{number}: cannot read a header"))?;
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use opentelemetry_proto::tonic::profiles::v1development::Function;

    use super::*;

    #[test]
    fn the_limit_holds_for_what_grpc_sends_with_its_doubled_functions() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.local_addr().unwrap());
        let args = Args {
            otlp: Some(url.parse().unwrap()),
            otlp_protocol: Some(Protocol::Grpc),
            otlp_per_process: false,
            otlp_headers_file: None,
            otlp_ca: None,
        };
        let mut request = Request::default();
        let dictionary = request.dictionary.insert(Default::default());
        dictionary.function_table = Vec::from_iter((0..100_000).map(|name_strindex| Function {
            name_strindex,
            ..Default::default()
        }));
        assert!(request.encoded_len() < LARGEST_REQUEST_BYTES);

        let outcome = Otlp::new(&args).unwrap().unwrap().export(&mut request);

        assert!(matches!(outcome, Err(Outcome::TooLarge(_))));
    }

    #[test]
    fn headers_are_lines_or_the_list_of_an_opentelemetry_variable() {
        for text in [
            "# Ours\r\nAuthorization: Basic YQ==\r\n\r\nx-team:a:b",
            "authorization=Basic%20YQ==, X-Team = a:b,",
        ] {
            let map = headers(text, "file").unwrap().map;
            assert!(map["authorization"] == "Basic YQ==" && map["x-team"] == "a:b");
        }
        for text in ["a: b\nhunter2", "a: b\nBasic hunter2=="] {
            let error = format!("{:#}", headers(text, "file").err().unwrap());
            assert!(error.starts_with("file:2") && !error.contains("hunter2"));
        }
    }
}
