// SPDX-License-Identifier: GPL-2.0-only

//! What comes from the distribution. Each need is a program or a file, so that it can be looked
//! for on any distribution, and named with its Debian package.

use super::debian;
use crate::host::files::{children, which};
use crate::model::target::{Abi, Target};
use std::fmt;
use std::path::{Path, PathBuf};

const LLVM_VERSION: &str = "-19";

/// One LLVM installation.
#[derive(Clone)]
pub struct Llvm {
    suffix: &'static str,
}

impl Llvm {
    /// The version that is known to work, or on other distributions the one that is there.
    pub fn find() -> Self {
        let known =
            debian::codename().is_some() || which(&format!("clang{LLVM_VERSION}")).is_some();
        Self {
            suffix: if known { LLVM_VERSION } else { "" },
        }
    }

    /// The name of one of its programs.
    pub fn program(&self, name: &str) -> String {
        format!("{name}{}", self.suffix)
    }

    /// The value of Kbuild's `LLVM`.
    pub fn kbuild_value(&self) -> &str {
        if self.suffix.is_empty() {
            "1"
        } else {
            self.suffix
        }
    }

    /// The libclang that goes with its clang. bindgen would take the newest.
    pub fn libclang(&self) -> Option<PathBuf> {
        let clang = which(&self.program("clang"))?.canonicalize().ok()?;
        let prefix = clang.parent()?.parent()?;
        ["lib", "lib64"]
            .iter()
            .map(|dir| prefix.join(dir).join("libclang.so"))
            .find(|library| library.exists())
    }
}

/// A program or file that a run needs.
#[derive(Debug, PartialEq)]
pub struct Requirement {
    pub what: String,
    pub package: String,
    pub present: bool,
}

impl Requirement {
    pub fn program(name: &str, package: &str) -> Self {
        Self {
            what: name.into(),
            package: package.into(),
            present: which(name).is_some(),
        }
    }

    pub fn file(path: &str, package: &str) -> Self {
        Self {
            what: path.into(),
            package: package.into(),
            present: Path::new(path).exists(),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (Debian: {})", self.what, self.package)
    }
}

/// Everything that building and booting `targets` takes, each once.
pub fn requirements(llvm: &Llvm, targets: &[Target]) -> Vec<Requirement> {
    let of_llvm = |program, package| {
        Requirement::program(&llvm.program(program), &format!("{package}{LLVM_VERSION}"))
    };
    let mut needs: Vec<_> = ["make", "gcc", "flex", "bison", "bc", "lz4", "perl"]
        .map(|name| Requirement::program(name, name))
        .into();
    needs.extend([
        Requirement::program("xz", "xz-utils"),
        Requirement::file("/usr/include/stdio.h", "libc6-dev"),
        Requirement::file("/usr/include/gelf.h", "libelf-dev"),
        Requirement::file("/usr/include/openssl/opensslv.h", "libssl-dev"),
        of_llvm("clang", "clang"),
        of_llvm("ld.lld", "lld"),
        of_llvm("llvm-objcopy", "llvm"),
        Requirement {
            what: "libclang.so".into(),
            package: format!("libclang{LLVM_VERSION}-dev"),
            present: llvm.libclang().is_some(),
        },
    ]);
    for target in targets {
        let qemu = Requirement::program(&target.machine.qemu, &target.machine.package);
        for need in target
            .processes()
            .flat_map(|(_, abi)| of_abi(abi))
            .chain([qemu])
        {
            if !needs.contains(&need) {
                needs.push(need);
            }
        }
    }
    needs
}

/// What links a static guest driver.
fn of_abi(
    Abi {
        triple,
        debian_arch,
        gnu_ld,
        ..
    }: &Abi,
) -> Vec<Requirement> {
    if *triple == format!("{}-linux-gnu", std::env::consts::ARCH) {
        let present = [
            format!("/usr/lib/{triple}"),
            "/usr/lib64".into(),
            "/usr/lib".into(),
        ]
        .iter()
        .any(|dir| Path::new(dir).join("libc.a").exists());
        return vec![Requirement {
            what: "libc.a".into(),
            package: "libc6-dev".into(),
            present,
        }];
    }
    let gcc_dirs = ["gcc-cross", "gcc"].map(|dir| format!("/usr/lib/{dir}/{triple}"));
    let mut needs = vec![
        Requirement::file(
            &format!("/usr/{triple}/lib/libc.a"),
            &format!("libc6-dev-{debian_arch}-cross"),
        ),
        Requirement {
            what: format!("libgcc.a for {triple}"),
            package: format!("libgcc-12-dev-{debian_arch}-cross"),
            present: gcc_dirs
                .iter()
                .flat_map(children)
                .any(|dir| dir.join("libgcc.a").exists()),
        },
    ];
    needs.extend(
        gnu_ld
            .then(|| Requirement::program(&format!("{triple}-ld"), &format!("binutils-{triple}"))),
    );
    needs
}
