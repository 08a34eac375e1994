// SPDX-License-Identifier: GPL-2.0-only

//! What the headers of `include/uapi/rdma` mean to one kind of process. The compiler is asked for
//! every value, and for the names too.

use crate::host::cache::Cache;
use crate::host::files;
use crate::kernel::tools::{Tool, Toolchain};
use crate::model::target::Abi;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Each constant by its name, each struct's `NAME.size`, and each field's `NAME.FIELD.offset` and
/// `NAME.FIELD.size`.
pub type Values = BTreeMap<String, i128>;

/// What `make headers_install` takes out of a header.
const KERNEL_ONLY: &str = "#define __EXPORTED_HEADERS__\n#define __user\n#define __force\n\
    #define __iomem\n#define __attribute_const__\n#define __packed __attribute__((packed))\n";

/// Reads `headers`, which are named as for `#include`.
pub fn read(
    cache: &Cache,
    tools: &Toolchain,
    tree: &Path,
    abi: &Abi,
    headers: &[PathBuf],
) -> io::Result<Values> {
    let scratch = cache.scratch()?;
    let at = |name: &str| scratch.path().join(name);
    // Where an architecture has no header of its own, Kbuild would generate this redirection.
    for header in files::children(tree.join("include/uapi/asm-generic")) {
        let name = header.file_name().unwrap_or_default().display();
        let redirection = format!("#include <asm-generic/{name}>\n");
        files::write_atomically(&at(&format!("asm/{name}")), redirection.as_bytes())?;
    }
    for stub in ["linux/compiler.h", "linux/compiler_types.h"] {
        files::write_atomically(&at(stub), b"")?;
    }
    let includes = String::from_iter(
        headers
            .iter()
            .map(|name| format!("#include <{}>\n", name.display())),
    );
    let compile = |tool: Tool<'_>, declarations: &str| {
        fs::write(
            at("probe.h"),
            [KERNEL_ONLY, &includes, declarations].concat(),
        )?;
        let mut tool = tool.args([&format!("--target={}", abi.triple), "-nostdinc", "-w"]);
        let own = tree.join(format!("arch/{}/include/uapi", abi.uapi_arch));
        for dir in [own, at(""), tree.join("include/uapi")] {
            tool = tool.arg("-I").arg(dir);
        }
        tool.reading(tree).working_in(&at("")).output()
    };
    let bindgen = |options: &[&str]| {
        tools
            .command(&tools.bindgen)
            .args(["probe.h", "--formatter=none", "--rust-target=1.85"])
            .args(options)
            .arg("--")
    };

    let options = [
        "--allowlist-file=.*/uapi/(rdma/.*|linux/rds.h)",
        "--no-recursive-allowlist",
        "--no-prepend-enum-name",
        "--clang-macro-fallback",
    ];
    let rust = compile(bindgen(&options), "")?;
    // Only the names in this dump can be trusted: it is made before a trailing attribute is applied.
    let clang = tools.command(tools.llvm.program("clang")).args([
        "-fsyntax-only",
        "-Xclang",
        "-fdump-record-layouts-complete",
        "probe.h",
    ]);
    let is_ours = |name: &str| rust.contains(&format!("\"Size of {name}\""));
    let questions = questions(&compile(clang, "")?, is_ours);

    let declare =
        |(index, (_, expression))| format!("const unsigned int answer_{index} = {expression};\n");
    let declarations = String::from_iter(
        questions
            .iter()
            .map(|(key, c)| (key, c))
            .enumerate()
            .map(declare),
    );
    let answers = constants(&compile(
        bindgen(&["--allowlist-var=answer_.*"]),
        &declarations,
    )?);
    let mut values = constants(&rust);
    for (index, (key, _)) in questions.into_iter().enumerate() {
        let answer = answers.get(&format!("answer_{index}"));
        let answer = answer.ok_or_else(|| io::Error::other(format!("bindgen gave no {key}")))?;
        values.insert(key, *answer);
    }
    Ok(values)
}

