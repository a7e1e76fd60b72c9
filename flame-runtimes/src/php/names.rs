//! What a PHP function is called.

use flame_unwind::Elf;

use super::detect;
use crate::reader::{Finding, Function, Reader};

pub(crate) struct Files;

impl Reader for Files {
    fn unnamed(&self) -> &'static str {
        "[php]"
    }

    fn module(&self) -> &'static str {
        "php"
    }

    fn detect(&self, elf: &Elf<'_>) -> Option<Finding> {
        detect::detect(elf)
    }

    fn function(&self, parts: [&[u8]; 3], facts: [u32; 4]) -> Option<Function> {
        let [exists @ .., first_line] = facts;
        (parts
            .iter()
            .zip(exists)
            .all(|(part, exists)| part.is_empty() == (exists == 0)))
        .then_some(())?;
        let [name, path, class] = parts.map(String::from_utf8_lossy);
        // After a zero byte, an anonymous class's name goes on with a number of this run.
        let class = class.split('\0').next().unwrap_or_default();
        // Until 8.3 it has its namespace before that, and from 8.4 its place after.
        let is_closure = name.contains("{closure");
        let name = match (if is_closure { "{closure}" } else { &name }, class) {
            ("", _) => "{main}".into(),
            (name, "") => name.into(),
            (name, class) => format!("{class}::{name}"),
        };
        let shown = match is_closure {
            true => format!("{path}:{first_line}"),
            false => path.to_string(),
        };
        Some(Function {
            file: path.into(),
            start_line: first_line,
            ..Function::new(&name, &shown)
        })
    }
}
