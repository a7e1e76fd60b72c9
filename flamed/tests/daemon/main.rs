//! The real flamed and flamectl on the real kernel, each test in a PID namespace of its own.

mod access;
mod config;
mod faults;
mod grpc;
mod history;
mod host;
mod imports;
mod limits;
mod offcpu;
mod operations;
mod recording;
mod refusals;
mod tcp;
mod users;
