//! The daemon as systemd runs it.
