// SPDX-License-Identifier: GPL-2.0-only

//! What some kernels have and no Kconfig option shows. A version would not tell, since stable and
//! vendor trees take features back, so each is looked for in the source.

use std::collections::BTreeSet;
use std::path::Path;

struct Feature {
    /// As in the `features` of a `tests!` table.
    name: &'static str,
    file: &'static str,
    text: &'static str,
    /// Why a test is skipped without it.
    lack: &'static str,
}

const FEATURES: &[Feature] = &[Feature {
    name: "rxe_disassociate",
    file: "drivers/infiniband/sw/rxe/rxe_verbs.c",
    text: "disassociate_ucontext",
    lack: "this kernel's rxe has no disassociate_ucontext, so it can neither go while in use nor change its namespace",
}];

/// The names of those that the tree at `top` has.
pub fn of_tree(top: &Path) -> BTreeSet<String> {
    // A file that has moved proves no lack, so the tests then run.
    let has = |feature: &&Feature| {
        std::fs::read_to_string(top.join(feature.file))
            .map_or(true, |text| text.contains(feature.text))
    };
    FEATURES
        .iter()
        .filter(has)
        .map(|feature| feature.name.into())
        .collect()
}

/// `None` for a name that is no feature.
pub fn lack(name: &str) -> Option<&'static str> {
    FEATURES
        .iter()
        .find(|feature| feature.name == name)
        .map(|feature| feature.lack)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_without_the_text_shows_a_lack() {
        let (top, feature) = (tempfile::tempdir().unwrap(), &FEATURES[0]);
        let (file, has) = (top.path().join(feature.file), || {
            of_tree(top.path()).contains(feature.name)
        });
        assert!(has());
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        for (text, expected) in [("", false), (feature.text, true)] {
            std::fs::write(&file, text).unwrap();
            assert_eq!(has(), expected);
        }
    }
}
