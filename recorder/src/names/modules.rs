//! The executable and its libraries: enough to find the same files again after the run.

use std::ffi::{c_char, c_int, c_void};
use std::hash::BuildHasher;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use libc::{Elf64_Phdr, PT_LOAD, PT_NOTE, dl_phdr_info};
use otrace_format::dictionary::{ModuleHead, Table};
use zerocopy::IntoBytes;

use super::log::{self, Log};
use super::sites;
use crate::{host, session};

const MAX_MODULES: usize = 2048;

/// How the files of OpenMP runtimes are named.
const RUNTIMES: [&[u8]; 6] =
    [b"libomp.", b"libomp-", b"libomptarget", b"libiomp5", b"libgomp", b"libxlsmp"];

#[derive(Clone, Copy)]
struct Known {
    /// A hash of its name and build id.
    key: u64,
    id: u16,
    /// The addresses that it takes up, if we will hear of its unloading.
    watched: (u64, u64),
}

/// The modules that have been defined.
pub(super) struct Modules {
    known: [Known; MAX_MODULES],
    count: usize,
    /// The loader's count of loads when all were last listed.
    loads: u64,
}

impl Modules {
    pub const NONE: Self =
        Self { known: [Known { key: 0, id: 0, watched: (0, 0) }; MAX_MODULES], count: 0, loads: 0 };
}

/// A module as the loader describes it.
struct Loaded<'a>(&'a dl_phdr_info);

impl Loaded<'_> {
    fn headers(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        // SAFETY: the loader gives that many headers, valid while it calls us.
        let headers =
            unsafe { std::slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        headers.iter().filter(move |header| header.p_type == kind)
    }

    fn span(&self, header: &Elf64_Phdr) -> Range<u64> {
        let start = self.0.dlpi_addr.wrapping_add(header.p_vaddr);
        start..start + header.p_memsz
    }

    fn holds(&self, address: u64) -> bool {
        self.headers(PT_LOAD).any(|header| self.span(header).contains(&address))
    }

    /// Empty for the executable.
    fn name(&self) -> &[u8] {
        // SAFETY: the loader's names are C strings.
        unsafe { host::bytes(self.0.dlpi_name) }
    }

    fn build_id(&self) -> Option<&[u8]> {
        const GNU_BUILD_ID: usize = 3;
        let mapped = self.headers(PT_NOTE).filter(|header| self.holds(self.span(header).start));
        mapped.into_iter().find_map(|header| {
            // SAFETY: the notes lie in a loaded segment.
            let mut notes = unsafe {
                std::slice::from_raw_parts(
                    self.span(header).start as *const u8,
                    header.p_memsz as usize,
                )
            };
            let align = if header.p_align == 8 { 8 } else { 4 };
            loop {
                let word =
                    |at: usize| Some(u32::from_le_bytes(*notes.get(at..)?.first_chunk()?) as usize);
                let (name, length, kind) = (word(0)?, word(4)?, word(8)?);
                let body = (12 + name).next_multiple_of(align);
                if kind == GNU_BUILD_ID && notes.get(12..12 + name) == Some(b"GNU\0") {
                    return notes.get(body..body + length).filter(|id| id.len() <= 255);
                }
                notes = notes.get((body + length).next_multiple_of(align)..)?;
            }
        })
    }

    /// The candidates for its `__dso_handle`: a word that points to itself, at the start of `.data`.
    fn handles(&self) -> impl Iterator<Item = u64> {
        const SEARCH: u64 = 256 << 10;
        let fixed_to =
            self.headers(libc::PT_GNU_RELRO).map(|header| self.span(header).end).max().unwrap_or(0);
        let writable = self.headers(PT_LOAD).filter(|header| header.p_flags & libc::PF_W != 0);
        let words = writable.flat_map(move |header| {
            let (start, end) = (self.span(header).start, self.span(header).start + header.p_filesz);
            let start = start.max(fixed_to).next_multiple_of(8);
            (start..end.saturating_sub(7).min(start + SEARCH)).step_by(8)
        });
        // SAFETY: each is an aligned word of a loaded segment.
        words.filter(|at| unsafe { (*at as *const u64).read_volatile() } == *at).take(2)
    }
}

/// Calls `visit` on each module until it returns true.
fn each<F: FnMut(Loaded<'_>) -> bool>(mut visit: F) {
    unsafe extern "C" fn step<F: FnMut(Loaded<'_>) -> bool>(
        info: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: `visit` is the closure below, and the loader's `info` is valid for the call.
        unsafe { (*visit.cast::<F>())(Loaded(&*info)).into() }
    }
    // SAFETY: `step` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) };
}

