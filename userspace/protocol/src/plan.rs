// SPDX-License-Identifier: GPL-2.0-only

//! What one guest is to do.

use super::words::{self, Malformed, Words};
use std::fmt;
use std::str::FromStr;

/// Where a test's body runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    /// A process of the kernel's own word size.
    Native,
    /// A 32-bit process on a 64-bit kernel.
    Compat,
    /// A KUnit suite.
    Kernel,
}

impl Side {
    /// Every side, in the order of reports.
    pub const ALL: [Self; 3] = [Self::Native, Self::Compat, Self::Kernel];

    /// The name that results and known issues use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Compat => "compat",
            Self::Kernel => "kernel",
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Side {
    type Err = Malformed;

    fn from_str(name: &str) -> Result<Self, Malformed> {
        let side = Self::ALL.into_iter().find(|side| side.name() == name);
        side.ok_or(Malformed("unknown side"))
    }
}

/// One run of one test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// The test's name without its device.
    pub test: String,
    /// The kind of device to make for it.
    pub device: Option<String>,
    /// Where its body runs.
    pub side: Side,
    /// Seeds whatever it draws at random.
    pub seed: u64,
    /// Stretches its waits for something that should happen.
    pub patience_percent: u32,
    /// For how many seconds it goes on, if it is a test that runs for a chosen time.
    pub duration_s: u32,
    /// Whether it records its operations and their answers.
    pub is_traced: bool,
}

impl Job {
    /// One line, without its end.
    pub fn encode(&self) -> String {
        let mut line = format!(
            "job {} {} {} {} {}",
            self.side, self.seed, self.patience_percent, self.duration_s, self.is_traced
        );
        for text in [Some(&self.test), self.device.as_ref()]
            .into_iter()
            .flatten()
        {
            words::push(&mut line, text, usize::MAX);
        }
        line
    }

    /// The inverse of [`Job::encode`].
    pub fn decode(line: &str) -> Result<Self, Malformed> {
        let mut words = Words::new(line.strip_prefix("job ").ok_or(Malformed("not a job"))?);
        let job = Self {
            side: words.parsed()?,
            seed: words.parsed()?,
            patience_percent: words.parsed()?,
            duration_s: words.parsed()?,
            is_traced: words.parsed()?,
            test: words.text()?,
            device: (!words.is_empty()).then(|| words.text()).transpose()?,
        };
        words.finish(job)
    }
}

/// The modules to load and the jobs to run, both in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Each module comes after those that it depends on.
    pub modules: Vec<String>,
    /// Records name a job by its index here.
    pub jobs: Vec<Job>,
}

impl Plan {
    /// The contents of [`paths::PLAN`](super::paths::PLAN).
    pub fn encode(&self) -> String {
        let mut text = String::from("modules");
        for module in &self.modules {
            words::push(&mut text, module, usize::MAX);
        }
        for job in &self.jobs {
            text += "\n";
            text += &job.encode();
        }
        text
    }

    /// The inverse of [`Plan::encode`].
    pub fn decode(text: &str) -> Result<Self, Malformed> {
        let mut lines = text.lines();
        let mut words = Words::new(lines.next().unwrap_or_default());
        if words.raw()? != "modules" {
            return Err(Malformed("not a plan"));
        }
        let mut modules = Vec::new();
        while !words.is_empty() {
            modules.push(words.text()?);
        }
        let jobs = lines.map(Job::decode).collect::<Result<_, _>>()?;
        Ok(Self { modules, jobs })
    }
}
