// SPDX-License-Identifier: GPL-2.0-only

//! The control of our module that sees each block of the RDMA stack, and can pause a task there.

use crate::executor::File;
use crate::sys::Errno;
use anyhow::{Context, Result};
use rdmatest_protocol::HOOK_MODULE;
use std::fmt::Arguments;

pub struct Hook(File<std::fs::File>);

/// What has run since the last one.
#[derive(Default)]
pub struct Tally {
    pub points: u32,
    pub in_aim: [u32; 2],
    /// The function and then the offset of each block that is new.
    pub blocks: Vec<u32>,
}

impl Hook {
    /// `None` on a kernel that has none.
    pub fn open() -> Option<Self> {
        let path = format!("/sys/kernel/debug/{HOOK_MODULE}/control");
        let file = std::fs::File::options()
            .read(true)
            .write(true)
            .open(path)
            .ok()?;
        Some(Self(File::new(file)))
    }

    fn tell(&self, command: Arguments<'_>) -> Result<()> {
        let told = rustix::io::write(&*self.0, command.to_string().as_bytes());
        told.map(drop)
            .map_err(Errno::from)
            .context("control the hook")
    }

    fn ask(&self, command: &str) -> Result<Vec<u8>> {
        self.tell(format_args!("{command}"))?;
        let (mut answer, mut buffer) = (Vec::new(), [0; 4096]);
        loop {
            let len = rustix::io::pread(&*self.0, &mut buffer, answer.len() as u64)?;
            answer.extend(&buffer[..len]);
            if len < buffer.len() {
                return Ok(answer);
            }
        }
    }

    pub fn aim_at(&self, function: u32) -> Result<()> {
        self.tell(format_args!("aim {function}"))
    }

    pub fn take(&self) -> Result<Tally> {
        let answer = self.ask("take")?;
        let numbers = Vec::from_iter(answer.as_chunks().0.iter().copied().map(u32::from_ne_bytes));
        let ([points, in_aim @ ..], blocks) =
            numbers.split_first_chunk::<3>().context("a short tally")?;
        Ok(Tally {
            points: *points,
            in_aim: *in_aim,
            blocks: blocks.into(),
        })
    }

    /// Makes every block new again.
    pub fn forget(&self) -> Result<()> {
        self.tell(format_args!("forget"))
    }

    /// Has the task sleep that comes to the `nth` point from now, in one `function` or in any.
    pub fn pause(&self, function: Option<u32>, nth: u32) -> Result<()> {
        self.tell(format_args!("pause {} {nth}", function.unwrap_or(0)))
    }

    /// Where a task has paused, as a stack trace says that.
    pub fn place(&self) -> Result<Option<String>> {
        let place = self.ask("place")?;
        Ok((!place.is_empty()).then(|| String::from_utf8_lossy(&place).into()))
    }

    pub fn resume(&self) -> Result<()> {
        self.tell(format_args!("resume"))
    }
}
