//! Field offsets from the running kernel's BTF. aya parses BTF but keeps its members private.
//!
//! The format is in the kernel's `Documentation/bpf/btf.rst`.

use flame_ebpf::{KernelOffsets, SurveyOffsets};
use flame_unwind::arch::machine::THREAD_POINTER_FIELD;

use crate::Error;
use crate::track::cgroups;

const VMLINUX_BTF: &str = "/sys/kernel/btf/vmlinux";
const MAGIC: u16 = 0xeb9f;
const VERSION: u8 = 1;
const POINTER: u32 = 2;
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const ENUM: u32 = 6;
const FUNCTION: u32 = 12;
/// A type starts with its name, its kind and member count, and its size.
const TYPE_WORDS: usize = 3;

const TASK_ITERATOR: &str = "bpf_iter_task";

pub(super) struct KernelTypes {
    pub offsets: KernelOffsets,
    /// They are looked for only if wanted, and no sampling of CPU time depends on them.
    pub survey: Result<SurveyOffsets, Error>,
    pub task_iterator: TaskIterator,
}

/// The id of the function to which task iterators attach, if the kernel has it.
#[derive(Clone, Copy)]
pub(super) struct TaskIterator(Option<u32>);

impl TaskIterator {
    /// aya takes that id only from a parsed BTF, and the kernel's is over 20 MB then. This one has
    /// blank types up to that function.
    pub fn as_btf(self) -> Result<aya::Btf, aya::BtfError> {
        let (count, names) = (self.0.unwrap_or(0) as usize, format!("\0{TASK_ITERATOR}\0"));
        let type_bytes = 4 * TYPE_WORDS * count;
        // Its own length, then the start and the length of each section.
        let header = [24, 0, type_bytes, type_bytes, names.len()].map(|it| it as u32);
        let types = (1..=count).flat_map(|id| match id < count {
            true => [0, POINTER << 24, 0],
            false => [1, FUNCTION << 24, 0],
        });
        let mut bytes = Vec::with_capacity(24 + type_bytes + names.len());
        bytes.extend(MAGIC.to_ne_bytes().into_iter().chain([VERSION, 0]));
        bytes.extend(header.into_iter().chain(types).flat_map(u32::to_ne_bytes));
        bytes.extend(names.bytes());
        aya::Btf::parse(&bytes, aya::Endianness::default())
    }
}

pub(super) fn read(wants_survey: bool) -> Result<KernelTypes, Error> {
    let bytes = std::fs::read(VMLINUX_BTF)
        .map_err(|error| Error::NoBtf(format!("{VMLINUX_BTF}: {error}")))?;
    let btf = Btf::parse(&bytes).ok_or_else(|| Error::NoBtf("its format is not known".into()))?;
    // Enterprise kernels have it under older version numbers.
    if btf.function("bpf_loop").is_none() {
        let system = rustix::system::uname();
        let release = system.release().to_string_lossy();
        return Err(Error::KernelTooOld(release.into()));
    }
    let offset = |structure: &str, field: &str| {
        btf.offset_of(structure, field)
            .ok_or_else(|| Error::NoBtf(format!("it lacks {structure}.{field}")))
    };
    let survey = match wants_survey {
        true => survey_offsets(&offset),
        false => Ok(SurveyOffsets::default()),
    };
    let mut offsets = kernel_offsets(&offset)?;
    if cgroups::is_version_1()
        && let Some(controller) = btf.value_of("cgroup_subsys_id", "pids_cgrp_id")
    {
        offsets.css_set_version_1_state = offset("css_set", "subsys")? + 8 * controller;
    }
    Ok(KernelTypes {
        offsets,
        survey,
        task_iterator: TaskIterator(btf.function(TASK_ITERATOR)),
    })
}

type Lookup<'a> = &'a dyn Fn(&str, &str) -> Result<u32, Error>;

