// SPDX-License-Identifier: GPL-2.0-only

//! The part of a snapshot that comes from the headers, with no guest.

use crate::compare::Subject;
use crate::host::cache::Cache;
use crate::host::files;
use crate::kernel::builder::headers;
use crate::kernel::prebuilt::Prebuilt;
use crate::kernel::tools::Toolchain;
use crate::kernel::{Mirror, Request, Workbench};
use crate::model::results::HeaderValues;
use crate::model::target::Target;
use anyhow::{Context, Result};
use std::path::Path;

/// A later kernel may give such a field a name and a meaning.
const RESERVED: [&str; 7] = [
    "reserved", "rsvd", "resv", "pad", "__pad", "unused", "__empty",
];

/// Reads all of `include/uapi/rdma` for each kind of process of the requested targets.
pub fn of(subject: &Subject<'_>, cache: &Cache, request: &Request) -> Result<HeaderValues> {
    match subject {
        Subject::Source(origin) => read(
            cache,
            &Workbench::set_up(cache, request, origin)?,
            &request.targets,
        ),
        Subject::Ready(workbench, _) => read(cache, workbench, &request.targets),
        Subject::Prebuilt(paths) => {
            let kernel = Prebuilt::open(cache, request, paths)?;
            read_in(
                cache,
                &kernel.tools,
                kernel.headers()?.path(),
                &request.targets,
            )
        }
        Subject::Bundle { .. } => Ok(HeaderValues::new()),
    }
}

pub fn read(
    cache: &Cache,
    Workbench { tools, source, .. }: &Workbench<'_>,
    targets: &[Target],
) -> Result<HeaderValues> {
    let mirror = Mirror::lock(cache, source, &targets[0])?;
    read_in(cache, tools, &mirror.tree(), targets)
}

/// `tree` is any folder that has the headers where a source tree has them.
fn read_in(
    cache: &Cache,
    tools: &Toolchain,
    tree: &Path,
    targets: &[Target],
) -> Result<HeaderValues> {
    let top = tree.join("include/uapi");
    let names =
        files::walk(&top.join("rdma")).filter(|path| path.extension() == Some("h".as_ref()));
    let mut names =
        Vec::from_iter(names.filter_map(|path| Some(path.strip_prefix(&top).ok()?.to_owned())));
    names.sort();

    let mut all = HeaderValues::new();
    for (_, abi) in targets.iter().flat_map(|target| target.processes()) {
        if !all.contains_key(&abi.triple) {
            let mut values = headers::read(cache, tools, tree, abi, &names)
                .with_context(|| format!("cannot read include/uapi/rdma for {}", abi.triple))?;
            let is_reserved = |field: &str| RESERVED.iter().any(|start| field.starts_with(start));
            values.retain(|key, _| !key.split('.').skip(1).any(is_reserved));
            let values = values
                .into_iter()
                .map(|(key, value)| (key, value.to_string()));
            all.insert(abi.triple.clone(), values.collect());
        }
    }
    Ok(all)
}
