// SPDX-License-Identifier: GPL-2.0-only

//! The command line, with an empty cache: nothing here builds or boots.

mod archive;
mod known_issues;
mod nightly;
mod options;
mod outputs;
mod pipelines;
mod replays;
mod reviews;
mod revisions;
mod support;
