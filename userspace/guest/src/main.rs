// SPDX-License-Identifier: GPL-2.0-only

//! The guest driver: one static binary that is init, each test's process, and a test's peer.

#![deny(unsafe_code)]

mod devices;
mod explorer;
mod harness;
mod init;
mod iwarp;
mod programs;
mod record;
mod roce;
#[allow(unsafe_code)]
mod sys;
mod tests;
mod ucma;
mod umad;
mod uverbs;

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
        ["job", job] => harness::run(&Job::decode(job)?),
        [explorer::PROGRAM, text, patience] => explorer::run_one(text, patience.parse()?),
        [explorer::REMOVE, name] => devices::nldev::delete(name),
        ["peer", path] => umad::peer::serve(path),
        _ => bail!("this is the init of an rdmatest guest; use `rdmatest run`"),
    }
}
