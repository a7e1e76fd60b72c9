//! The guest's only file system. What comes from this machine keeps its path there.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use super::packages::{Kernel, empty_folder};
use crate::process;

/// Copied with the libraries that they load.
const HOST_PROGRAMS: [&str; 5] = [
    "/usr/bin/setpriv",
    "/usr/bin/python3",
    "/usr/bin/ruby",
    "/usr/bin/php",
    "/usr/bin/perl",
];
/// Under `flamectl/tests`. Each becomes a program in `/usr/local/bin`, as the guest has no compiler.
const C_PROGRAMS: [&str; 8] = [
    "record/programs/faults.c",
    "record/programs/heap.c",
    "record/programs/reader.c",
    "record/programs/split.c",
    "record/programs/waits.c",
    "vm/programs/bpf_runner.c",
    "vm/programs/mergeable.c",
    "vm/programs/unstarted_jvm.c",
];
/// Put into `/modules`, for a test to load.
const MODULES: [&str; 2] = ["drivers/block/brd.ko", "fs/overlayfs/overlay.ko"];

pub fn build(
    folder: &Path,
    kernel: &Kernel,
    busybox: &Path,
    tests: &Path,
    filters: &[String],
) -> Result<PathBuf> {
    let tree = Tree(empty_folder(folder.join("root"))?);
    tree.link(busybox, "/bin/busybox")?;
    for module in MODULES.map(Path::new) {
        let name = module.file_name().unwrap_or_default();
        tree.link(
            &kernel.modules.join(module),
            Path::new("/modules").join(name),
        )?;
    }
    for program in HOST_PROGRAMS.map(Path::new) {
        tree.link(program, program)?;
        tree.add_libraries_of(program)?;
    }
    tree.add_python_library()?;
    tree.add_test_programs()?;

    let built = process::target_dir()?.join("debug");
    for program in [&built.join("flamectl"), &built.join("flamed"), tests] {
        // Reading their DWARF would take an emulated CPU minutes.
        let mut strip = Command::new("strip");
        strip.arg("--strip-debug").arg(program).arg("-o");
        process::run(strip.arg(tree.place(program)?))?;
        tree.add_libraries_of(program)?;
    }
    let tests = tests.to_string_lossy();
    let words = [&*tests, "--ignored", "--test-threads=1", "--nocapture"];
    let command = shell_words::join(words.into_iter().chain(filters.iter().map(String::as_str)));
    tree.finish(folder, &format!("{command} 2>&1 | cat"))
}

/// An image that runs a shell script, and has `program` beside busybox.
pub fn for_script(folder: &Path, busybox: &Path, program: &Path, script: &str) -> Result<PathBuf> {
    let tree = Tree(empty_folder(folder.join("root"))?);
    tree.link(busybox, "/bin/busybox")?;
    let name = program.file_name().unwrap_or_default();
    tree.link(program, Path::new("/usr/local/bin").join(name))?;
    tree.add_libraries_of(program)?;
    tree.finish(folder, script)
}

/// A folder of files, and of links that stand for the files that they lead to.
struct Tree(PathBuf);

impl Tree {
    /// Where to put the file that the guest sees at `path`.
    fn place(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let place = self.0.join(path.as_ref().strip_prefix("/")?);
        fs::create_dir_all(place.parent().unwrap_or(&self.0))?;
        Ok(place)
    }

    fn link(&self, source: &Path, path: impl AsRef<Path>) -> Result<()> {
        ensure!(source.exists(), "there is no {}", source.display());
        let place = self.place(path)?;
        if !place.exists() {
            symlink(source, place)?;
        }
        Ok(())
    }

    fn add_libraries_of(&self, program: &Path) -> Result<()> {
        let listing = process::output(Command::new("ldd").arg(program))?;
        let mut libraries = (listing.split_whitespace()).filter(|word| word.starts_with('/'));
        libraries.try_for_each(|library| self.link(library.as_ref(), library))
    }

    fn add_python_library(&self) -> Result<()> {
        let script = "import os; print(os.path.dirname(os.__file__), end='')";
        let library = process::output(Command::new("/usr/bin/python3").args(["-I", "-c", script]))?;
        for entry in fs::read_dir(library)? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if path.exists() && name != "test" && !name.starts_with("config-") {
                self.link(&path, &path)?;
            }
        }
        Ok(())
    }

    /// The compiled programs, and the sources and scripts as they are.
    fn add_test_programs(&self) -> Result<()> {
        let tests = process::workspace_root().join("flamectl/tests");
        let scripts = tests.join("record/programs");
        self.link(&scripts, &scripts)?;
        for source in C_PROGRAMS.map(|source| tests.join(source)) {
            let name = source.file_stem().unwrap_or_default();
            let program = self.place(Path::new("/usr/local/bin").join(name))?;
            let mut cc = Command::new("cc");
            cc.args(["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls"]);
            process::run(
                cc.args(["-pthread", "-fno-builtin", "-rdynamic"])
                    .arg(&source)
                    .arg("-o")
                    .arg(&program),
            )?;
            self.add_libraries_of(&program)?;
        }
        Ok(())
    }

    /// Returns the archive, in which the first process runs `script`.
    fn finish(&self, folder: &Path, script: &str) -> Result<PathBuf> {
        let init = self.place("/init")?;
        fs::write(&init, include_str!("init.sh").replace("@TESTS@", script))?;
        fs::set_permissions(init, PermissionsExt::from_mode(0o755))?;
        let archive = folder.join("initramfs.cpio");
        self.pack(&archive)?;
        Ok(archive)
    }

    fn pack(&self, archive: &Path) -> Result<()> {
        // The guest has users other than root, whatever the umask here.
        let script = "set -o pipefail; chmod -R a+rX . && find -L . ! -type l -print0 | \
                      cpio --quiet --create --null --dereference --format=newc --owner=0:0 >\"$0\"";
        let mut bash = Command::new("bash");
        process::run(bash.args(["-c", script]).arg(archive).current_dir(&self.0))
    }
}
