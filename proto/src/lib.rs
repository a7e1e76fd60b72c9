//! The gRPC interface of flamed.

mod codec;
mod convert;
mod receive;
mod send;
#[cfg(test)]
mod tests;
mod token;
mod unread;

pub use prost_types::{Duration, Timestamp};
pub use receive::{InvalidProfile, ProfileReceiver};
pub use send::profile_chunks;
pub use token::{InvalidToken, TOKEN_ENV, bearer};

/// The types, client and server generated from `flame/v1/*.proto`.
#[allow(missing_docs, reason = "generated; the .proto files are the reference")]
#[allow(
    clippy::allow_attributes_without_reason,
    clippy::large_enum_variant,
    reason = "generated"
)]
pub mod v1 {
    pub use flame_profile::SampleStats;

    tonic::include_proto!("flame.v1");
}

/// Where the daemon listens unless it is told otherwise.
pub const DEFAULT_SOCKET: &str = "/run/flamed/flamed.sock";

/// The environment variable that names the socket to both programs.
pub const SOCKET_ENV: &str = "FLAMED_SOCKET";

/// The encoded `FileDescriptorSet` of [`v1`], for server reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptors");
