//! Who is calling, what they may see, and how much they may ask for.
//!
//! Every call passes the [`Gate`]. It refuses a client with [`Scope::Owner`] unless the call is on
//! its list, so a new call is closed to such clients until it applies a [`View`] and is added there.

mod gate;
mod peer;
mod pids;
mod quota;
mod token;
mod view;

use std::net::IpAddr;

pub use gate::Gate;
pub use peer::HostGroup;
pub use pids::PidNamespace;
pub use quota::{Permit, Quota};
pub use token::Token;
use tonic::{Request, Status};
pub use view::View;

/// The other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    /// On the Unix socket. `pid` is `None` if the process is outside the daemon's PID namespace.
    Local {
        uid: u32,
        pid: Option<i32>,
        scope: Scope,
    },
    /// On TCP. Past the gate, it has shown a token or a certificate.
    Remote(IpAddr),
}

/// Whose samples a client may see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Host,
    /// Those that carry this uid as their owner, without kernel frames.
    Owner(u32),
}

impl Client {
    pub fn of<T>(request: &Request<T>) -> Result<Self, Status> {
        let client = request.extensions().get().copied();
        client.ok_or_else(|| Status::internal("the call did not pass the access check"))
    }

    pub fn scope(self) -> Scope {
        match self {
            Self::Local { scope, .. } => scope,
            Self::Remote(_) => Scope::Host,
        }
    }
}

impl Scope {
    pub fn owner(self) -> Option<u32> {
        match self {
            Self::Host => None,
            Self::Owner(uid) => Some(uid),
        }
    }
}

/// How a refusal tells an ordinary user to get further.
pub const HOW_TO_SEE_THE_HOST: &str = "use sudo, or join the group flamed";