/// From clang's dump of records, the key and the C expression of each size and offset.
fn questions(dump: &str, is_ours: impl Fn(&str) -> bool) -> Vec<(String, String)> {
    let mut questions = Vec::new();
    for record in dump.split("*** Dumping AST Record Layout") {
        let mut lines = record.lines().filter_map(|line| line.split_once("| "));
        let Some((c_type, name)) = lines
            .next()
            .and_then(|(_, line)| Some((line, line.split_once(' ')?.1)))
        else {
            continue;
        };
        if !is_ours(name) {
            continue;
        }
        questions.push((format!("{name}.size"), format!("sizeof({c_type})")));
        // The names of the enclosing members that have no type of their own, as in `wr.rdma.`.
        let mut outer: Vec<String> = Vec::new();
        for (place, line) in lines {
            let depth = (line.len() - line.trim_start().len()) / 2;
            let Some((kind, field)) = line
                .rsplit_once(' ')
                .filter(|_| (1..=outer.len() + 1).contains(&depth))
            else {
                continue;
            };
            outer.truncate(depth - 1);
            let path = outer.concat() + field;
            if kind.ends_with(')') {
                outer.push(if field.is_empty() {
                    String::new()
                } else {
                    format!("{field}.")
                });
            }
            let mut ask =
                |what: &str, c: String| questions.push((format!("{name}.{path}.{what}"), c));
            match place.split_once(':') {
                _ if field.is_empty() => {}
                Some((byte, bits)) => {
                    let (first, last) = bits.split_once('-').unwrap_or_default();
                    ask("first_bit", format!("{byte} * 8 + {first}"));
                    ask("last_bit", format!("{byte} * 8 + {last}"));
                }
                None => {
                    ask("offset", format!("__builtin_offsetof({c_type}, {path})"));
                    if !kind.ends_with("[]") {
                        ask("size", format!("sizeof((({c_type} *)0)->{path})"));
                    }
                }
            }
        }
    }
    questions
}

/// The integer constants in bindgen's output, but for an enum's last value if that only counts the others.
fn constants(rust: &str) -> Values {
    let items = rust.split("pub const ").filter_map(|item| {
        let (name, rest) = item.split_once(';')?.0.split_once(':')?;
        let (kind, value) = rest.split_once('=')?;
        Some((
            name.trim(),
            kind.trim(),
            value.replace(' ', "").parse().ok()?,
        ))
    });
    let mut values = Values::new();
    for of_one_type in Vec::from_iter(items).chunk_by(|a, b| a.1 == b.1) {
        let (last, kind, _) = of_one_type[of_one_type.len() - 1];
        let is_enum = !["u32", "i32", "u64", "i64"].contains(&kind);
        let counts = is_enum && (last.ends_with("_MAX") || last.contains("_NUM_"));
        let kept = &of_one_type[..of_one_type.len() - usize::from(counts)];
        values.extend(kept.iter().map(|&(name, _, value)| (name.into(), value)));
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_are_named_as_c_names_them() {
        let dump = "*** Dumping AST Record Layout
     0 | struct theirs
     0 |   int a
*** Dumping AST Record Layout
     0 | struct ours
     0 |   struct theirs inner
     0 |     int a
     4 |   union ours::(anonymous at x.h:1:2) 
     4 |     struct ours::(unnamed at x.h:2:3) wr
     4 |       __u32 key
 8:1-3 |   __u8 bits
     9 |   __u8[] data
       | [sizeof=12, align=4]";
        let keys = Vec::from_iter(
            questions(dump, |name| name == "ours")
                .into_iter()
                .map(|(key, _)| key),
        );
        assert_eq!(
            keys.join(" ").replace("ours.", ""),
            "size inner.offset inner.size wr.offset wr.size wr.key.offset wr.key.size \
             bits.first_bit bits.last_bit data.offset"
        );
    }

    #[test]
    fn only_the_count_at_the_end_of_an_enum_is_left_out() {
        let rust = "pub const NAME_MAX : u32 = 64 ; pub const TEXT : & [u8 ; 2] = b\"x\\0\" ; \
            pub const ENTRY_MAX : attr = - 1 ; pub const ATTR_MAX : attr = 0 ; pub const LAST : other = 7 ;";
        let expected = [("NAME_MAX", 64), ("ENTRY_MAX", -1), ("LAST", 7)];
        assert_eq!(
            constants(rust),
            expected.map(|(name, value)| (name.into(), value)).into()
        );
    }
}
