//! The methods that a frame stands for.

use std::path::{Path, PathBuf};

use flame_unwind::Elf;

use super::detect;
use super::layout::{NAME_BITS, kind, method_id};
use super::methods::Methods;
use super::scopes::scopes_at;
use super::unloading::may_have_replaced;
use super::unwind::Unwind;
use crate::layout::{Frame, Runtime, State};
use crate::process::{LiveMemory, Process};
use crate::reader::{Call, Finding, Meaning, Reader, Site};

const MAX_STUB_NAME_BYTES: usize = 128;
const UNKNOWN_LOOP: &str = "(loop)";

pub(crate) struct Files;

impl Reader for Files {
    fn unnamed(&self) -> &'static str {
        "[java]"
    }

    fn module(&self) -> &'static str {
        "jvm"
    }

    fn detect(&self, elf: &Elf<'_>) -> Option<Finding> {
        detect::detect(elf)
    }

    fn libraries(&self, program: &Path) -> Vec<PathBuf> {
        let folders = ["lib", "lib/amd64", "jre/lib/amd64"];
        let home = program.ancestors().nth(2).unwrap_or(program);
        folders
            .map(|it| home.join(it).join("server/libjvm.so"))
            .into()
    }

    fn learn(&self, runtime: &Runtime, memory: LiveMemory<'_>) -> Option<Finding> {
        detect::learn(runtime, memory)
    }

    fn meaning(
        &self,
        runtime: &Runtime,
        site: &Site,
        process: &mut Process<'_>,
    ) -> Option<Meaning> {
        let (frame, memory) = (&site.frame, process.memory);
        let methods = Methods {
            at: Unwind::offsets(&runtime.layout),
            version: runtime.layout.version,
            memory,
        };
        Some(match frame.kind {
            kind::INTERPRETED | kind::COMPILED
                if may_have_replaced(runtime, methods.at, site, process) =>
            {
                return None;
            }
            kind::INTERPRETED => Meaning::Calls(vec![interpreted(methods, frame)?]),
            kind::COMPILED => Meaning::Calls(compiled(methods, site)?),
            kind::STUB => Meaning::Stub(memory.c_string(frame.object, MAX_STUB_NAME_BYTES)?),
            _ => Meaning::Calls(Vec::new()),
        })
    }
}

fn interpreted(methods: Methods<'_>, frame: &Frame) -> Option<Call> {
    let Methods { at, memory, .. } = methods;
    let constant = memory.field(frame.object, at.method_constant)?;
    let call = methods.call(
        constant,
        frame.position.checked_sub(at.constant_bytes.into()),
    )?;
    let unseen = if frame.id & NAME_BITS == 0 {
        NAME_BITS
    } else {
        0
    };
    (method_id(at, &memory, constant) & !unseen == frame.id).then_some(call)
}

fn compiled(methods: Methods<'_>, site @ Site { frame, .. }: &Site) -> Option<Vec<Call>> {
    let (Methods { at, memory, .. }, blob) = (methods, frame.object);
    let method: u64 = memory.field(blob, at.nmethod_method)?;
    let scopes = scopes_at(methods, method, site)?;
    let call =
        |&(method, bytecode): &_| methods.call(memory.field(method, at.method_constant)?, bytecode);
    let unknown_loop = scopes.is_in_unknown_loop.then(|| {
        Some(Call {
            name: UNKNOWN_LOOP.into(),
            file: String::new(),
            line: 0,
        })
    });
    let calls = unknown_loop
        .into_iter()
        .chain(scopes.known.iter().rev().map(call));
    let calls: Vec<_> = calls.collect::<Option<_>>()?;

    // A class is unloaded only after all code that has inlined it, so this vouches for what was read.
    let block = blob.checked_sub(at.block_bytes.into())?;
    let is_alive = memory.field::<u8>(block, at.block_is_used)? == 1
        && u64::from(memory.field::<u32>(blob, at.nmethod_id)?) == frame.id >> 1
        && memory.field::<u64>(blob, at.nmethod_method)? == scopes.known.first()?.0;
    is_alive.then_some(calls)
}
