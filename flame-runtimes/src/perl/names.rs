//! What a Perl sub is called.

use std::path::{Path, PathBuf};

use flame_unwind::Elf;

use super::detect;
use crate::launcher::installed_libraries;
use crate::reader::{Finding, Function, Reader};

pub(crate) struct Files;

impl Reader for Files {
    fn unnamed(&self) -> &'static str {
        "[perl]"
    }

    fn module(&self) -> &'static str {
        "perl"
    }

    fn detect(&self, elf: &Elf<'_>) -> Option<Finding> {
        detect::detect(elf)
    }

    fn libraries(&self, program: &Path) -> Vec<PathBuf> {
        installed_libraries(program, "perl")
    }

    fn function(
        &self,
        [name, path, package]: [&[u8]; 3],
        [is_sub, ..]: [u32; 4],
    ) -> Option<Function> {
        let path = String::from_utf8_lossy(path.split(|it| *it == 0).next()?);
        let name = match (is_sub, name, package) {
            (0, ..) if path.is_empty() => return None,
            (0, ..) => "<main>".into(),
            (_, [], _) => return None,
            (_, name, []) => decode(name),
            (_, name, package) => format!("{}::{}", decode(package), decode(name)),
        };
        // Each string that is evaluated gets the next number.
        Some(Function::new(
            &name,
            if path.starts_with("(eval ") {
                "eval"
            } else {
                &path
            },
        ))
    }
}

/// Perl keeps a name in Latin-1 if it can.
fn decode(name: &[u8]) -> String {
    str::from_utf8(name).map_or_else(
        |_| name.iter().map(|it| char::from(*it)).collect(),
        Into::into,
    )
}
