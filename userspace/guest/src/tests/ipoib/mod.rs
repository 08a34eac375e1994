// SPDX-License-Identifier: GPL-2.0-only

//! `ipoib.*`: the kernel's IPoIB driver, on the simulated fabric.

mod support;

groups![
    administrator,
    children,
    connections,
    counters,
    errors,
    ethtool,
    events,
    interface,
    memory,
    mode,
    multicast,
    removal,
    traffic
];
