// SPDX-License-Identifier: GPL-2.0-only

//! One of the even parts into which `--shard` splits a run.

use crate::model::target::Flavour;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

const MAX_SHARDS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub number: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(number, count): (&str, &str)| {
            Some(Self {
                number: number.parse().ok()?,
                count: count.parse().ok()?,
            })
        };
        let shard = text.split_once('/').and_then(parse);
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.number) && shard.count <= MAX_SHARDS)
            .ok_or("expected I/N with I from 1 to N, and N up to 1000, such as 2/4")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

/// Says that results hold one shard of a kernel's cases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub target: String,
    pub flavour: Flavour,
    #[serde(flatten)]
    pub shard: Shard,
    /// The hash of the cases of all shards. Shards of other globs would not add up to a run.
    pub whole: String,
}

/// Fails if the shard of any of `parts` lacks one of its siblings.
pub fn expect_whole(parts: &[Part]) -> Result<()> {
    for part in parts {
        for number in 1..=part.shard.count.min(MAX_SHARDS) {
            let shard = Shard {
                number,
                ..part.shard
            };
            if !parts.contains(&Part {
                shard,
                ..part.clone()
            }) {
                bail!(
                    "a part is missing: no file has shard {shard} of {} {}, or its globs differ from those of shard {}",
                    part.target,
                    part.flavour,
                    part.shard
                );
            }
        }
    }
    Ok(())
}
