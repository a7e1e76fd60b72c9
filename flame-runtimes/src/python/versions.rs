//! The offsets of each version: from its headers until 3.12, and then from the interpreter itself.

use super::layout::Offsets;

/// `described` reads a word of `_Py_DebugOffsets`. [`Offsets::interpreters`] counts from `_PyRuntime`.
pub(super) fn offsets(minor: u32, described: impl Fn(u64) -> Option<u32>) -> Option<Offsets> {
    let v8 = Offsets {
        interpreters: 32,
        interpreter_threads: 8,
        thread_id: 176,
        current_frame: 24,
        frame_previous: 24,
        frame_code: 32,
        frame_instruction: 104,
        code_name: 112,
        code_file: 104,
        code_lines: 120,
        code_first_line: 40,
        object_type: 8,
        string_state: 32,
        string_width_shift: 2,
        ascii_data: 48,
        ..Offsets::default()
    };
    let v10 = Offsets {
        thread_cframe: 48,
        cframe_previous: 8,
        frame_instruction: 96,
        ..v8
    };
    let v11 = Offsets {
        interpreters: 40,
        interpreter_threads: 16,
        thread_id: 152,
        thread_cframe: 56,
        current_frame: 8,
        cframe_previous: 16,
        frame_previous: 48,
        frame_flag: 68,
        frame_instruction: 56,
        code_name: 128,
        code_file: 112,
        code_lines: 136,
        code_first_line: 72,
        code_instructions: 184,
        ..v10
    };
    let v12 = Offsets {
        interpreter_threads: 72,
        thread_id: 136,
        current_frame: 0,
        frame_previous: 8,
        frame_code: 0,
        frame_flag: 70,
        code_first_line: 68,
        code_instructions: 192,
        ascii_data: 40,
        ..v11
    };
    match minor {
        8 | 9 => Some(v8),
        10 => Some(v10),
        11 => Some(v11),
        12 => Some(v12),
        _ => self_described(minor, described),
    }
}

fn self_described(minor: u32, word: impl Fn(u64) -> Option<u32>) -> Option<Offsets> {
    // The words at which the structure has these fields, which move with each version.
    let [
        current_frame,
        thread_id,
        frame,
        code,
        object_type,
        string,
        set_table,
        coroutine,
    ] = match minor {
        13 => [23, 24, 29, 35, 45, 68, 0, 0],
        14 => [26, 27, 32, 40, 51, 78, 64, 85],
        15 => [26, 30, 40, 48, 59, 90, 76, 101],
        _ => return None,
    };
    let has_copies = word(2)? != 0 && minor >= 14;
    let v13 = Offsets {
        interpreters: word(5)?.into(),
        interpreter_next: word(8)?,
        interpreter_threads: word(9)?,
        thread_id: word(thread_id)?,
        current_frame: word(current_frame)?,
        frame_previous: word(frame)?,
        frame_code: word(frame + 1)?,
        frame_instruction: word(frame + 2)?,
        frame_flag: word(frame + 4)?,
        code_file: word(code)?,
        code_name: word(code + 2)?,
        code_lines: word(code + 3)?,
        code_first_line: word(code + 4)?,
        code_instructions: word(code + 8)?,
        object_type: word(object_type)?,
        string_state: word(string)?,
        string_width_shift: if has_copies { 8 } else { 2 },
        ascii_data: word(string + 2)?,
        ..Offsets::default()
    };
    if minor == 13 {
        return Some(v13);
    }
    Some(Offsets {
        frame_stack_pointer: word(frame + 5)?,
        frame_copy: word(frame + 6)?,
        code_copies: word(code + 9)?,
        set_table: word(set_table)?,
        coroutine_frame: word(coroutine)?,
        coroutine_state: word(coroutine + 1)?,
        awaiting_state: if minor == 14 { 0xff } else { 2 },
        awaited_depth: if minor == 14 { 8 } else { 16 },
        ..v13
    })
}

/// Adds what `_asyncio` says in the words of its `.AsyncioDebug` section.
pub(super) fn with_asyncio(rest: Offsets, word: impl Fn(u64) -> Option<u32>) -> Option<Offsets> {
    Some(Offsets {
        task_awaiter: word(2)?,
        task_is_task: word(3)?,
        task_awaiter_is_set: word(4)?,
        task_coroutine: word(5)?,
        thread_task: word(11)?,
        ..rest
    })
}
