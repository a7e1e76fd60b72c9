//! The native functions between one scope and the next.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};

/// Rust's runtime calls `main`, a thread's closure or a test through a function of this name.
const START_OF_USER_CODE: &str = "__rust_begin_short_backtrace";
const STANDARD_CRATES: [&str; 3] = ["core", "alloc", "std"];

/// By return address: the function there and those inlined into it, innermost first.
static FUNCTIONS: Mutex<BTreeMap<usize, Vec<Arc<Function>>>> = Mutex::new(BTreeMap::new());

/// How native callers are shown. By default they are the program's own functions, by name alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Callers {
    offsets: bool,
    system: bool,
}

impl Callers {
    /// Adds where in each caller the call returns to, as in `load+0x4f`.
    #[must_use]
    pub fn with_offsets(mut self) -> Self {
        self.offsets = true;
        self
    }

    /// Also shows Rust's standard library, the system's libraries and the start of each thread.
    #[must_use]
    pub fn with_system_libraries(mut self) -> Self {
        self.system = true;
        self
    }
}

struct Function {
    name: String,
    /// An inlined function has none.
    offset: Option<usize>,
    is_system: bool,
}

/// The functions that a track's open scopes already stand for.
#[derive(Default)]
pub(crate) struct Shown {
    /// From the root to the scope that began last.
    chain: Vec<Arc<Function>>,
    /// For the open scope at each depth, how much of the chain led to it.
    lengths: Vec<usize>,
}

impl Shown {
    /// The frames to put between the innermost of `depth` open scopes and a new one, `scope`.
    pub fn advance(
        &mut self,
        depth: usize,
        scope: &str,
        callers: Callers,
        own_frame: usize,
    ) -> Vec<String> {
        let chain = capture(callers, own_frame);
        self.lengths.resize(depth, 0);
        let outer = &self.chain[..self.lengths.last().copied().unwrap_or(0)];
        let pairs = outer.iter().zip(&chain);
        let shared = pairs.take_while(|(old, new)| old.name == new.name).count();
        // The function that called `begin!` may have returned since.
        (self.lengths.iter_mut()).for_each(|length| *length = shared.min(*length));
        self.lengths.push(chain.len());
        self.chain = chain;

        let between = match &self.chain[shared..] {
            [above @ .., last] if bare_name(&last.name) == bare_name(scope) => above,
            all => all,
        };
        let text = |function: &Arc<Function>| match function.offset {
            Some(offset) if callers.offsets => format!("{}+{offset:#x}", function.name),
            _ => function.name.clone(),
        };
        between.iter().map(text).collect()
    }
}

/// The running functions above `own_frame`, outermost first.
fn capture(callers: Callers, own_frame: usize) -> Vec<Arc<Function>> {
    let mut frames = Vec::new();
    backtrace::trace(|frame| {
        // Some systems give no stack pointer, and the walk ends with a null address.
        if (frame.sp().is_null() || frame.sp().addr() > own_frame) && !frame.ip().is_null() {
            frames.push(frame.clone());
        }
        true
    });
    let mut known = FUNCTIONS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut chain = Vec::new();
    for frame in &frames {
        let functions = known.entry(frame.ip().addr());
        chain.extend_from_slice(functions.or_insert_with(|| functions_at(frame)));
    }
    drop(known);
    if !callers.system {
        let start = (chain.iter()).position(|it| it.name.contains(START_OF_USER_CODE));
        chain.truncate(start.unwrap_or(chain.len()));
        chain.retain(|function| !function.is_system);
    }
    chain.reverse();
    chain
}

fn functions_at(frame: &backtrace::Frame) -> Vec<Arc<Function>> {
    let (path, base) = module_of(frame.ip()).unwrap_or_default();
    let in_system_library = is_system_library(&path);
    let mut functions = Vec::new();
    backtrace::resolve_frame(frame, |symbol| {
        let Some(name) = symbol.name().map(|name| format!("{name:#}")) else {
            return;
        };
        let file = symbol.filename().map(|file| file.to_string_lossy());
        functions.push(Function {
            is_system: in_system_library || is_standard(&name, file.as_deref()),
            name,
            offset: None,
        });
    });
    let start = frame.symbol_address().addr();
    if functions.is_empty() {
        let module = path.rsplit('/').next().unwrap_or_default();
        functions.push(Function {
            name: format!("[{module}+{:#x}]", start.wrapping_sub(base)),
            offset: None,
            is_system: in_system_library,
        });
    }
    if let Some(outermost) = functions.last_mut() {
        outermost.offset = frame.ip().addr().checked_sub(start);
    }
    functions.into_iter().map(Arc::new).collect()
}

fn is_system_library(path: &str) -> bool {
    let folders = ["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"];
    folders.iter().any(|folder| path.starts_with(folder))
        && (path.contains(".so") || path.ends_with(".dylib"))
}

/// With line tables alone a name lacks its path, and without any there is no file.
fn is_standard(name: &str, file: Option<&str>) -> bool {
    let path = name.trim_start_matches(['<', '&']);
    STANDARD_CRATES.iter().any(|standard| match file {
        Some(file) => file.contains(&format!("library/{standard}/src/")),
        None => path.starts_with(&format!("{standard}::")),
    })
}

/// A function's name without its path and generics, which symbols and `type_name` spell apart.
fn bare_name(name: &str) -> String {
    let mut nesting = 0;
    let is_outside = |character: &char| {
        nesting += i32::from(*character == '<') - i32::from(*character == '>');
        nesting == 0 && *character != '>'
    };
    let path = String::from_iter(name.replace("->", "").chars().filter(is_outside));
    match path.rsplit("::").find(|part| !part.is_empty()) {
        Some(last) if last.starts_with('{') => "{closure}".into(),
        last => last.unwrap_or_default().into(),
    }
}

/// The path of the file that is mapped at `address`, and where it starts.
#[cfg(unix)]
fn module_of(address: *mut c_void) -> Option<(String, usize)> {
    // SAFETY: the struct holds only pointers, for which null is valid.
    let mut found: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: the address is only compared, and `found` can be written.
    if unsafe { libc::dladdr(address, &mut found) } == 0 || found.dli_fname.is_null() {
        return None;
    }
    // SAFETY: the name lives as long as its module, which has a frame on this stack.
    let path = unsafe { std::ffi::CStr::from_ptr(found.dli_fname) };
    Some((path.to_string_lossy().into(), found.dli_fbase.addr()))
}

#[cfg(not(unix))]
fn module_of(_: *mut c_void) -> Option<(String, usize)> {
    None
}
