//! What a Ruby method is called. The names are those of Ruby 3.4's backtraces.

use std::path::{Path, PathBuf};

use flame_unwind::Elf;

use super::detect;
use super::layout::code_type;
use crate::launcher::installed_libraries;
use crate::reader::{Finding, Function, Reader};

pub(crate) struct Files;

impl Reader for Files {
    fn unnamed(&self) -> &'static str {
        "[ruby]"
    }

    fn module(&self) -> &'static str {
        "ruby"
    }

    fn detect(&self, elf: &Elf<'_>) -> Option<Finding> {
        detect::detect(elf)
    }

    fn libraries(&self, program: &Path) -> Vec<PathBuf> {
        installed_libraries(program, "ruby")
    }

    fn function(&self, parts: [&[u8]; 3], facts: [u32; 4]) -> Option<Function> {
        let [name, path, class] = parts.map(String::from_utf8_lossy);
        let [own_type, holder_type, is_singleton, _] = facts;
        // These two are among the constants, which a forked child has yet to page in.
        let name = match holder_type {
            code_type::MAIN => "<main>",
            code_type::TOP => "<top (required)>",
            _ => Some(&*name).filter(|it| !it.is_empty())?,
        };
        let part = if own_type == code_type::BLOCK {
            "block in "
        } else {
            ""
        };
        // A class without a constant is known by its address, which is another in each run.
        let name = match (class.is_empty() || class.starts_with('#'), is_singleton) {
            (true, _) => format!("{part}{name}"),
            (false, 0) => format!("{part}{class}#{name}"),
            (false, _) => format!("{part}{class}.{name}"),
        };
        // From 3.3 evaluated code says which file has evaluated it, though its lines are not that file's.
        Some(
            match path
                .strip_prefix("(eval at ")
                .and_then(|it| it.rsplit_once(':'))
            {
                Some((path, _)) => Function {
                    lines: Some(Box::default()),
                    ..Function::new(&name, path)
                },
                None => Function::new(&name, &path),
            },
        )
    }
}
