//! The real flamed and flamectl on the real kernel, each test in a PID namespace of its own.

mod access;
mod config;
mod export;
mod faults;
mod fleet;
mod grpc;
mod history;
mod host;
mod imports;
mod limits;
mod offcpu;
mod operations;
mod recording;
mod refusals;
mod runtimes;
mod service;
mod stalls;
mod survey;
mod tcp;
mod upgrade;
mod users;
mod watcher;