fn kernel_offsets(offset: Lookup<'_>) -> Result<KernelOffsets, Error> {
    let (task_dumpable_holder, holder_dumpable) = match offset("task_exec_state", "dumpable") {
        Ok(dumpable) => (offset("task_struct", "exec_state")?, dumpable),
        Err(_) => (offset("task_struct", "mm")?, offset("mm_struct", "flags")?),
    };
    Ok(KernelOffsets {
        task_group_leader: offset("task_struct", "group_leader")?,
        task_thread_pid: offset("task_struct", "thread_pid")?,
        task_comm: offset("task_struct", "comm")?,
        task_start_time: offset("task_struct", "start_time")?,
        task_self_exec_id: offset("task_struct", "self_exec_id")?,
        task_mm: offset("task_struct", "mm")?,
        task_thread_pointer: (THREAD_POINTER_FIELD.iter())
            .map(|(structure, field)| offset(structure, field))
            .sum::<Result<_, _>>()?,
        task_real_cred: offset("task_struct", "real_cred")?,
        task_dumpable_holder,
        holder_dumpable,
        task_state: offset("task_struct", "__state")?,
        task_on_cpu: offset("task_struct", "on_cpu")?,
        task_cpu_time: offset("task_struct", "se")? + offset("sched_entity", "sum_exec_runtime")?,
        task_nvcsw: offset("task_struct", "nvcsw")?,
        task_nivcsw: offset("task_struct", "nivcsw")?,
        task_cgroups: offset("task_struct", "cgroups")?,
        css_set_dfl_cgrp: offset("css_set", "dfl_cgrp")?,
        css_set_version_1_state: KernelOffsets::UNUSED,
        state_cgroup: offset("cgroup_subsys_state", "cgroup")?,
        cgroup_parent: offset("cgroup", "self")? + offset("cgroup_subsys_state", "parent")?,
        cgroup_kn: offset("cgroup", "kn")?,
        kernfs_node_id: offset("kernfs_node", "id")?,
        cred_uid: offset("cred", "uid")?,
        cred_euid: offset("cred", "euid")?,
        cred_suid: offset("cred", "suid")?,
        mm_start_code: offset("mm_struct", "start_code")?,
        mm_start_stack: offset("mm_struct", "start_stack")?,
        mm_exe_file: offset("mm_struct", "exe_file")?,
        file_inode: offset("file", "f_inode")?,
        inode_sb: offset("inode", "i_sb")?,
        inode_ino: offset("inode", "i_ino")?,
        inode_size: offset("inode", "i_size")?,
        inode_generation: offset("inode", "i_generation")?,
        pid_level: offset("pid", "level")?,
        pid_numbers: offset("pid", "numbers")?,
        upid_ns: offset("upid", "ns")?,
        pid_namespace_inum: offset("pid_namespace", "ns")? + offset("ns_common", "inum")?,
    })
}

fn survey_offsets(offset: Lookup<'_>) -> Result<SurveyOffsets, Error> {
    // Before Linux 6.2 the counts were plain numbers. `counters` is the last field of the others.
    let (first_count, stride) = match offset("mm_rss_stat", "count") {
        Ok(count) => (count, 8),
        Err(_) => (
            offset("percpu_counter", "count")?,
            offset("percpu_counter", "counters").or_else(|_| offset("percpu_counter", "count"))?
                + 8,
        ),
    };
    let first_count = first_count + offset("mm_struct", "rss_stat")?;
    let [file, anonymous, _swap, shmem] = [0, 1, 2, 3].map(|it| first_count + it * stride);
    let entity = offset("task_struct", "se")?;
    Ok(SurveyOffsets {
        task_pid: offset("task_struct", "pid")?,
        task_flags: offset("task_struct", "flags")?,
        task_real_parent: offset("task_struct", "real_parent")?,
        task_exec_start: entity + offset("sched_entity", "exec_start")?,
        task_cfs_rq: offset("sched_entity", "cfs_rq").map_or(0, |it| entity + it),
        cfs_rq_throttle_count: offset("cfs_rq", "throttle_count").unwrap_or(0),
        task_files: offset("task_struct", "files")?,
        files_fdt: offset("files_struct", "fdt")?,
        fdtable_max_fds: offset("fdtable", "max_fds")?,
        fdtable_fd: offset("fdtable", "fd")?,
        inode_mode: offset("inode", "i_mode")?,
        file_private_data: offset("file", "private_data")?,
        socket_sk: offset("socket", "sk")?,
        sock_family: offset("sock_common", "skc_family")?,
        sock_type: offset("sock", "sk_type")?,
        sock_max_ack_backlog: offset("sock", "sk_max_ack_backlog")?,
        unix_sock_addr: offset("unix_sock", "addr")?,
        unix_sock_peer: offset("unix_sock", "peer")?,
        task_signal: offset("task_struct", "signal")?,
        signal_live: offset("signal_struct", "live")?,
        signal_group_exit_code: offset("signal_struct", "group_exit_code")?,
        signal_oom_mm: offset("signal_struct", "oom_mm")?,
        mm_file_pages: file,
        mm_anonymous_pages: anonymous,
        mm_shmem_pages: shmem,
        are_known: 1,
    })
}

