//! The versions of Ruby, PHP and Perl whose layouts are taken and tested. A new release is a line here.

use std::path::PathBuf;

use anyhow::Result;

use crate::{conda, debian, process};
use Source::{Conda, Debian};

#[derive(Clone, Copy)]
pub enum Source {
    Conda,
    /// A release, its packages, and the programs in those that tests run.
    Debian(
        &'static str,
        &'static [&'static str],
        &'static [&'static str],
    ),
}

/// A runtime and a version, which together name its folder in `target/runtimes`.
pub struct Interpreter(pub &'static str, pub &'static str, pub Source);

#[rustfmt::skip]
pub const ALL: &[Interpreter] = &[
    Interpreter("ruby", "3.1", Conda),
    Interpreter("ruby", "3.2", Conda),
    Interpreter("ruby", "3.3", Conda),
    Interpreter("ruby", "3.3-debian", Debian("trixie", &["ruby", "ruby-sinatra"], &["ruby"])),
    Interpreter("ruby", "3.4", Conda),
    Interpreter("ruby", "4.0", Conda),
    Interpreter("php", "7.4", Conda),
    Interpreter("php", "8.0", Conda),
    Interpreter("php", "8.1", Conda),
    Interpreter("php", "8.4", Debian("trixie", &["php8.4-fpm", "systemd-standalone-tmpfiles"], &["php8.4", "php-fpm8.4"])),
    Interpreter("php", "8.5", Conda),
    Interpreter("perl", "5.36", Debian("bookworm", &["perl"], &["perl"])),
    Interpreter("perl", "5.40", Debian("trixie", &["perl"], &["perl"])),
    Interpreter("perl", "5.44", Conda),
];

impl Interpreter {
    /// Returns its folder.
    pub fn install(&self) -> Result<PathBuf> {
        let Self(runtime, version, source) = *self;
        let root = process::target_dir()?.join(format!("runtimes/{runtime}{version}"));
        match source {
            Conda => conda::install(&root, &format!("{runtime}={version}"), runtime)?,
            Debian(release, packages, programs) => {
                debian::unpack(&root, release, packages, programs)?
            }
        }
        Ok(root)
    }
}

pub fn install_all() -> Result<()> {
    ALL.iter().try_for_each(|it| it.install().map(drop))
}
