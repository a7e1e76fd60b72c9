//! Saying why the daemon was not reached or did not answer, and what to do.

use std::error::Error;
use std::fmt;
use std::io::{self, ErrorKind};

use anyhow::anyhow;
use flame_proto::{SOCKET_ENV, TOKEN_ENV};
use tonic::{Code, Status};

use super::Address;

/// The daemon is down or stuck, so the same call may succeed later.
#[derive(Debug)]
pub struct Unavailable(String);

impl fmt::Display for Unavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Error for Unavailable {}

pub fn unreachable(address: &Address, error: &anyhow::Error) -> anyhow::Error {
    Unavailable(why_unreachable(address, error).to_string()).into()
}

fn why_unreachable(address: &Address, error: &anyhow::Error) -> anyhow::Error {
    let cause = error.root_cause();
    let io_error = error.chain().find_map(|it| it.downcast_ref::<io::Error>());
    match (address.is_remote(), io_error.map(io::Error::kind)) {
        (true, Some(ErrorKind::InvalidData)) => anyhow!(
            "cannot trust {address}: {cause}; give --tls-ca the authority that signed flamed's \
             certificate, and --connect a name that the certificate holds"
        ),
        (true, _) => {
            anyhow!("cannot reach flamed on {address}: {cause}; check --connect and its --listen")
        }
        (false, Some(ErrorKind::NotFound | ErrorKind::ConnectionRefused)) => anyhow!(
            "no daemon is listening on {address}; start flamed, or name its socket with --socket \
             or {SOCKET_ENV}"
        ),
        (false, Some(ErrorKind::PermissionDenied)) => {
            anyhow!("no permission to use {address}; run flamectl as root, with sudo")
        }
        (false, _) => anyhow!("cannot reach flamed on {address}: {cause}; check --socket"),
    }
}

pub fn failed_call(address: &Address, status: &Status) -> anyhow::Error {
    let message = status.message();
    let is_from_daemon = status.source().is_none();
    let advice = match status.code() {
        // These end with their own next step.
        Code::PermissionDenied
        | Code::ResourceExhausted
        | Code::FailedPrecondition
        | Code::InvalidArgument
        | Code::NotFound
            if is_from_daemon =>
        {
            return anyhow!("{message}");
        }
        Code::Unauthenticated => &format!("give flamed's token in --token-file or {TOKEN_ENV}"),
        Code::Unimplemented => "upgrade flamed to the release of flamectl",
        // In TLS 1.3 a client learns only now that its certificate was refused.
        _ if address.is_remote() && !is_from_daemon => {
            "check that it is running, and that it accepts your --tls-cert if it asks for one"
        }
        _ => "check that it is running, and see its log",
    };
    // The transport's words for that are "http2 error".
    let message = if is_from_daemon || address.is_remote() {
        message
    } else {
        "it stopped answering"
    };
    let text = format!("the call to flamed on {address} failed: {message}; {advice}");
    match !is_from_daemon || status.code() == Code::Unavailable {
        true => Unavailable(text).into(),
        false => anyhow!(text),
    }
}
