// SPDX-License-Identifier: GPL-2.0-only

//! Which source files a kernel is made of, and which of their lines the preprocessor has kept.

use super::Builder;
use super::kbuild::{Kbuild, MODULE_LIST, is_plain};
use crate::host::text::shell_command;
use crate::kernel::Mirror;
use crate::model::rdma_code;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

/// A header is preprocessed within so many of the files that include it.
const MAX_READERS: usize = 4;

/// For each file that a build has read, the lines that came out of the preprocessor.
pub type Compiled = BTreeMap<String, BTreeSet<u32>>;

impl Builder<'_> {
    /// The objects of this kernel and its modules for which the compiler reads one of `names`.
    pub fn objects_reading(&self, names: &BTreeSet<String>) -> io::Result<BTreeSet<String>> {
        let kbuild = Kbuild::lock(self)?;
        let readers = kbuild.readers(&kbuild.objects()?, names)?;
        Ok(readers.into_values().flatten().collect())
    }

    /// Those of `names` that go into this kernel. A Makefile does if its folder has an object.
    pub fn compiled(&self, names: &BTreeSet<String>) -> io::Result<Compiled> {
        let kbuild = Kbuild::lock(self)?;
        let objects = kbuild.objects()?;
        let mut compiled = Compiled::new();
        let mut sources = BTreeSet::new();
        for name in names {
            let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
            let is_recipe = ["Makefile", "Kbuild", "Kconfig"]
                .iter()
                .any(|start| file.starts_with(start));
            if !is_recipe {
                sources.insert(name.clone());
            } else if objects.iter().any(|object| object.starts_with(folder)) {
                compiled.insert(name.clone(), BTreeSet::new());
            }
        }

        let mut to_preprocess = BTreeSet::new();
        for (name, mut readers) in kbuild.readers(&objects, &sources)? {
            if name.ends_with(".c") || name.ends_with(".h") {
                readers.sort_by_key(|object| !rdma_code::has(object));
                to_preprocess.extend(readers.into_iter().take(MAX_READERS));
            }
            compiled.insert(name, BTreeSet::new());
        }
        for object in to_preprocess {
            for (path, lines) in kept_lines(&kbuild.preprocess(&object)?) {
                let name = Mirror::name_in_tree(self, path);
                if let Some(kept) = name.and_then(|name| compiled.get_mut(&name)) {
                    kept.extend(lines);
                }
            }
        }
        Ok(compiled)
    }
}

impl Kbuild<'_> {
    /// The objects that are linked. The folder also has those of earlier trees, and the host's tools.
    fn objects(&self) -> io::Result<BTreeSet<String>> {
        self.make_kernel()?;
        let ar = self.builder.tools.llvm.program("llvm-ar");
        let own_library = format!("arch/{}/lib/lib.a", self.builder.target.native.uapi_arch);
        let mut lists = Vec::new();
        for archive in ["vmlinux.a", "lib/lib.a", &own_library] {
            if self.dir.join(archive).exists() {
                lists.push(self.tool(&ar).args(["t", archive]).output()?);
            }
        }
        for module in fs::read_to_string(self.dir.join(MODULE_LIST))?
            .lines()
            .filter(|name| is_plain(name))
        {
            lists.push(fs::read_to_string(
                self.dir.join(module).with_extension("mod"),
            )?);
        }
        let names = lists.iter().flat_map(|list| list.lines());
        let names = names.map(|name| name.trim_start_matches("./"));
        Ok(names
            .filter(|name| is_plain(name))
            .map(String::from)
            .collect())
    }

    /// What Kbuild has noted of an object: its command, its source and its headers.
    fn record(&self, object: &str) -> io::Result<String> {
        let object = Path::new(object);
        let name = format!(".{}.cmd", object.file_name().unwrap_or_default().display());
        match fs::read_to_string(self.dir.join(object.with_file_name(name))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => read,
        }
    }

    /// For each of `names` that is read at all, those of `objects` that read it.
    fn readers(
        &self,
        objects: &BTreeSet<String>,
        names: &BTreeSet<String>,
    ) -> io::Result<BTreeMap<String, Vec<String>>> {
        let base_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let endings = BTreeSet::from_iter(names.iter().map(|name| format!("/{}", base_name(name))));
        let mut readers = BTreeMap::<String, Vec<String>>::new();
        for object in objects {
            let record = self.record(object)?;
            // Most records name none of them, and searching is much quicker than splitting.
            if !endings.iter().any(|ending| record.contains(ending)) {
                continue;
            }
            let (_command, files) = record.split_once('\n').unwrap_or_default();
            let read = files
                .split_whitespace()
                .filter_map(|path| Mirror::name_in_tree(self.builder, path));
            for name in BTreeSet::from_iter(read.filter(|name| names.contains(name))) {
                readers.entry(name).or_default().push(object.clone());
            }
        }
        Ok(readers)
    }

    /// The source of `object` after the preprocessor, with its `#define`s and `#include`s left in.
    fn preprocess(&self, object: &str) -> io::Result<String> {
        let record = self.record(object)?;
        let value = |line: &'_ str| line.split_once(" := ").map(|(_, value)| value.to_owned());
        let command = record.lines().next().and_then(value).unwrap_or_default();
        let source = record
            .lines()
            .find(|line| line.starts_with("source_"))
            .and_then(value);
        let (Some((compiler, _)), Some(source)) = (command.split_once(" -c -o "), source) else {
            // Such as an object of Rust's.
            return Ok(String::new());
        };
        let words = compiler
            .split(' ')
            .filter(|word| !word.starts_with("-Wp,-M"));
        let script = format!(
            "{} -w -E -dD -dI {}",
            Vec::from_iter(words).join(" "),
            shell_command([source])
        );
        self.tool("sh").args(["-c", &script]).output()
    }
}

/// For each file in a preprocessor's output, the lines that have left any text.
fn kept_lines(output: &str) -> BTreeMap<&str, Vec<u32>> {
    let mut kept = BTreeMap::<_, Vec<_>>::new();
    let (mut file, mut number) = ("", 0_u32);
    for line in output.lines() {
        let marker = || {
            let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
            Some((rest.split_once('"')?.0, number.parse().ok()?))
        };
        if let Some(place) = marker() {
            (file, number) = place;
            continue;
        }
        if !line.trim().is_empty() {
            kept.entry(file).or_default().push(number);
        }
        number = number.saturating_add(1);
    }
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn markers_give_each_line_its_place() {
        let output = "# 1 \"a.c\"\n#include <b.h>\n# 1 \"b.h\" 1\n\n#define B 1\n# 2 \"a.c\" 2\n \nint a;\n# 40 \"a.c\"\n}";
        assert_eq!(
            Vec::from_iter(super::kept_lines(output)),
            [("a.c", vec![1, 3, 40]), ("b.h", vec![2])]
        );
    }
}
