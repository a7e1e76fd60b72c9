//! Not built yet.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &crate::daemon::Address) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("not built yet")
}
