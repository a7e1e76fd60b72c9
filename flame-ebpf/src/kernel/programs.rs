//! Finding the runtime of a process that user space has yet to hear of, by the file that it runs.

use aya_ebpf::macros::map;
use aya_ebpf::maps::LruHashMap;
use flame_ebpf::ProgramRuntime;
use flame_runtimes::mix;

use crate::maps::setting;
use crate::memory::UserMemory;
use crate::scratch::Scratch;
use crate::sys::{self, Loop, read_field};
use crate::task::TaskRef;

const MAX_LIBRARIES: u32 = 256;
/// `r_debug.r_map`.
const FIRST_LIBRARY: u32 = 8;

/// By [`SampleHeader::program`](flame_ebpf::SampleHeader).
#[map]
static PROGRAMS: LruHashMap<u64, ProgramRuntime> = LruHashMap::with_max_entries(1, 0);

/// Tells user space which program this is, and uses what that has said of another of its processes.
#[inline(always)]
pub fn recognize(task: TaskRef, memory: impl UserMemory, scratch: &mut Scratch) -> Option<()> {
    let (space, header) = (task.loaded_memory()?, &mut scratch.header);
    let file = read_field(space, setting!(offsets.mm_exe_file));
    let inode = read_field(file, setting!(offsets.file_inode));
    // Its user chooses a process's libraries, so what is learnt of those holds for no other user.
    let mut key = mix(setting!(hash_seed), header.task.uid.into());
    key = mix(key, read_field(inode, setting!(offsets.inode_sb)));
    key = mix(key, read_field(inode, setting!(offsets.inode_ino)));
    key = mix(key, read_field(inode, setting!(offsets.inode_size)));
    header.program = mix(
        key,
        read_field::<u32>(inode, setting!(offsets.inode_generation)).into(),
    );
    header.start_code = read_field(space, setting!(offsets.mm_start_code));

    (scratch.runtime.layout.runtime == 0).then_some(())?;
    let of_process = ProgramRuntime::key_of_process(header.task.pid, header.start_code);
    let known = (PROGRAMS.get_ptr(header.program)).or_else(|| PROGRAMS.get_ptr(of_process))?;
    // SAFETY: the map is preallocated, so the memory stays valid even if the entry is replaced.
    let known = unsafe { &*known };
    scratch.runtime.base = header.start_code.wrapping_add(known.distance);
    if known.library != 0 {
        scratch.link = memory.read_field(memory.read_field(scratch.runtime.base, 0), FIRST_LIBRARY);
        scratch.runtime.base = 0;
        FindLibrary {
            memory,
            dynamic_section: known.library,
            scratch,
        }
        .run(MAX_LIBRARIES);
        (scratch.runtime.base != 0).then_some(())?;
    }
    sys::copy_words(&mut scratch.runtime.layout, &known.layout);
    Some(())
}

/// Follows the loader's list of `link_map`s.
struct FindLibrary<'a, M> {
    memory: M,
    dynamic_section: u64,
    scratch: &'a mut Scratch,
}

impl<M: UserMemory> Loop for FindLibrary<'_, M> {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> Option<()> {
        let [base, _name, dynamic_section, next] = self.memory.read_words(self.scratch.link)?;
        self.scratch.link = next;
        if dynamic_section.wrapping_sub(base) != self.dynamic_section {
            return Some(());
        }
        self.scratch.runtime.base = base;
        None
    }
}
