// SPDX-License-Identifier: GPL-2.0-only

//! Storing somebody else's kernel as we store our own.

use super::parts::Parts;
use super::unpack::decompress;
use crate::host::files;
use crate::kernel::builder::{Facts, Foreign, checksum_module};
use crate::kernel::tools::Toolchain;
use crate::model::catalogue::{self, Manifests};
use crate::model::config::Config;
use anyhow::{Context, Result};
use object::{Object, ObjectSection};
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// What a recipe under `exec` may want.
const SPARE: [&str; 3] = ["tun", "bonding", "macvlan"];

/// The values of `key` in a module's `.modinfo`.
fn info(module: &[u8], key: &str) -> Result<Vec<String>> {
    let file = object::File::parse(module)?;
    let entries = String::from_utf8_lossy(
        file.section_by_name(".modinfo")
            .context("no .modinfo")?
            .data()?,
    );
    let values = entries
        .split('\0')
        .filter_map(|entry| entry.strip_prefix(key)?.strip_prefix('='));
    Ok(values
        .flat_map(|list| list.split_terminator(','))
        .map(String::from)
        .collect())
}

fn store(tools: &Toolchain, from: &Path, to: &Path) -> Result<Vec<u8>> {
    decompress(from, to)?;
    let bytes = fs::read(to)?;
    if !bytes.ends_with(b"~Module signature appended~\n") {
        let strip = tools.command(tools.llvm.program("llvm-strip"));
        strip.arg("--strip-debug").arg(to).output()?;
    }
    Ok(bytes)
}

fn has(haystack: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(haystack).contains(text)
}

/// Fills `dir` with the image, and with those of the modules that any guest may need.
pub(super) fn import(
    parts: &Parts,
    tools: &Toolchain,
    version: &str,
    foreign: Foreign,
    dir: &Path,
) -> Result<()> {
    decompress(&parts.image, &dir.join("image"))
        .with_context(|| parts.image.display().to_string())?;
    fs::copy(&parts.config, dir.join("config"))?;
    let needs = catalogue::all()?.into_iter().map(|test| test.needs);
    let mut wanted =
        Vec::from_iter(needs.flat_map(|needs| [needs.modules, needs.manual_modules].concat()));
    wanted.extend(Foreign::preloaded(true).chain(SPARE).map(String::from));

    let (mut depends, mut release) = (BTreeMap::new(), version.to_owned());
    while let Some(name) = wanted.pop() {
        let Some(file) = parts
            .modules
            .get(&name)
            .filter(|_| !depends.contains_key(&name))
        else {
            continue;
        };
        let mut read = || {
            let bytes = store(tools, file, &dir.join(format!("{name}.ko")))?;
            let magic = info(&bytes, "vermagic")?.concat();
            release = magic.split(' ').next().unwrap_or_default().into();
            info(&bytes, "depends")
        };
        let own = read().with_context(|| file.display().to_string())?;
        let mut own = Vec::from_iter(own.iter().map(|name| name.replace('-', "_")));
        own.extend(checksum_module(&name, &parts.modules));
        wanted.extend(own.clone());
        depends.insert(name, own);
    }
    let mut features = BTreeMap::new();
    for header in files::children(&parts.headers.join("rdma")).filter(|path| path.is_file()) {
        let bytes = fs::read(header)?;
        for (name, feature) in &Manifests::get()?.fixtures.feature {
            if let Some(word) = &feature.uapi {
                *features.entry(name.clone()).or_default() |= has(&bytes, word);
            }
        }
    }
    let facts = Facts {
        has_hook: false,
        fixes: Vec::new(),
        features,
        build_changes: vec!["prebuilt".into()],
        foreign: Some(foreign),
    };
    fs::write(dir.join("release"), release)?;
    fs::write(dir.join("depends.json"), serde_json::to_vec(&depends)?)?;
    Ok(facts.save(dir)?)
}

/// Why our modules cannot be built for a kernel whose options suit them, if they cannot.
pub(super) fn obstacle(config: &Config, parts: &Parts, rustc: &str) -> Option<String> {
    let theirs = config.value("RUSTC_VERSION_TEXT").trim_matches('"');
    if config.has("MODULE_SIG_FORCE") {
        Some("our modules cannot work with CONFIG_MODULE_SIG_FORCE".into())
    } else if theirs != rustc {
        Some(format!(
            "our modules need the rustc of CONFIG_RUSTC_VERSION_TEXT, {theirs}"
        ))
    } else {
        (parts.build.is_none())
            .then(|| "our modules need the build folder's rust/libkernel.rmeta".into())
    }
}
