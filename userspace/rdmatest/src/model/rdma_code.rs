// SPDX-License-Identifier: GPL-2.0-only

//! The kernel's code that is under test: it alone gets gcov and the explorer's hook, and is rebuilt by itself.

/// How the names of its files start. Those that end in a slash are whole folders.
pub const PREFIXES: [&str; 7] = [
    "drivers/infiniband/",
    "drivers/block/rnbd/",
    "drivers/nvme/host/rdma",
    "drivers/nvme/target/rdma",
    "net/rds/",
    "net/smc/",
    "net/sunrpc/xprtrdma/",
];

/// Where a tree keeps its own tests for us. No build of the kernel reads those.
pub const OWN_TESTS: &str = "tools/testing/rdmatest/";

/// Whether it has the file of this `name` in the tree, or the object of this name in a build folder.
pub fn has(name: &str) -> bool {
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The folders that hold nothing else.
pub fn folders() -> impl Iterator<Item = &'static str> {
    PREFIXES.into_iter().filter(|prefix| prefix.ends_with('/'))
}

/// An expression that Kbuild expands for each object, to `y` if that is RDMA code.
pub fn for_make() -> String {
    let patterns = PREFIXES.map(|prefix| format!("{prefix}%")).join(" ");
    format!("$(if $(filter {patterns},$(obj)/$(target-stem)),y)")
}
