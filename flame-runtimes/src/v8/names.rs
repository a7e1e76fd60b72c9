//! What the frames of a walk are shown as.

use flame_unwind::Elf;

use super::bytecode::Bytecode;
use super::code::{Code, Tier};
use super::detect::detect;
use super::function::call;
use super::heap::Heap;
use super::layout::{bytecode_check, code_check, function_check, kind};
use super::optimized::{Optimized, Place};
use super::unwind::Unwind;
use super::versions::version;
use super::x86_64::{around, follows_call};
use crate::layout::{Runtime, State};
use crate::process::Process;
use crate::reader::{Finding, Meaning, Reader, Site};

pub struct Files;

impl Reader for Files {
    fn unnamed(&self) -> &'static str {
        "[javascript]"
    }

    fn detect(&self, elf: &Elf<'_>) -> Option<Finding> {
        detect(elf)
    }

    fn meaning(
        &self,
        runtime: &Runtime,
        site: &Site,
        process: &mut Process<'_>,
    ) -> Option<Meaning> {
        let heap = Heap {
            memory: process.memory,
            base: runtime.base,
            offsets: Unwind::offsets(&runtime.layout),
            version: version(runtime.layout.version)?,
        };
        let mut naming = Naming {
            heap,
            site,
            process,
        };
        match site.frame.kind & kind::MASK {
            kind::HIDDEN => naming.calls([]),
            kind::WASM => Some(Meaning::Stub("[wasm]".into())),
            kind::INTERPRETED => naming.interpreted(),
            kind::CALLING => naming.compiled(),
            kind::RUNNING => naming.compiled().or_else(|| naming.function_alone()),
            // Its caller has the sample then.
            _ => naming.compiled().or_else(|| naming.calls([])),
        }
    }
}

struct Naming<'a, 'b> {
    heap: Heap<'a>,
    site: &'a Site,
    process: &'a mut Process<'b>,
}

impl Naming<'_, '_> {
    /// The one that the walk has read, if it is still there.
    fn function(&self) -> Option<u64> {
        let (heap, frame) = (self.heap, &self.site.frame);
        let shared = heap.checked(frame.object, heap.offsets.types.shared)?;
        (function_check(&heap.memory, heap.offsets, shared) == frame.id).then_some(shared)
    }

    fn calls(&mut self, places: impl IntoIterator<Item = Place>) -> Option<Meaning> {
        let calls = places.into_iter();
        let calls = calls.map(|(shared, offset)| call(self.heap, self.process, shared, offset));
        calls.collect::<Option<_>>().map(Meaning::Calls)
    }

    fn interpreted(&mut self) -> Option<Meaning> {
        let (heap, frame, shared) = (self.heap, self.site.frame, self.function()?);
        let Some(bytecode) = Bytecode::of_function(heap, shared) else {
            return (!self.site.is_late).then_some(Meaning::Native);
        };
        if bytecode_check(bytecode.0) != frame.kind & !kind::MASK {
            return (!self.site.is_late).then(|| self.calls([(shared, None)]))?;
        }
        // The frame counts from the pointer to the array.
        let offset = frame.position.checked_add(1)?;
        let offset = offset.checked_sub(heap.offsets.bytecode_data);
        self.calls([(shared, offset.and_then(|it| bytecode.script_offset(heap, it)))])
    }

    fn compiled(&mut self) -> Option<Meaning> {
        let (heap, site) = (self.heap, self.site);
        let is_calling = site.frame.kind == kind::CALLING;
        let pc = site.code_address.checked_add(is_calling.into())?;
        let words = around(&heap.memory, pc);
        (code_check(pc, words) == site.frame.position).then_some(())?;
        let code = Code::around(heap, site.code_address)?;
        let offset = (site.code_address - code.start) as u32;
        match code.tier {
            Tier::RegExp => Some(Meaning::Stub("[regexp]".into())),
            Tier::Other => Some(Meaning::Stub("[stub]".into())),
            Tier::Baseline => {
                let (shared, bytecode) = (self.function()?, Bytecode::in_data(heap, code.data)?);
                (Bytecode::of_function(heap, shared)? == bytecode).then_some(())?;
                let in_script = (heap.bytes(code.positions))
                    .and_then(|lengths| bytecode.offset_in_baseline(heap, &lengths, offset))
                    .and_then(|offset| bytecode.script_offset(heap, offset));
                self.calls([(shared, in_script)])
            }
            Tier::Maglev | Tier::Turbofan => {
                let optimized = Optimized::of(heap, &code)?;
                // A late walk may have lost the function, and has seen only the code of its own time.
                let is_confirmed = self.function() == Some(optimized.function)
                    || match is_calling {
                        true => follows_call(pc, words),
                        false => !site.is_late && site.frame.kind == kind::FRAMELESS,
                    };
                is_confirmed.then_some(())?;
                self.calls(match is_calling {
                    true => optimized.places_of_call(offset + 1)?,
                    false => optimized.places_at(offset)?,
                })
            }
        }
    }

    /// Without the code, only the innermost frame is sure to leave out no caller.
    fn function_alone(&mut self) -> Option<Meaning> {
        let shared = self.function()?;
        (!self.site.is_late).then(|| self.calls([(shared, None)]))?
    }
}
