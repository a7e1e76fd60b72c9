//! Reading the Python frames of the sampled thread.

use flame_ebpf::MAX_PYTHON_FRAMES;
use flame_unwind::walk::PythonLayout;

use crate::count::mix;
use crate::memory::UserMemory;
use crate::python_name;
use crate::sample::Scratch;
use crate::sys::Loop;
use crate::task::TaskRef;

/// Threads beyond this many get native frames only.
const MAX_THREADS: u32 = 4096;
const THREAD_NEXT: u32 = 8;
const OBJECT_TYPE: u32 = 8;
const TYPE_NAME: u32 = 24;
/// From 3.12, a frame with this owner or a higher one runs no code and is on the C stack.
const OWNED_BY_C_STACK: u8 = 3;
/// From 3.14 the low bits of a reference are flags.
const REFERENCE_FLAGS: u64 = 7;

/// The state of the two loops.
pub struct PythonWalk {
    interpreter: u64,
    thread: u64,
    frame: u64,
    cframe: u64,
    /// The last type that proved to be `code`.
    code_type: u64,
}

/// Appends a `PythonFrame` for each frame, and notes if some are missing.
#[inline(always)]
pub fn walk(task: TaskRef, memory: impl UserMemory, layout: &PythonLayout, scratch: &mut Scratch) {
    let state = &mut scratch.python;
    state.interpreter = memory.read_field(layout.interpreters, 0);
    state.thread = memory.read_field(state.interpreter, layout.interpreter_threads);
    state.frame = 0;
    state.code_type = u64::MAX;
    let thread_pointer = task.thread_pointer();
    FindThread {
        memory,
        layout,
        state,
        thread_pointer,
    }
    .run(MAX_THREADS);
    ReadFrames {
        memory,
        layout,
        scratch,
    }
    .run(MAX_PYTHON_FRAMES as u32);
    scratch.header.python_is_cut = (scratch.python.frame != 0).into();
}

struct FindThread<'a, M> {
    memory: M,
    layout: &'a PythonLayout,
    state: &'a mut PythonWalk,
    thread_pointer: u64,
}

impl<M: UserMemory> Loop for FindThread<'_, M> {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> Option<()> {
        let Self {
            memory,
            layout,
            state,
            thread_pointer,
        } = self;
        if state.thread == 0 {
            state.interpreter = memory.read_field(state.interpreter, layout.interpreter_next);
            state.thread = memory.read_field(state.interpreter, layout.interpreter_threads);
            return (state.interpreter != 0).then_some(());
        }
        if memory.read_field::<u64>(state.thread, layout.thread_id) == *thread_pointer {
            state.cframe = memory.read_field(state.thread, layout.thread_cframe);
            let is_in_cframe = matches!(layout.minor_version, 11 | 12);
            let holder = if is_in_cframe {
                state.cframe
            } else {
                state.thread
            };
            state.frame = memory.read_field(holder, layout.current_frame);
        }
        // A thread has a state without frames in each interpreter that it is not running.
        state.thread = memory.read_field(state.thread, THREAD_NEXT);
        (state.frame == 0).then_some(())
    }
}

struct ReadFrames<'a, M> {
    memory: M,
    layout: &'a PythonLayout,
    scratch: &'a mut Scratch,
}

impl<M: UserMemory> Loop for ReadFrames<'_, M> {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> Option<()> {
        let Self {
            memory,
            layout,
            scratch,
        } = self;
        let frame = Some(scratch.python.frame).filter(|frame| *frame != 0)?;
        let flag: u8 = memory.read_field(frame, layout.frame_flag);
        if layout.minor_version >= 12 && flag >= OWNED_BY_C_STACK {
            scratch.push(0);
            scratch.push(frame);
        } else {
            let function = identify(*memory, layout, frame, scratch)?;
            scratch.push(function);
            if layout.minor_version == 10 || (layout.minor_version == 11 && flag != 0) {
                let cframe = scratch.python.cframe;
                scratch.push(cframe);
                scratch.python.cframe = memory.read_field(cframe, layout.cframe_previous);
            } else {
                scratch.push(0);
            }
        }
        scratch.header.python_depth += 1;
        scratch.python.frame = memory.read(frame.wrapping_add(layout.frame_previous.into()))?;
        Some(())
    }
}

/// The fingerprint of the frame's function, whose names user space has then been sent.
#[inline(always)]
fn identify(
    memory: impl UserMemory,
    layout: &PythonLayout,
    frame: u64,
    scratch: &mut Scratch,
) -> Option<u64> {
    let code = memory.read_field::<u64>(frame, layout.frame_code) & !REFERENCE_FLAGS;
    let code_type = memory.read_field(code, OBJECT_TYPE);
    if code_type != scratch.python.code_type {
        let type_name: u32 = memory.read_field(memory.read_field(code_type, TYPE_NAME), 0);
        if type_name != u32::from_le_bytes(*b"code") {
            return None;
        }
        scratch.python.code_type = code_type;
    }
    let name = memory.read_field(code, layout.code_name);
    let file = memory.read_field(code, layout.code_file);
    // Freed objects' addresses are soon used again, so the name's length, hash and start count too.
    let contents: [u64; 6] = memory.read_field(name, 16);
    let identity = mix(mix(mix(scratch.header.hash, code), name), file);
    let fingerprint = contents
        .iter()
        .fold(identity, |hash, word| mix(hash, *word))
        | 1;
    python_name::send_if_new(memory, layout, fingerprint, [name, file], scratch);
    Some(fingerprint)
}
