// SPDX-License-Identifier: GPL-2.0-only

//! Which source files a kernel is made of.

use super::Builder;
use super::kbuild::Kbuild;
use crate::host::files;
use std::collections::BTreeSet;
use std::{fs, io};

impl Builder<'_> {
    /// Those of `names` that the compiler reads for this kernel or its modules.
    pub fn compiled<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> io::Result<BTreeSet<&'a str>> {
        let kbuild = Kbuild::lock(self)?;
        kbuild.make_kernel()?;
        let tree = kbuild.mirror.tree();
        let mut left = Vec::from_iter(names);
        let mut compiled = BTreeSet::new();
        // Kbuild notes each object's source and headers in such a file.
        for record in
            files::walk(&kbuild.dir).filter(|path| path.to_string_lossy().ends_with(".o.cmd"))
        {
            let text = fs::read_to_string(record)?;
            let is_read = |name: &mut &str| {
                [" \\\n", "\n"]
                    .iter()
                    .any(|end| text.contains(&format!("{}{end}", tree.join(*name).display())))
            };
            compiled.extend(left.extract_if(.., is_read));
        }
        Ok(compiled)
    }
}
