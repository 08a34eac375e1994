// SPDX-License-Identifier: GPL-2.0-only

//! What the explorer runs.
//!
//! Users keep these files, so unlike the rest of this crate the format must stay. `docs/programs.md` describes it.

mod line;
mod twisted;

pub use line::Line;
pub use twisted::{Act, Twist, Twisted};

use super::Side;
use super::words::{Malformed, Words};
use std::fmt;
use std::sync::Arc;

/// A user's file has no more programs, each try counted.
pub const MAX_PROGRAMS: usize = 1000;

/// One entry of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    /// It starts with `test`.
    Twisted(Twisted),
    /// It starts with `program`.
    Script(Script),
}

/// A list of operations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    /// The kind of process.
    pub side: Side,
    /// The operations that make its devices and networks. Scripts in a row share an equal one.
    pub world: Arc<Vec<Line>>,
    /// Its own.
    pub lines: Vec<Line>,
}

impl Program {
    /// The kind of process that runs it.
    pub fn side(&self) -> Side {
        match self {
            Self::Twisted(twisted) => twisted.side,
            Self::Script(script) => script.side,
        }
    }

    /// `None` for a twisted test.
    pub fn script(&self) -> Option<&Script> {
        match self {
            Self::Twisted(_) => None,
            Self::Script(script) => Some(script),
        }
    }
}

impl Script {
    /// Whether the two can run one after the other in one world.
    pub fn has_world_of(&self, other: &Self) -> bool {
        self.side == other.side && self.world == other.world
    }

    /// Whether its world must be made again after each run.
    pub fn changes_world(&self) -> bool {
        self.lines.iter().any(Line::changes_world)
    }

    /// Whether it needs the hook.
    pub fn has_pause(&self) -> bool {
        self.lines.iter().any(|line| line.name().0 == "pause")
    }

    /// The index of its first `pause` or `fail`, and the numbers there. It runs once for each, or with none, for all.
    pub fn sweep(&self) -> Option<(usize, Vec<u32>)> {
        let numbers = |(index, line): (usize, &Line)| Some((index, line.rounds()?));
        self.lines.iter().enumerate().find_map(numbers)
    }
}

/// The line of a file that could not be read.
#[derive(Debug, PartialEq, Eq)]
pub struct BadLine(usize, &'static str);

impl fmt::Display for BadLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.0, self.1)
    }
}

impl std::error::Error for BadLine {}

/// The text of a file.
pub fn encode(programs: &[Program]) -> String {
    let mut text = String::new();
    let add = |text: &mut String, head: &str, lines: &[Line]| {
        text.extend([head, "\n"]);
        text.extend(lines.iter().flat_map(|line| ["  ", line.text(), "\n"]));
    };
    let mut last = None;
    for program in programs {
        match program {
            Program::Twisted(twisted) => text += &twisted.to_string(),
            Program::Script(script) => {
                if !last.is_some_and(|last| script.has_world_of(last)) {
                    add(&mut text, &format!("world {}", script.side), &script.world);
                }
                add(&mut text, "program", &script.lines);
            }
        }
        last = program.script();
    }
    text
}

/// The inverse of [`encode`]. It also takes comments and any spacing.
pub fn decode(text: &str) -> Result<Vec<Program>, BadLine> {
    let mut reader = Reader::default();
    let mut last = 0;
    for (number, line) in (1..).zip(text.lines()) {
        reader.add(line).map_err(|why| BadLine(number, why.0))?;
        last = number;
    }
    match reader.new_world {
        Some(_) => Err(BadLine(last, NO_PROGRAM.0)),
        None => Ok(reader.programs),
    }
}

const NO_PROGRAM: Malformed = Malformed("expected a `program` after each `world`");

#[derive(Default)]
struct Reader {
    programs: Vec<Program>,
    /// One that has no program yet.
    new_world: Option<(Side, Vec<Line>)>,
}

impl Reader {
    fn add(&mut self, text: &str) -> Result<(), Malformed> {
        // Outside operations, a comment may start within a word.
        let plain = text.split('#').next().unwrap_or_default();
        let first = plain.split_whitespace().next().unwrap_or_default();
        let spaced = || Vec::from_iter(plain.split_whitespace()).join(" ");
        match (first, &mut self.new_world, self.programs.last_mut()) {
            ("", ..) => {}
            ("test" | "world", Some(_), _) => return Err(NO_PROGRAM),
            ("test" | "world" | "program", ..) => self.begin(Words::new(&spaced()))?,
            (_, Some((_, lines)), _) | (_, _, Some(Program::Script(Script { lines, .. }))) => {
                lines.push(text.parse()?)
            }
            (_, _, Some(Program::Twisted(twisted))) => twisted.add_line(Words::new(&spaced()))?,
            (_, _, None) => return Err(Malformed("expected `world` or `test`")),
        }
        Ok(())
    }

    fn begin(&mut self, mut words: Words<'_>) -> Result<(), Malformed> {
        match words.raw()? {
            "test" => {
                self.programs.push(Program::Twisted(Twisted::begin(words)?));
                return Ok(());
            }
            "world" => self.new_world = Some((words.raw()?.parse()?, Vec::new())),
            _ => {
                let (side, world) = match (self.new_world.take(), self.programs.last()) {
                    (Some((side, lines)), _) => (side, Arc::new(lines)),
                    (None, Some(Program::Script(last))) => (last.side, last.world.clone()),
                    _ => return Err(Malformed("expected `world` before `program`")),
                };
                self.programs.push(Program::Script(Script {
                    side,
                    world,
                    lines: Vec::new(),
                }));
            }
        }
        words.finish(())
    }
}
