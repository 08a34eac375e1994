// SPDX-License-Identifier: GPL-2.0-only

//! A test of the suite, with twists at some of its steps: the first version of programs.

use super::super::Side;
use super::super::words::{Malformed, Words};
use std::fmt;
use std::num::NonZero;

/// A test with its twists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Twisted {
    /// With its device.
    pub test: String,
    /// The kind of process.
    pub side: Side,
    /// Of the values that the test draws.
    pub seed: u64,
    /// Whether it shares its rxe device with the runs of its test before and after it that say so too.
    pub shares: bool,
    /// Each with the number of its step, from 1.
    pub twists: Vec<(u32, Twist)>,
    /// How often it runs, each time with other delays.
    pub tries: u8,
}

impl Twisted {
    /// Each of its tries. After the first, the delays are shorter and longer by turns, and ever more so.
    pub fn runs(&self) -> impl Iterator<Item = Self> {
        (0..u64::from(self.tries)).map(|number| {
            let per_mille = match number % 2 {
                0 => 1000 + 5 * number,
                _ => 1000_u64.saturating_sub(10 * number),
            };
            let mut run = Self {
                tries: 1,
                ..self.clone()
            };
            for (_, twist) in &mut run.twists {
                if let Twist::After(ns, _) = twist {
                    *ns = (u64::from(*ns) * per_mille / 1000)
                        .try_into()
                        .unwrap_or(u32::MAX);
                }
            }
            run
        })
    }
}

/// What happens at a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Twist {
    /// The call's nth allocation or copy fails.
    Fail(u32),
    /// Once any tasks have allocated this many bytes more, one allocation fails.
    Starve(u32),
    /// The request or packet has these bytes at this offset, which wraps around.
    Set(u32, Vec<u8>),
    /// It has the bit of this number flipped.
    Flip(u32),
    /// The request is left out.
    Skip,
    /// A second actor does something, this many nanoseconds into the step.
    After(u32, Act),
}

/// What a second actor does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Act {
    /// It makes the request of this step, which is the current one or an earlier one, once more.
    Repeat(u32),
    /// It makes the current request itself, while the first actor repeats the request of this step.
    Overtake(u32),
    /// It removes every RDMA device.
    Remove,
    /// It takes every interface down and up again.
    Bounce,
    /// It ends the process.
    Exit,
    /// It gives ibdevsim this control.
    Control(String),
}

impl Twisted {
    /// From what follows `test` in its first line.
    pub(super) fn begin(mut words: Words<'_>) -> Result<Self, Malformed> {
        let twisted = Self {
            test: words.raw()?.into(),
            side: words.raw()?.parse()?,
            seed: words.parsed()?,
            shares: match words.raw() {
                Ok("shared") => true,
                Ok(_) => return Err(Malformed("expected `shared` or nothing after the seed")),
                Err(_) => false,
            },
            twists: Vec::new(),
            tries: 1,
        };
        words.finish(twisted)
    }

    pub(super) fn add_line(&mut self, mut words: Words<'_>) -> Result<(), Malformed> {
        match words.raw()? {
            "at" => self.twists.push((words.parsed()?, twist(&mut words)?)),
            "tries" => self.tries = words.parsed::<NonZero<u8>>()?.get(),
            _ => return Err(Malformed("expected `at` or `tries` after `test`")),
        }
        words.finish(())
    }
}

fn twist(words: &mut Words<'_>) -> Result<Twist, Malformed> {
    Ok(match words.raw()? {
        "fail" => Twist::Fail(words.parsed()?),
        "starve" => Twist::Starve(words.parsed()?),
        "set" => Twist::Set(words.parsed()?, hex(words.raw()?)?),
        "flip" => Twist::Flip(words.parsed()?),
        "skip" => Twist::Skip,
        "after" => Twist::After(words.parsed()?, act(words)?),
        _ => return Err(Malformed("unknown twist")),
    })
}

fn act(words: &mut Words<'_>) -> Result<Act, Malformed> {
    Ok(match words.raw()? {
        "repeat" => Act::Repeat(words.parsed()?),
        "overtake" => Act::Overtake(words.parsed()?),
        "remove" => Act::Remove,
        "bounce" => Act::Bounce,
        "exit" => Act::Exit,
        "control" => {
            let mut text = words.raw()?.to_owned();
            while let Ok(word) = words.raw() {
                text.extend([" ", word]);
            }
            Act::Control(text)
        }
        _ => return Err(Malformed("unknown act")),
    })
}

fn hex(word: &str) -> Result<Vec<u8>, Malformed> {
    let byte = |at| u8::from_str_radix(word.get(at..at + 2)?, 16).ok();
    let bytes: Option<_> = (0..word.len()).step_by(2).map(byte).collect();
    bytes.ok_or(Malformed("expected pairs of hexadecimal digits"))
}

impl fmt::Display for Twisted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shared = if self.shares { " shared" } else { "" };
        writeln!(f, "test {} {} {}{shared}", self.test, self.side, self.seed)?;
        let line = |(step, twist): &(u32, Twist)| writeln!(f, "  at {step} {twist}");
        self.twists.iter().try_for_each(line)?;
        match self.tries {
            1 => Ok(()),
            tries => writeln!(f, "  tries {tries}"),
        }
    }
}

impl fmt::Display for Twist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fail(nth) => write!(f, "fail {nth}"),
            Self::Starve(bytes) => write!(f, "starve {bytes}"),
            Self::Set(offset, bytes) => {
                write!(f, "set {offset} ")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
            Self::Flip(bit) => write!(f, "flip {bit}"),
            Self::Skip => write!(f, "skip"),
            Self::After(ns, Act::Repeat(step)) => write!(f, "after {ns} repeat {step}"),
            Self::After(ns, Act::Overtake(step)) => write!(f, "after {ns} overtake {step}"),
            Self::After(ns, Act::Remove) => write!(f, "after {ns} remove"),
            Self::After(ns, Act::Bounce) => write!(f, "after {ns} bounce"),
            Self::After(ns, Act::Exit) => write!(f, "after {ns} exit"),
            Self::After(ns, Act::Control(text)) => write!(f, "after {ns} control {text}"),
        }
    }
}
