//! Recognizing `libjvm.so`, and learning its layout from a process that runs it.

use flame_unwind::Elf;
use object::{Object, ObjectSymbol};

use super::layout::{COMPACT_BLOBS, Offsets};
use super::tables::{SYMBOLS, Symbols, Tables};
use crate::layout::{Layout, Runtime};
use crate::process::LiveMemory;
use crate::reader::Finding;

const NEWEST: u32 = 25;

pub(super) fn detect(elf: &Elf<'_>) -> Option<Finding> {
    let mut found = [0; SYMBOLS.len()];
    for symbol in (elf.object.dynamic_symbols()).filter(ObjectSymbol::is_definition) {
        let name = symbol.name_bytes().unwrap_or_default();
        if let Some(index) = SYMBOLS.iter().position(|it| it.as_bytes() == name) {
            found[index] = symbol.address();
        }
    }
    (!found.contains(&0)).then(|| Finding::Running(Layout::with_offsets(&Symbols(found))))
}

pub(super) fn learn(runtime: &Runtime, memory: LiveMemory<'_>) -> Option<Finding> {
    let symbols = Symbols(*runtime.layout.offsets.first_chunk()?);
    let tables = Tables::read(&symbols, runtime.base, memory)?;
    // Until JDK 8, HotSpot had version numbers of its own.
    let version = match tables.has("CodeCache::_heap") {
        true => 8,
        false => (tables.address(&["Abstract_VM_Version::_vm_major_version"]))
            .and_then(|it| memory.field(it, 0_u8))
            .unwrap_or(0),
    };
    let known = offsets(&tables, version, runtime.base).filter(|_| (8..=NEWEST).contains(&version));
    Some(match known {
        Some(offsets) => Finding::Runtime(Layout {
            version,
            ..Layout::with_offsets(&offsets)
        }),
        None => Finding::Unreadable(format!(
            "is not the JVM of JDK 8 to {NEWEST}; for its Java frames start it with \
             -XX:+PreserveFramePointer, and run `jcmd PID Compiler.perfmap` or start flamed with \
             --jvm-attach"
        )),
    })
}

fn offsets(tables: &Tables, version: u32, base: u64) -> Option<Offsets> {
    let variable = |names| tables.address(names)?.checked_sub(base)?.try_into().ok();
    let at = |name| tables.offset(&[name]);
    let either = |old, new| tables.offset(&[old, new]);
    let inside = |outer, inner| at(outer)?.checked_add(at(inner)?);
    let (tables_base, places_end, metadata, metadata_base) = match version {
        ..COMPACT_BLOBS => (
            0,
            "nmethod::_dependencies_offset",
            "nmethod::_metadata_offset",
            0,
        ),
        COMPACT_BLOBS..25 => (
            at("nmethod::_immutable_data")?,
            "nmethod::_scopes_data_offset",
            "nmethod::_metadata_offset",
            at("CodeBlob::_data_offset")?,
        ),
        _ => (
            at("nmethod::_immutable_data")?,
            "nmethod::_scopes_data_offset",
            "CodeBlob::_relocation_size",
            at("CodeBlob::_mutable_data")?,
        ),
    };
    let (pool_file, class_file) = (
        at("ConstantPool::_source_file_name_index"),
        at("InstanceKlass::_source_file_name_index"),
    );
    pool_file.or(class_file)?;
    Some(Offsets {
        heaps: variable(&["CodeCache::_heap", "CodeCache::_heaps"])?,
        interpreter: variable(&["AbstractInterpreter::_code"])?,
        call_stub_return: variable(&["StubRoutines::_call_stub_return_address"])?,
        counters: variable(&["PerfMemory::_prologue"])?,
        array_length: either("GenericGrowableArray::_len", "GrowableArrayBase::_len")?,
        array_data: at("GrowableArray<int>::_data")?,
        heap_start: inside("CodeHeap::_memory", "VirtualSpace::_low")?,
        heap_end: inside("CodeHeap::_memory", "VirtualSpace::_high")?,
        heap_segment_map: inside("CodeHeap::_segmap", "VirtualSpace::_low")?,
        heap_segment_bits: at("CodeHeap::_log2_segment_size")?,
        queue_start: at("StubQueue::_stub_buffer")?,
        queue_bytes: at("StubQueue::_buffer_limit")?,
        block_bytes: tables.size("HeapBlock")?,
        block_is_used: inside("HeapBlock::_header", "HeapBlock::Header::_used")?,
        blob_name: at("CodeBlob::_name")?,
        blob_header_bytes: at("CodeBlob::_header_size")?,
        blob_code: either("CodeBlob::_code_begin", "CodeBlob::_code_offset")?,
        blob_frame_words: at("CodeBlob::_frame_size")?,
        blob_frame_complete: at("CodeBlob::_frame_complete_offset")?,
        nmethod_bytes: tables.size("nmethod")?,
        nmethod_method: either("CompiledMethod::_method", "nmethod::_method")?,
        nmethod_id: at("nmethod::_compile_id")?,
        nmethod_entry: either(
            "nmethod::_verified_entry_point",
            "nmethod::_verified_entry_offset",
        )?,
        nmethod_stubs: at("nmethod::_stub_offset")?,
        nmethod_original_pc: at("nmethod::_orig_pc_offset")?,
        nmethod_tables: tables_base,
        nmethod_places: at("nmethod::_scopes_pcs_offset")?,
        nmethod_places_end: at(places_end)?,
        nmethod_scopes: either(
            "CompiledMethod::_scopes_data_begin",
            "nmethod::_scopes_data_offset",
        )?,
        nmethod_metadata: at(metadata)?,
        nmethod_metadata_base: metadata_base,
        place_bytes: tables.size("PcDesc").filter(|it| *it != 0)?,
        place_pc: at("PcDesc::_pc_offset")?,
        place_scope: at("PcDesc::_scope_decode_offset")?,
        method_constant: at("Method::_constMethod")?,
        constant_bytes: tables.size("ConstMethod")?,
        constant_pool: at("ConstMethod::_constants")?,
        constant_flags: either("ConstMethod::_flags", "ConstMethod::_flags._flags")?,
        constant_code_bytes: at("ConstMethod::_code_size")?,
        constant_name: at("ConstMethod::_name_index")?,
        pool_bytes: tables.size("ConstantPool")?,
        pool_class: at("ConstantPool::_pool_holder")?,
        pool_file: pool_file.unwrap_or(0),
        class_file: class_file.unwrap_or(0),
        class_name: at("Klass::_name")?,
        symbol_length: at("Symbol::_length")?,
        symbol_text: at("Symbol::_body")?,
        symbol_hash: at("Symbol::_identity_hash")
            .or_else(|| at("Symbol::_hash_and_refcount")?.checked_add(2))?,
    })
}
