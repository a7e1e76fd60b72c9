//! The releases of the programs in `programs/`.

use std::{fs, process::Command};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    First,
    /// Other addresses, other inlining and other numbers for closures, at the same cost.
    Rebuilt,
    /// Rebuilt, and one call takes twice as long.
    Slower,
}

pub struct Program {
    pub name: &'static str,
    file: &'static str,
    source: &'static str,
    compiler: &'static [&'static str],
    /// The text that a rebuild replaces, and with what.
    rebuild: [[&'static str; 2]; 2],
    rounds: [&'static str; 2],
    is_stripped: bool,
}

pub const PRICER: Program = Program {
    name: "pricer",
    file: "pricer.c",
    source: include_str!("programs/pricer.c"),
    compiler: &["cc", "-O2", "-fno-toplevel-reorder"],
    rebuild: [
        ["/* room */", "void spare(void) { sink = sink * sink + 5; }"],
        [
            "APART /* inlinable */",
            "__attribute__((always_inline)) inline",
        ],
    ],
    rounds: ["TAX_ROUNDS = 1", "TAX_ROUNDS = 2"],
    is_stripped: true,
};

pub const LEDGER: Program = Program {
    name: "ledger",
    file: "ledger.rs",
    source: include_str!("programs/ledger.rs"),
    compiler: &["rustc", "-O", "--edition=2021"],
    rebuild: [
        [
            "/* room */",
            "#[used] static SPARE: [fn(u32) -> String; 1] = [|it| format!(\"{it:x}\")];",
        ],
        ["#[inline(never)] /* inlinable */", "#[inline(always)]"],
    ],
    rounds: ["TAX_ROUNDS: u32 = 1", "TAX_ROUNDS: u32 = 2"],
    is_stripped: true,
};

pub const ORDERS: Program = Program {
    name: "orders",
    file: "orders.go",
    source: include_str!("programs/orders.go"),
    compiler: &["go", "build"],
    rebuild: [
        ["/* room */", "call(func() { sink++ })"],
        ["//go:noinline /* inlinable */", ""],
    ],
    rounds: ["200000, 1", "200000, 2"],
    is_stripped: false,
};

impl Program {
    /// Builds it in a folder of its own. Returns its path, and the name that its slower call gets.
    pub fn build(&self, release: Release) -> Result<(String, String)> {
        let folder = format!("release-{}", release as u8);
        fs::create_dir_all(&folder)?;
        let rebuild = self.rebuild.iter().filter(|_| release != Release::First);
        let edits = rebuild.chain((release == Release::Slower).then_some(&self.rounds));
        let source = edits.fold(self.source.to_owned(), |text, [old, new]| {
            text.replace(old, new)
        });
        let [file, path] = [self.file, self.name].map(|name| format!("{folder}/{name}"));
        fs::write(&file, source)?;
        let (compiler, flags) = (self.compiler[0], &self.compiler[1..]);
        output(
            Command::new(compiler)
                .args(flags)
                .args(["-o", &path, &file]),
        )?;
        if !self.is_stripped {
            return Ok((path, "main.applyTax".into()));
        }
        let symbols = output(Command::new("nm").arg(&path))?;
        let line = symbols.lines().find(|line| line.contains("apply_tax"));
        let address = line
            .and_then(|it| it.split(' ').next())
            .context("there is no apply_tax")?;
        output(Command::new("strip").arg(&path))?;
        Ok((
            path,
            format!("[{}+0x{}]", self.name, address.trim_start_matches('0')),
        ))
    }
}

pub fn write_shop(release: Release) -> Result<()> {
    write_script("shop.py", include_str!("programs/shop.py"), release)
}

pub fn write_java_and_node(release: Release) -> Result<()> {
    write_script("cart.js", include_str!("programs/cart.js"), release)?;
    write_script(
        "Billing.java",
        include_str!("programs/Billing.java"),
        release,
    )?;
    output(Command::new("javac").arg("Billing.java")).map(drop)
}

fn write_script(file: &str, source: &str, release: Release) -> Result<()> {
    let rounds = match release {
        Release::Slower => "ROUNDS = 2",
        _ => "ROUNDS = 1",
    };
    Ok(fs::write(file, source.replace("ROUNDS = 1", rounds))?)
}

/// The standard output of a command that must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {complaint}");
    Ok(String::from_utf8(output.stdout)?)
}
