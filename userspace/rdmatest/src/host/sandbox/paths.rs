// SPDX-License-Identifier: GPL-2.0-only

//! What every confined program may read.

use crate::host::files;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const SOFTWARE: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
];

/// objtool reads `/proc/self/maps`, and no rule can name `self`. Landlock keeps the memory, the
/// environment and the open files of other processes closed.
const MACHINE: &[&str] = &[
    "/dev/zero",
    "/dev/random",
    "/dev/urandom",
    "/proc",
    "/sys/devices/system/cpu",
];

/// What a program needs beside its `bin`. Not all of `share`, which in `~/.local` is the user's data.
const BESIDE_BIN: &[&str] = &[
    "lib",
    "lib64",
    "libexec",
    "include",
    "share/bison",
    "share/qemu",
];

/// The installed software, and those of the system's settings that every user may read.
pub(super) fn of_system() -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(SOFTWARE.iter().chain(MACHINE).map(PathBuf::from));
    paths.extend(public(Path::new("/etc")));
    paths
}

/// The fewest paths that cover the public files below `path`. Root could read `/etc/shadow` too.
fn public(path: &Path) -> Vec<PathBuf> {
    let Ok(metadata) = path.symlink_metadata() else {
        return Vec::new();
    };
    if metadata.permissions().mode() & 0o004 == 0 {
        return Vec::new();
    }
    if !metadata.is_dir() {
        return vec![path.into()];
    }
    // A link is judged by where it leads.
    let children = Vec::from_iter(files::children(path).filter(|child| !child.is_symlink()));
    let below = Vec::from_iter(children.iter().flat_map(|child| public(child)));
    if below == children {
        vec![path.into()]
    } else {
        below
    }
}

/// The installation of a program that the user has put elsewhere, such as in `~/llvm/bin`.
pub(super) fn of_program(program: &Path) -> Vec<PathBuf> {
    let found_in = program.parent().map(files::resolve);
    let file = files::resolve(program);
    let mut paths = Vec::new();
    for dir in found_in.as_deref().into_iter().chain(file.parent()) {
        if SOFTWARE.iter().any(|top| dir.starts_with(top)) || !dir.ends_with("bin") {
            continue;
        }
        paths.push(dir.into());
        paths.extend(BESIDE_BIN.iter().map(|name| dir.with_file_name(name)));
        // gcc keeps its assembler and its C library in a folder such as `x86_64-pc-linux-gnu`.
        let is_triple = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("x86_64-") && name.contains("-linux")
        };
        paths.extend(files::children(dir.with_file_name("")).filter(is_triple));
    }
    paths.push(file);
    paths
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn a_private_file_keeps_its_folder_from_being_granted_whole() {
        let top = tempfile::tempdir().unwrap();
        let etc = top.path().join("etc");
        for (name, mode) in [
            ("a/public", 0o644),
            ("b/public", 0o644),
            ("b/shadow", 0o640),
        ] {
            files::write_atomically(&etc.join(name), b"").unwrap();
            fs::set_permissions(etc.join(name), fs::Permissions::from_mode(mode)).unwrap();
        }
        for dir in ["", "a", "b"] {
            fs::set_permissions(etc.join(dir), fs::Permissions::from_mode(0o755)).unwrap();
        }
        std::os::unix::fs::symlink("shadow", etc.join("b/link")).unwrap();
        let mut found = public(&etc);
        found.sort();
        assert_eq!(found, [etc.join("a"), etc.join("b/public")]);
    }

    #[test]
    fn a_program_in_the_home_folder_opens_none_of_the_users_data() {
        for program in [
            "/home/a/.local/bin/clang",
            "/home/a/bin/clang",
            "/home/a/clang",
        ] {
            let granted = of_program(Path::new(program));
            let opens = |file: &str| granted.iter().any(|top| Path::new(file).starts_with(top));
            assert!(opens(program));
            assert!(!opens("/home/a/.local/share/keyrings") && !opens("/home/a/.ssh"));
        }
    }
}
