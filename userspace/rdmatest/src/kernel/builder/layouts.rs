// SPDX-License-Identifier: GPL-2.0-only

//! What the tree's `ib_user_mad.h` means to one kind of process, according to bindgen.

use super::Builder;
use crate::host::process;
use crate::model::target::Abi;
use std::fmt::Write;
use std::path::Path;
use std::{fs, io};

/// The second has the ioctl numbers.
const HEADERS: [&str; 2] = [
    "include/uapi/rdma/ib_user_mad.h",
    "include/uapi/rdma/rdma_user_ioctl.h",
];

impl Builder<'_> {
    /// `KEY VALUE` lines: the constants, and each struct's size and its fields' offsets and sizes.
    pub(super) fn read_layouts(&self, tree: &Path, abi: &Abi) -> io::Result<String> {
        let scratch = self.cache.scratch()?;
        // Where an architecture has no header of its own, Kbuild would generate this redirection.
        std::os::unix::fs::symlink(
            tree.join("include/uapi/asm-generic"),
            scratch.path().join("asm"),
        )?;
        let bindgen = |declarations: &str, allow: &str| {
            let header = scratch.path().join("probe.h");
            fs::write(
                &header,
                format!("#include <rdma/ib_user_mad.h>\n{declarations}"),
            )?;
            let mut command = self.tools.command(&self.tools.bindgen);
            command.arg(header).args([
                "--formatter=none",
                "--rust-target=1.85",
                "--allowlist-item",
                allow,
                "--",
            ]);
            command.arg(format!("--target={}", abi.triple)).args([
                "-nostdinc",
                "-w",
                "-D__EXPORTED_HEADERS__",
                "-D__user=",
            ]);
            let own = tree.join(format!("arch/{}/include/uapi", abi.uapi_arch));
            for dir in [
                own,
                scratch.path().into(),
                tree.join("include/uapi"),
                tree.join("include"),
            ] {
                command.arg("-I").arg(dir);
            }
            process::output(&mut command)
        };

        // The first pass names the fields, and the second has the compiler evaluate each question.
        let mut questions: Vec<(String, String)> = Vec::new();
        for header in HEADERS {
            let text = fs::read_to_string(tree.join(header))?;
            questions.extend(macros(&text).map(|name| (name.into(), name.into())));
        }
        let structs = bindgen("", "ib_user_mad.*")?;
        questions.push((
            "IB_USER_MAD_USER_RMPP".into(),
            "IB_USER_MAD_USER_RMPP".into(),
        ));
        for name in quoted_after(&structs, "Size of ") {
            questions.push((format!("{name}.size"), format!("sizeof(struct {name})")));
        }
        for (name, field) in
            quoted_after(&structs, "Offset of field: ").filter_map(|path| path.split_once("::"))
        {
            questions.push((
                format!("{name}.{field}.offset"),
                format!("__builtin_offsetof(struct {name}, {field})"),
            ));
            questions.push((
                format!("{name}.{field}.size"),
                format!("sizeof(((struct {name} *)0)->{field})"),
            ));
        }
        // A flexible array has no size, and C has no name for what bindgen had to name.
        questions.retain(|(key, _)| key != "ib_user_mad.data.size" && !key.contains("bindgen"));
        let mut declarations = String::new();
        for (index, (_, expression)) in questions.iter().enumerate() {
            let _ = writeln!(
                declarations,
                "const unsigned int answer_{index} = {expression};"
            );
        }
        let answers = bindgen(&declarations, "answer_.*")?;
        let line = |(index, (key, _)): (usize, &(String, String))| {
            Some(format!(
                "{key} {}\n",
                constant(&answers, &format!("answer_{index}"))?
            ))
        };
        Ok(questions.iter().enumerate().filter_map(line).collect())
    }
}

/// The names of the umad macros that a header gives a value.
fn macros(header: &str) -> impl Iterator<Item = &str> {
    header.lines().filter_map(
        |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["#define", name, _, ..] if name.starts_with("IB_USER_MAD_") && !name.contains('(') => {
                Some(name)
            }
            _ => None,
        },
    )
}

/// The rest of each string in `rust` that starts with `prefix`.
fn quoted_after<'a>(rust: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    rust.split('"')
        .filter_map(move |text| text.strip_prefix(prefix))
}

fn constant(rust: &str, name: &str) -> Option<u32> {
    let item = rust
        .split(';')
        .find(|item| item.split([' ', ':']).any(|word| word == name))?;
    item.split_once('=')?.1.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_macros_with_a_value_are_asked_for() {
        let header = "#define IB_USER_MAD_H\n#define IB_USER_MAD_A\t_IO(1, \\\n#define IB_USER_MAD_F(x) x\n#define OTHER 1";
        assert_eq!(macros(header).collect::<Vec<_>>(), ["IB_USER_MAD_A"]);
    }

    #[test]
    fn a_constant_is_found_by_its_whole_name() {
        let rust = "pub const answer_10 : :: std :: os :: raw :: c_uint = 4 ; pub const answer_1 : u32 = 3223067393 ;";
        assert_eq!(constant(rust, "answer_1"), Some(0xc01c_1b01));
        assert_eq!(constant(rust, "answer_2"), None);
    }
}
