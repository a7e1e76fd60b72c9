//! `flamectl ui`: the viewer, served on loopback.

mod flags;
mod graph;
mod guard;
mod marks;
mod pair;
mod pin;
mod question;
mod routes;
mod site;
mod timeline;

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use flags::{Filters, Flags};
use flame_profile::Profile;
use guard::Token;
use site::Site;
use tokio::net::TcpListener;

use crate::daemon::{Address, Daemon};
use crate::source::{self, RangeArgs, Source};
use crate::source_code::Roots;
use crate::terminal;
use crate::time::Range;
use crate::typed::Typed;

#[derive(clap::Args)]
#[command(after_help = source::HELP)]
pub struct Args {
    /// The time range to start with, or a file [default: 1h]
    source: Option<OsString>,
    /// The port to listen on, at 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// A folder in which source files are looked for and may be read
    #[arg(long, value_name = "FOLDER")]
    source_root: Vec<PathBuf>,
    #[command(flatten)]
    range: RangeArgs,
    // Read as they were typed, which is how the page holds them.
    #[command(flatten)]
    _filters: Filters,
}

pub fn run(args: Args, address: &Address, typed: &Typed) -> Result<ExitCode> {
    let flags = Flags::new(typed);
    let source = match args.range.resolved(args.source.is_some())? {
        Some(Range { start, end }) => format!("{start}..{end}").into(),
        None => args.source.unwrap_or("1h".into()),
    };
    let site = Site {
        address: address.clone(),
        source: Path::new(&source).display().to_string(),
        roots: Roots::new(&args.source_root)?.into(),
        file: open(source.into(), &flags, address, typed)?,
        flags,
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(serve(site, args.port.unwrap_or(0)))?;
    Ok(ExitCode::SUCCESS)
}

/// Reads a file, or checks that the daemon can be asked for a range.
fn open(
    source: Source,
    flags: &Flags,
    address: &Address,
    typed: &Typed,
) -> Result<Option<Profile>> {
    let (input, shown, _) = flags::parse(&flags.filters)?;
    let mut loader = input.loader(address, &shown, typed);
    if let Source::History(range) = source {
        source::refuse_file_flags(typed)?;
        loader.resolve(range)?;
        Daemon::connect(address)?;
        return Ok(None);
    }
    loader.reading.options.keep_order = true;
    Ok(Some(loader.sum(&[source])?.profile))
}

async fn serve(site: Site, port: u16) -> Result<()> {
    let listener = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await)
        .with_context(|| format!("cannot listen on port {port}, so choose another --port"))?;
    let token = Token::random()?;
    let url = format!("http://{}/{token}/", listener.local_addr()?);
    terminal::print(|output| writeln!(output, "{url}"))?;
    terminal::note("Open this address in a browser, and keep it to yourself. Ctrl-C stops.");
    Ok(axum::serve(listener, routes::router(site, token)).await?)
}