/// The path of a loaded library whose file name begins with `prefix`.
pub fn loaded_library(prefix: &[u8]) -> Option<std::path::PathBuf> {
    let (_log, mut found) = (log::lock(), None);
    each(|module| {
        let path = module.name();
        if path.rsplit(|byte| *byte == b'/').next().is_some_and(|name| name.starts_with(prefix)) {
            found = Some(std::ffi::OsStr::from_bytes(path).into());
        }
        found.is_some()
    });
    found
}

/// Defines every module that has been loaded since the last call.
pub fn list_modules() {
    let (mut log, mut first) = (log::lock(), true);
    each(|module| {
        let unchanged = std::mem::take(&mut first)
            && std::mem::replace(&mut log.modules.loads, module.0.dlpi_adds) == module.0.dlpi_adds;
        // The kernel's vDSO has a name but no file.
        if !unchanged && (module.name().is_empty() || module.name().contains(&b'/')) {
            log.define_module(&module);
        }
        unchanged
    });
}

impl Log {
    /// The id and the load bias of the module that holds `address`.
    pub(super) fn module_of(&mut self, address: u64) -> Option<(u16, u64)> {
        let mut found = None;
        each(|module| {
            let holds = module.holds(address);
            if let Some(index) = holds.then(|| self.define_module(&module)).flatten() {
                self.watch(index, &module);
                found = Some((self.modules.known[index].id, module.0.dlpi_addr));
            }
            holds
        });
        found
    }

    /// Returns its place in `known`.
    fn define_module(&mut self, module: &Loaded<'_>) -> Option<usize> {
        let (name, build_id) = (module.name(), module.build_id().unwrap_or_default());
        let key = foldhash::quality::FixedState::default().hash_one((name, build_id));
        let count = self.modules.count;
        if let Some(index) = self.modules.known[..count].iter().position(|known| known.key == key) {
            return Some(index);
        }
        self.modules.known.get(count)?;

        let file = if name.is_empty() { c"/proc/self/exe".as_ptr() } else { module.0.dlpi_name };
        let mut buffer = [0 as c_char; libc::PATH_MAX as usize];
        let mut stat = MaybeUninit::<libc::stat>::zeroed();
        // SAFETY: `file` is a C string, `buffer` has the `PATH_MAX` bytes that `realpath` needs, and all
        // zeros are a valid `stat`.
        let (path, stat) = unsafe {
            let resolved =
                !name.starts_with(b"/") && !libc::realpath(file, buffer.as_mut_ptr()).is_null();
            if build_id.is_empty() {
                libc::stat(file, stat.as_mut_ptr());
            }
            (if resolved { host::bytes(buffer.as_ptr()) } else { name }, stat.assume_init())
        };
        let file_name = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
        let head = ModuleHead {
            flags: RUNTIMES.iter().any(|runtime| file_name.starts_with(runtime)).into(),
            build_id: build_id.len() as u8,
            size: stat.st_size as u64,
            modified: stat.st_mtime as u64,
        };
        let (id, _) = self.append(Table::Module, &[head.as_bytes(), build_id, path], false)?;
        self.modules.known[count] = Known { key, id, watched: (0, 0) };
        self.modules.count += 1;
        Some(count)
    }

    /// Arranges to forget a library's sites when it is unloaded.
    ///
    /// The next library often takes the same addresses, and would be given this one's source lines.
    /// `dlclose` runs the exit handlers that were registered under a library's handle, which tells us
    /// at no cost to the hot path.
    fn watch(&mut self, index: usize, module: &Loaded<'_>) {
        let known = &mut self.modules.known[index];
        if known.watched == (0, 0) && !module.name().is_empty() {
            let spans = module.headers(PT_LOAD).map(|header| module.span(header));
            known.watched =
                spans.fold((u64::MAX, 0), |all, span| (all.0.min(span.start), all.1.max(span.end)));
            module.handles().for_each(|handle| host::at_exit(unloaded, index, handle as usize));
        }
    }
}

extern "C" fn unloaded(index: *mut c_void) {
    if !session::is_exiting() {
        host::cold(|| {
            let mut log = log::lock();
            let (start, end) = std::mem::take(&mut log.modules.known[index as usize].watched);
            sites::forget(start..end);
        });
    }
}
