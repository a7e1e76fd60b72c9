//! `cargo xtask test --full` leaves out the tests with this module in their name.

mod daemon;
mod kernel_code;
mod whole_host;
