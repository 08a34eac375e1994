// SPDX-License-Identifier: GPL-2.0-only

//! Telling a kernel tree from any other folder.

use super::Error;
use std::fs;
use std::path::{Path, PathBuf};

/// The tree that someone in `dir` is working on. A folder that is nearly one is an error, since
/// the packaged source would otherwise be tested in its place.
pub(super) fn tree_around(dir: &Path) -> Result<Option<PathBuf>, Error> {
    let mut nearly = None;
    for folder in dir.ancestors() {
        // Kbuild leaves these two in the folder that `O=` names.
        let source = folder.join("source");
        if source.is_symlink() && folder.join("Makefile").exists() && !is_tree(folder) {
            match version(&source) {
                Ok(_) => return Ok(Some(source.canonicalize()?)),
                Err(error) if folder.join(".config").exists() => nearly = Some(error),
                Err(_) => {}
            }
        }
        match version(folder) {
            Ok(_) => return Ok(Some(folder.into())),
            Err(error)
                if ["Kconfig", "Kbuild"]
                    .iter()
                    .all(|name| folder.join(name).exists()) =>
            {
                nearly = Some(error)
            }
            Err(_) => {}
        }
    }
    nearly.map_or(Ok(None), Err)
}

pub(super) fn is_tree(path: &Path) -> bool {
    version(path).is_ok()
}

/// The tree's version, which only a kernel tree has.
pub(super) fn version(path: &Path) -> Result<String, Error> {
    let refuse = |why: String| Error::NotAKernel {
        path: path.into(),
        why,
    };
    fs::read_dir(path).map_err(|error| refuse(error.to_string()))?;
    for needed in ["Kconfig", "Kbuild", "Makefile", "drivers/infiniband"] {
        if !path.join(needed).exists() {
            return Err(refuse(format!("it has no {needed}")));
        }
    }
    let makefile = String::from_utf8_lossy(&fs::read(path.join("Makefile"))?).into_owned();
    let value = |name| {
        makefile.lines().find_map(|line| {
            Some(
                line.strip_prefix(name)?
                    .trim_start()
                    .strip_prefix('=')?
                    .trim(),
            )
        })
    };
    let number = |name| -> Result<u32, Error> {
        value(name)
            .and_then(|text| text.parse().ok())
            .ok_or_else(|| refuse(format!("its Makefile sets no {name}")))
    };
    Ok(format!(
        "{}.{}.{}{}",
        number("VERSION")?,
        number("PATCHLEVEL")?,
        number("SUBLEVEL")?,
        value("EXTRAVERSION").unwrap_or_default()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::files::write_atomically;
    use std::os::unix::fs::symlink;

    #[test]
    fn a_build_folder_leads_to_its_tree_and_half_a_tree_to_an_error() {
        let top = tempfile::tempdir().unwrap();
        let at = |name: &str| top.path().canonicalize().unwrap().join(name);
        let makefile = b"VERSION = 7\nPATCHLEVEL = 3\nSUBLEVEL = 0\n";
        write_atomically(&at("linux/Makefile"), makefile).unwrap();
        for name in [
            "linux/Kbuild",
            "linux/Kconfig",
            "linux/arch/Kbuild",
            "linux/arch/Kconfig",
            "linux/drivers/infiniband/Kconfig",
            "objects/Makefile",
            "objects/.config",
            "objects/drivers/a.o",
        ] {
            write_atomically(&at(name), b"").unwrap();
        }
        symlink(at("linux"), at("objects/source")).unwrap();
        for dir in ["linux", "linux/arch", "objects", "objects/drivers"] {
            assert_eq!(tree_around(&at(dir)).unwrap(), Some(at("linux")), "{dir}");
        }
        assert_eq!(tree_around(&at("")).unwrap(), None);

        fs::remove_dir_all(at("linux/drivers")).unwrap();
        for dir in ["linux/arch", "objects"] {
            let error = tree_around(&at(dir)).unwrap_err().to_string();
            assert!(error.ends_with("it has no drivers/infiniband"), "{error}");
        }
    }
}
