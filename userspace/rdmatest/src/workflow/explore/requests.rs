// SPDX-License-Identifier: GPL-2.0-only

//! The ways into the RDMA stack that a tree has, and that no seed takes.

use super::seeds::Recordings;
use crate::kernel::source::Source;
use std::collections::BTreeSet;

/// Each header of `include/uapi/rdma`, with the start of its commands' names.
const COMMANDS: [(&str, &str); 7] = [
    ("ib_user_verbs.h", "IB_USER_VERBS_CMD_"),
    ("ib_user_verbs.h", "IB_USER_VERBS_EX_CMD_"),
    ("ib_user_ioctl_cmds.h", "UVERBS_METHOD_"),
    ("rdma_user_cm.h", "RDMA_USER_CM_CMD_"),
    ("rdma_netlink.h", "RDMA_NLDEV_CMD_"),
    ("rdma_netlink.h", "RDMA_NL_LS_OP_"),
    ("rdma_netlink.h", "RDMA_NL_IWPM_"),
];

/// Parts of the names of constants that are no command.
const NO_COMMANDS: [&str; 6] = [
    "_UNSPEC",
    "_NUM_OPS",
    "_MASK",
    "_FLAG_",
    "_THRESHOLD",
    "_INVOKE_WRITE",
];

/// The enumerators of `header` whose names have this `start`.
fn commands<'a>(header: &'a str, start: &str) -> impl Iterator<Item = &'a str> {
    let names = header
        .lines()
        .filter_map(|line| line.trim_start().split([',', ' ', '\t', '=']).next());
    names.filter(move |name| {
        name.starts_with(start) && !NO_COMMANDS.iter().any(|part| name.contains(part))
    })
}

pub(super) fn missing(source: &Source, recordings: &Recordings) -> std::io::Result<Vec<String>> {
    let lines = recordings
        .all
        .values()
        .flat_map(|recording| &recording.lines);
    let made = BTreeSet::from_iter(lines.flat_map(|line| line.split(' ').take(5)));
    let mut missing = Vec::new();
    for (header, start) in COMMANDS {
        let bytes = source
            .file(&format!("include/uapi/rdma/{header}"))?
            .unwrap_or_default();
        missing.extend(
            commands(&String::from_utf8_lossy(&bytes), start)
                .filter(|name| !made.contains(name))
                .map(String::from),
        );
    }
    Ok(missing)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_enumerators_are_commands() {
        let header = "#define A_CMD_FLAG 1\nenum {\n\tA_CMD_UNSPEC,\n\tA_CMD_GET, /* A_CMD_NOT */\n\tA_CMD_SET = 4,\n\tB_CMD_X,\n};";
        assert_eq!(
            Vec::from_iter(super::commands(header, "A_CMD_")),
            ["A_CMD_GET", "A_CMD_SET"]
        );
    }
}
