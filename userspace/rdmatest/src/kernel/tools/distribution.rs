// SPDX-License-Identifier: GPL-2.0-only

//! Which distribution the host runs, and what that calls the packages that we know by Debian's names.

/// The value of a key of `/etc/os-release`.
pub(super) fn release_field(key: &str) -> Option<String> {
    let release = std::fs::read_to_string("/etc/os-release").ok()?;
    let value = |line: &str| {
        Some(
            line.strip_prefix(key)?
                .strip_prefix('=')?
                .trim_matches('"')
                .into(),
        )
    };
    release.lines().find_map(value)
}

/// A family of distributions with the same package names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Debian,
    Fedora,
    Arch,
}

/// Debian's name, Fedora's and Arch's, where they differ. Neither has the other C libraries for cross builds.
const NAMES: &[[&str; 3]] = &[
    ["xz-utils", "xz", "xz"],
    ["python3", "python3", "python"],
    ["libc6-dev", "glibc-static", "glibc"],
    ["libelf-dev", "elfutils-libelf-devel", "libelf"],
    ["libssl-dev", "openssl-devel", "openssl"],
    ["clang-19", "clang", "clang"],
    ["lld-19", "lld", "lld"],
    ["llvm-19", "llvm", "llvm"],
    ["libclang-19-dev", "clang-devel", "clang"],
    ["libc6-dev-i386-cross", "glibc-static.i686", "lib32-glibc"],
    ["libgcc-12-dev-i386-cross", "gcc", "gcc"],
];

impl Family {
    /// Debian, unless the host is of another family that we know.
    pub fn of_host() -> Self {
        let ids = ["ID", "ID_LIKE"].map(|key| release_field(key).unwrap_or_default());
        Self::of(&ids.join(" "))
    }

    fn of(ids: &str) -> Self {
        let family = |id| match id {
            "fedora" => Some(Self::Fedora),
            "arch" => Some(Self::Arch),
            _ => None,
        };
        ids.split(' ').find_map(family).unwrap_or(Self::Debian)
    }

    /// The package that holds `what`, and whose name that is. It is Debian's if this family has none.
    pub fn package<'a>(self, what: &'a str, debian: &'a str) -> (Self, &'a str) {
        match NAMES.iter().find(|names| names[0] == debian) {
            Some(names) => (self, names[self as usize]),
            None if self == Self::Debian
                || debian.contains("-cross")
                || debian.starts_with("binutils-") =>
            {
                (Self::Debian, debian)
            }
            // Debian has it in one package with the emulator for 32 bits.
            None if what == "qemu-system-aarch64" => (self, what),
            None => (self, debian),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_have_the_names_of_the_hosts_family() {
        for (ids, what, debian, expected) in [
            (
                "rocky rhel centos fedora",
                "gelf.h",
                "libelf-dev",
                "Fedora elfutils-libelf-devel",
            ),
            ("arch ", "xz", "xz-utils", "Arch xz"),
            ("fedora ", "flex", "flex", "Fedora flex"),
            (
                "arch ",
                "qemu-system-aarch64",
                "qemu-system-arm",
                "Arch qemu-system-aarch64",
            ),
            (
                "fedora ",
                "libc.a",
                "libc6-dev-ppc64-cross",
                "Debian libc6-dev-ppc64-cross",
            ),
            ("ubuntu debian", "xz", "xz-utils", "Debian xz-utils"),
            (
                "nixos ",
                "qemu-system-aarch64",
                "qemu-system-arm",
                "Debian qemu-system-arm",
            ),
        ] {
            let (family, package) = Family::of(ids).package(what, debian);
            assert_eq!(format!("{family:?} {package}"), expected);
        }
    }
}