struct Btf<'a> {
    /// Structures and unions, by ascending id.
    composites: Vec<Composite<'a>>,
    /// Their members have two words each: name and value.
    enums: Vec<Composite<'a>>,
    /// The id and the name of each.
    functions: Vec<(u32, u32)>,
    strings: &'a [u8],
}

struct Composite<'a> {
    id: u32,
    name: u32,
    /// Three words each: name, type id, and the offset in bits.
    members: &'a [[u8; 4]],
}

impl<'a> Btf<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header = |index: usize| Some(u32::from_ne_bytes(*bytes.as_chunks().0.get(index)?));
        if u16::from_ne_bytes(*bytes.first_chunk()?) != MAGIC {
            return None;
        }
        let body = bytes.get(header(1)? as usize..)?;
        let section = |at| {
            body.get(header(at)? as usize..)?
                .get(..header(at + 1)? as usize)
        };
        let (mut words, strings) = (section(2)?.as_chunks::<4>().0, section(4)?);

        let (mut composites, mut enums, mut functions) = (Vec::new(), Vec::new(), Vec::new());
        for id in 1.. {
            let Some((head, rest)) = words.split_first_chunk::<TYPE_WORDS>() else {
                break;
            };
            let [name, info, _] = head.map(u32::from_ne_bytes);
            let (kind, count) = ((info >> 24) & 0x7f, (info & 0xff_ffff) as usize);
            let members;
            (members, words) = rest.split_at_checked(trailing_words(kind, count)?)?;
            match kind {
                STRUCT | UNION => composites.push(Composite { id, name, members }),
                ENUM => enums.push(Composite { id, name, members }),
                FUNCTION => functions.push((id, name)),
                _ => {}
            }
        }
        Some(Self {
            composites,
            enums,
            functions,
            strings,
        })
    }

    fn function(&self, name: &str) -> Option<u32> {
        let found = (self.functions.iter()).find(|it| self.is_named(it.1, name));
        Some(found?.0)
    }

    fn value_of(&self, enumeration: &str, constant: &str) -> Option<u32> {
        let found = (self.enums.iter()).find(|it| self.is_named(it.name, enumeration))?;
        let members = found.members.as_chunks::<2>().0.iter();
        let mut members = members.map(|it| it.map(u32::from_ne_bytes));
        Some(members.find(|it| self.is_named(it[0], constant))?[1])
    }

    fn offset_of(&self, structure: &str, field: &str) -> Option<u32> {
        self.composites
            .iter()
            .filter(|composite| self.is_named(composite.name, structure))
            .find_map(|composite| self.offset_in(composite, field))
    }

    /// Also looks inside members without a name, as C does.
    fn offset_in(&self, composite: &Composite<'_>, field: &str) -> Option<u32> {
        composite
            .members
            .as_chunks::<3>()
            .0
            .iter()
            .find_map(|member| {
                let [name, type_id, bits] = member.map(u32::from_ne_bytes);
                let offset = (bits & 0xff_ffff) / 8;
                if name != 0 {
                    return self.is_named(name, field).then_some(offset);
                }
                let inner = self
                    .composites
                    .binary_search_by_key(&type_id, |inner| inner.id);
                Some(offset + self.offset_in(&self.composites[inner.ok()?], field)?)
            })
    }

    fn is_named(&self, name: u32, expected: &str) -> bool {
        let text = self.strings.get(name as usize..).unwrap_or_default();
        text.get(expected.len()) == Some(&0) && text.starts_with(expected.as_bytes())
    }
}

/// The words that follow a type of this kind.
fn trailing_words(kind: u32, count: usize) -> Option<usize> {
    Some(match kind {
        // pointer, forward, typedef, volatile, const, restrict, function, float, type tag
        2 | 7..=12 | 16 | 18 => 0,
        // integer, variable, declaration tag
        1 | 14 | 17 => 1,
        // array
        3 => 3,
        // enum, function prototype
        6 | 13 => 2 * count,
        // data section, 64-bit enum
        STRUCT | UNION | 15 | 19 => 3 * count,
        _ => return None,
    })
}
