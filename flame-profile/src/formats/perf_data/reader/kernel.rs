//! Names of kernel code, from a list of symbols that is known to be the recording's kernel's.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::binary::in_cache;
use super::header::BuildId;
use flame_symbols::kernel::{self, KALLSYMS, KernelName, Nearest, address_of};

pub(super) const CORE: &str = "[kernel.kallsyms]";

/// What the recording says about its kernel.
#[derive(Default)]
pub(super) struct Kernel {
    pub build_id: Option<BuildId>,
    pub release: Option<String>,
    /// One symbol and its address, which shows how far the kernel was moved at boot.
    anchor: Option<(String, u64)>,
    core: Range<u64>,
    /// With their names as kallsyms has them.
    modules: Vec<(Range<u64>, String)>,
    /// BPF programs and trampolines, which the recording names itself.
    programs: Vec<(Range<u64>, String)>,
}

pub(super) fn runs_release(release: &str) -> bool {
    fs::read_to_string("/proc/sys/kernel/osrelease").is_ok_and(|own| own.trim_end() == release)
}

impl Kernel {
    pub fn map(&mut self, addresses: Range<u64>, path: &str, anchor_address: u64) {
        if let Some(anchor) = path.strip_prefix(CORE) {
            // Entry trampolines are further mappings without a symbol.
            if !anchor.is_empty() {
                (self.anchor, self.core) = (Some((anchor.into(), anchor_address)), addresses);
            }
        } else {
            let file = path.rsplit('/').next().unwrap_or(path);
            let name = file
                .split(".ko")
                .next()
                .unwrap_or(file)
                .trim_matches(['[', ']']);
            self.modules
                .push((addresses, format!("[{}]", name.replace('-', "_"))));
        }
    }

    pub fn add_program(&mut self, addresses: Range<u64>, name: String) {
        self.programs.push((addresses, name));
    }

    /// The function at each address and the offset in it.
    pub fn names(&self, addresses: &[u64]) -> Vec<Option<KernelName>> {
        let in_modules = addresses
            .iter()
            .any(|it| holding(&self.modules, *it).is_some());
        let listed = self
            .lists(in_modules)
            .into_iter()
            .find_map(|path| self.names_from(&path, addresses));
        let mut names = listed.unwrap_or_else(|| vec![None; addresses.len()]);
        for (name, address) in names.iter_mut().zip(addresses).filter(|it| it.0.is_none()) {
            *name = holding(&self.programs, *address)
                .map(|(range, name)| (name.clone(), (address - range.start) as u32));
        }
        names
    }

    fn lists(&self, in_modules: bool) -> Vec<PathBuf> {
        let is_running = match (&self.build_id, &self.release) {
            (Some(id), _) => fs::read("/sys/kernel/notes")
                .is_ok_and(|it| memchr::memmem::find(&it, &id[..16]).is_some()),
            (None, release) => release.as_deref().is_none_or(runs_release),
        };
        let mut lists =
            Vec::from_iter(self.build_id.iter().flat_map(|id| in_cache(id, "kallsyms")));
        // perf's copy is ten times as quick to read, but may be from before a module was loaded.
        if is_running {
            lists.insert(if in_modules { 0 } else { lists.len() }, KALLSYMS.into());
        }
        lists
    }

    fn names_from(&self, list: &Path, addresses: &[u64]) -> Option<Vec<Option<KernelName>>> {
        let (anchor, anchor_address) = self.anchor.as_ref().filter(|it| it.1 != 0)?;
        let shift = address_of(list, anchor)?.wrapping_sub(*anchor_address);
        let in_list = |address: u64| match holding(&self.modules, address) {
            None if self.core.contains(&address) => Some(address.wrapping_add(shift)),
            // Modules land elsewhere at each boot.
            Some(_) if shift == 0 => Some(address),
            _ => None,
        };
        // With no build id, only the same start and end show that this is the same kernel.
        let ends_core = |name| address_of(list, name) == Some(self.core.end);
        if self.build_id.is_none()
            && (shift != 0
                || (self.release.is_none() && !["_etext", "_edata"].into_iter().any(ends_core)))
        {
            return None;
        }
        let nearest = Nearest::find(list, addresses.iter().filter_map(|it| in_list(*it)))?;
        let name = |&address: &u64| {
            let (module, listed) = (holding(&self.modules, address), in_list(address)?);
            let symbol = nearest.at_or_below(listed)?;
            let fits = symbol.module == module.map(|it| &*it.1)
                && module.is_none_or(|it| it.0.contains(&symbol.address));
            kernel::name_in(&symbol, listed).filter(|_| fits)
        };
        Some(addresses.iter().map(name).collect())
    }
}

/// The latest to hold `address`.
fn holding(ranges: &[(Range<u64>, String)], address: u64) -> Option<&(Range<u64>, String)> {
    ranges.iter().rfind(|(range, _)| range.contains(&address))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use super::super::container::copy_to_disk;
    use super::*;

    /// The names of one address in the core and one in a module, for a kernel booted at `start`.
    fn names(start: u64, build_id: Option<BuildId>) -> Option<Vec<Option<String>>> {
        let mut list = copy_to_disk(&mut std::io::empty()).unwrap();
        let text =
            "1000 T _text\n1100 t __alias\n1100 T schedule\n2000 T _etext\n9010 t fill\t[my_fs]\n";
        list.write_all(text.as_bytes()).unwrap();
        let mut kernel = Kernel {
            build_id,
            ..Kernel::default()
        };
        kernel.map(start..start + 0x1000, "[kernel.kallsyms]_text", start);
        kernel.map(0x9000..0xa000, "/lib/modules/my-fs.ko.xz", 0);
        let path = format!("/dev/fd/{}", list.as_raw_fd());
        let names = kernel.names_from(path.as_ref(), &[start + 0x104, 0x9020])?;
        Some(names.into_iter().map(|it| Some(it?.0)).collect())
    }

    #[test]
    fn a_list_from_another_boot_names_only_the_core_and_needs_a_build_id() {
        let [schedule, fill] = ["schedule", "fill"].map(|it| Some(it.to_owned()));
        assert_eq!(names(0x1000, None), Some(vec![schedule.clone(), fill]));
        assert_eq!(names(0x5000, Some([1; 20])), Some(vec![schedule, None]));
        assert_eq!(names(0x5000, None), None);
    }
}
