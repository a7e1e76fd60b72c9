//! The real flamed and flamectl on the real kernel, each test in a PID namespace of its own.

mod grpc;
mod history;
mod host;
mod refusals;
