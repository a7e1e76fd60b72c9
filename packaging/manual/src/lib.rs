//! Man pages and shell completions, made from a program's own command line.

use std::{fs, io, path::Path};

use clap::Command;
use clap_complete::{Generator, Shell};
use clap_mangen::Man;

/// Where each shell looks, below `share`.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Fish, "fish/vendor_completions.d"),
    (Shell::Zsh, "zsh/vendor-completions"),
];

/// Lays them out as in `/usr/share`, with a page in `section` for the program and each subcommand.
pub fn write(command: Command, section: u8, share: &Path) -> io::Result<()> {
    let mut command = command.disable_help_subcommand(true);
    let name = command.get_name().to_owned();
    for (shell, folder) in COMPLETIONS {
        fs::create_dir_all(share.join(folder))?;
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, &name, &mut script);
        fs::write(share.join(folder).join(shell.file_name(&name)), script)?;
    }
    let pages = share.join(format!("man/man{section}"));
    fs::create_dir_all(&pages)?;
    let source = format!("flamed {}", env!("CARGO_PKG_VERSION"));
    let subcommands = command.get_subcommands().filter(|it| !it.is_hide_set());
    for command in subcommands.chain([&command]) {
        let page = Man::new(command.clone()).source(&source);
        page.section(section.to_string()).generate_to(&pages)?;
    }
    Ok(())
}
