// SPDX-License-Identifier: GPL-2.0-only

//! Confines the programs that run a stranger's code.
//!
//! Landlock decides which files they open, and seccomp takes away sockets and all that Landlock does
//! not see. Neither needs root or a user namespace, which Docker and Ubuntu refuse by default.

mod paths;
#[cfg(target_arch = "x86_64")]
mod syscalls;

use super::cache::Cache;
use super::files;
use landlock::{
    ABI, Access as _, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, remove_capability_from_bounding_set,
    set_capabilities,
};
use seccompiler::BpfProgram;
use std::ffi::OsStr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};
use tempfile::TempDir;

/// That of Linux 5.19, before which a file could not be moved to another folder.
const OLDEST: ABI = ABI::V2;
/// That of Linux 6.12, which also keeps signals in.
const NEWEST: ABI = ABI::V6;

/// What one program may use, beside the system's files and the tools.
#[derive(Clone, Default)]
pub struct Access {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Folders below which it may see the names, but open no file.
    pub list: Vec<PathBuf>,
    /// Allows the further system calls of a User-Mode Linux kernel.
    pub is_uml: bool,
}

/// GNU ld makes its output executable with chmod, which has no effect in the sandbox. So lld links all
/// but UML's kernel, whose script it refuses, and which gets its mode from us.
const LINKER: &str = r#"#!/bin/sh
case "$*" in *vmlinux.lds*) exec ld "$@" ;; esac
exec "${0%/*}/ld.lld" "$@"
"#;

/// The confinement of one command's programs, with a place for all that they make.
pub struct Sandbox {
    dir: TempDir,
    readable: Vec<PathBuf>,
}

impl Sandbox {
    /// An error says why this host cannot confine a program.
    pub fn check() -> io::Result<()> {
        let no_landlock =
            "it has no Landlock, which needs Linux 5.19 with `landlock` among its security modules";
        let ruleset = ruleset().map_err(|_| io::Error::other(no_landlock))?;
        let filters = filters(false)?;
        // Both hold only for the thread that asks for them.
        let trial = std::thread::spawn(move || enter(ruleset, &filters));
        let entered = trial.join().expect("the trial does not panic");
        entered.map_err(|error| io::Error::other(format!("Landlock or seccomp fails: {error}")))
    }

    /// `programs` are those that must work wherever they are installed. `folders` may be read
    /// whole. `lld` links the programs that a build makes for itself.
    pub fn new(
        cache: &Cache,
        programs: &[PathBuf],
        folders: &[PathBuf],
        lld: &Path,
    ) -> io::Result<Self> {
        // Whatever a program leaves running then becomes our child, and we can wait for its end.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let dir = cache.scratch()?;
        let linkers = dir.path().join("linkers");
        fs::create_dir(&linkers)?;
        symlink(lld, linkers.join("ld.lld"))?;
        fs::write(linkers.join("ld"), LINKER)?;
        fs::set_permissions(linkers.join("ld"), fs::Permissions::from_mode(0o755))?;

        let mut readable = paths::of_system();
        readable.extend(programs.iter().flat_map(|path| paths::of_program(path)));
        readable.extend(folders.iter().cloned().chain([linkers]));
        Ok(Self { dir, readable })
    }

    /// A path that no other command uses, and that goes with this value.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Confines `command` and all that it starts. Spawn it as a [`Group`](super::process::Group).
    #[allow(unsafe_code)]
    pub fn confine(&self, command: &mut Command, access: &Access) -> io::Result<()> {
        let home = self.path("home");
        fs::create_dir_all(&home)?;
        let path = (command.get_envs())
            .find_map(|(name, value)| value.filter(|_| name == "PATH").map(OsStr::to_owned))
            .or_else(|| env::var_os("PATH"))
            .unwrap_or_default();
        // A shell would find a program in the other folders, and fail to start it.
        let is_readable = |dir: &PathBuf| {
            let dir = files::resolve(dir);
            self.readable.iter().any(|top| dir.starts_with(top))
        };
        let path = env::join_paths(env::split_paths(&path).filter(is_readable));
        command
            .env("PATH", path.map_err(io::Error::other)?)
            .env("HOME", &home)
            .env("TMPDIR", &home)
            .env("COMPILER_PATH", self.path("linkers"));

        let readable = self.readable.iter().chain(&access.read);
        let null = PathBuf::from("/dev/null");
        let writable = access.write.iter().chain([&home, &null]);
        let rules = || {
            ruleset()?
                .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEWEST)))?
                .add_rules(path_beneath_rules(writable, AccessFs::from_all(NEWEST)))?
                .add_rules(path_beneath_rules(&access.list, AccessFs::ReadDir))
        };
        let ruleset = rules().map_err(io::Error::other)?;
        let filters = filters(access.is_uml)?;
        let enter = move || {
            // Our own caller may have left descriptors open. They are closed by `exec`.
            // SAFETY: The call takes no pointer, and only sets a flag on each descriptor.
            let closed = unsafe {
                libc::syscall(
                    libc::SYS_close_range,
                    3,
                    u32::MAX,
                    libc::CLOSE_RANGE_CLOEXEC,
                )
            };
            if closed != 0 {
                return Err(io::Error::last_os_error());
            }
            enter(ruleset.try_clone()?, &filters)
        };
        // SAFETY: The closure only makes system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(enter) };
        Ok(())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // A folder that forbids its own removal would stay in the cache.
        let _ = keep_plain_files(&self.path("home"));
    }
}

fn ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()
}

#[cfg(target_arch = "x86_64")]
fn filters(for_uml: bool) -> io::Result<Vec<BpfProgram>> {
    syscalls::filters(for_uml).map_err(io::Error::other)
}

#[cfg(not(target_arch = "x86_64"))]
fn filters(_: bool) -> io::Result<Vec<BpfProgram>> {
    Err(io::Error::other(
        "the sandbox knows only x86-64's system calls",
    ))
}

/// Confines this thread. It runs between `fork` and `exec`, so an error is only its errno.
fn enter(ruleset: RulesetCreated, filters: &[BpfProgram]) -> io::Result<()> {
    // Root's other capabilities would open the memory of the kernel and of other processes.
    let kept = capabilities(None)?.effective & CapabilitySet::DAC_OVERRIDE;
    // Root would ask for them again at each exec, which also turns address randomisation back on.
    // UML then starts itself for ever. No other user may drop these, or needs to.
    for capability in CapabilitySet::all().difference(kept).iter() {
        let _ = remove_capability_from_bounding_set(capability);
    }
    let sets = CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    set_capabilities(None, sets)?;
    if ruleset.restrict_self().is_err() {
        return Err(io::Error::last_os_error());
    }
    for filter in filters {
        if seccompiler::apply_filter(filter).is_err() {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Removes all but plain files and folders from where a confined program has written. We go on
/// to read and write there with the user's rights, and a link would lead us to the user's files.
pub fn keep_plain_files(dir: &Path) -> io::Result<()> {
    fs::set_permissions(dir, fs::Permissions::from_mode(0o755)).map_err(files::at(dir))?;
    for entry in fs::read_dir(dir).map_err(files::at(dir))? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if kind.is_dir() {
            keep_plain_files(&entry.path())?;
        } else if !kind.is_file() {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
