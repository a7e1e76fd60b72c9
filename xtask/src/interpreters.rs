//! The versions of Ruby, PHP and Perl whose layouts are taken and tested. A new release is a line here.

use std::path::PathBuf;

use anyhow::Result;

use crate::{conda, debian, process};

pub enum Source {
    Conda,
    /// A release, with the packages that have the program and its headers.
    Debian(&'static str, &'static [&'static str]),
}

pub struct Interpreter {
    pub program: &'static str,
    /// Its folder in `target/runtimes` is the program followed by this.
    pub version: &'static str,
    pub source: Source,
}

const fn conda(program: &'static str, version: &'static str) -> Interpreter {
    Interpreter {
        program,
        version,
        source: Source::Conda,
    }
}

const fn debian(
    program: &'static str,
    version: &'static str,
    release: &'static str,
    packages: &'static [&'static str],
) -> Interpreter {
    Interpreter {
        program,
        version,
        source: Source::Debian(release, packages),
    }
}

pub const ALL: &[Interpreter] = &[
    conda("ruby", "3.1"),
    conda("ruby", "3.2"),
    conda("ruby", "3.3"),
    debian("ruby", "3.3-debian", "trixie", &["ruby", "ruby-sinatra"]),
    conda("ruby", "3.4"),
    conda("ruby", "4.0"),
];

impl Interpreter {
    /// Returns its folder.
    pub fn install(&self) -> Result<PathBuf> {
        let Self {
            program, version, ..
        } = self;
        let root = process::target_dir()?.join(format!("runtimes/{program}{version}"));
        match self.source {
            Source::Conda => conda::install(&root, &format!("{program}={version}"), program)?,
            Source::Debian(release, packages) => debian::unpack(&root, release, packages, program)?,
        }
        Ok(root)
    }
}

pub fn install_all() -> Result<()> {
    ALL.iter().try_for_each(|it| it.install().map(drop))
}
