// SPDX-License-Identifier: GPL-2.0-only

//! The guest driver: one static binary that is init, each test's process, and a test's peer.
//!
//! From the top down its layers are `init`, `job`, `tests`, `explorer`, `programs`, `fixtures`, `peers`, `clients`,
//! `harness`, `executor` and `sys`. Each uses only those below it.

#![deny(unsafe_code)]

mod clients;
mod executor;
mod explorer;
mod fixtures;
mod harness;
mod init;
mod job;
mod peers;
mod programs;
#[allow(unsafe_code)]
mod sys;
mod tests;

use anyhow::{Result, bail};
use rdmatest_protocol::Job;

fn main() -> Result<()> {
    if std::process::id() == 1 {
        init::run();
    }
    let args: Vec<String> = std::env::args().skip(1).collect();
    if std::env::args()
        .next()
        .is_some_and(|name| name == programs::MODPROBE)
    {
        return programs::modprobe(&args);
    }
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["job", job] => job::run(&Job::decode(job)?),
        [explorer::TWISTED, text, patience] => job::program::run(text, patience.parse()?),
        [explorer::SCRIPTS, first, job] => {
            explorer::scripts::run(first.parse()?, &Job::decode(job)?)
        }
        [clients::nldev::REMOVE, name] => clients::nldev::delete(name),
        ["peer", path] => fixtures::umad::peer::serve(path),
        _ => bail!("this is the init of an rdmatest guest; use `rdmatest run`"),
    }
}
