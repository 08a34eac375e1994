// SPDX-License-Identifier: GPL-2.0-only

//! Lines that may conflict with a focus.

use super::{Focus, Generator, symbols};
use crate::protocol::program::Line;

impl Focus {
    /// The files that the script has opened or been given before the line at this `index`.
    fn files(&self, index: usize) -> Vec<&str> {
        let mut files = Vec::new();
        for line in &self.draft.lines[..index] {
            let opens = ["open", "socket", "accept"].contains(&line.name().0);
            let is_file =
                |symbol: &&str| opens || ["channel", "events"].contains(&symbols::stem(symbol));
            files.extend(symbols::bound(line).filter(is_file));
        }
        files
    }
}

impl Generator<'_> {
    /// Lines that destroy most of the objects made before `index`, newest first, and then close most files.
    /// One run then tries many conflicts.
    pub(super) fn tear_down(&mut self, focus: &Focus, index: usize) -> Vec<Line> {
        let known = focus.known(index);
        let mut lines = Vec::new();
        // Without the requests, it is a file's release that destroys them.
        if !self.one_in(3) {
            let made = focus.draft.lines[..index].iter().flat_map(symbols::bound);
            for symbol in Vec::from_iter(made).into_iter().rev() {
                lines.extend(self.library.destroyer(self.random, symbol, &known));
            }
        }
        for file in focus.files(index).into_iter().rev() {
            lines.push(Line::of(["close", &format!("fd={file}")]));
        }
        // One that waits for the paused task would always keep the later ones out of the pause.
        lines.retain(|_| !self.one_in(5));
        lines
    }

    /// One line that is to go in at `index`, after those that it needs.
    pub(super) fn rival(&mut self, focus: &Focus, index: usize) -> Option<Vec<Line>> {
        let lines = &focus.draft.lines;
        // A wait or a packet sets off work on objects that it does not name.
        let about = if self.one_in(3) {
            self.near(focus)
        } else {
            focus.at
        };
        let own = Vec::from_iter(symbols::all(&lines[about]));
        let known = focus.known(index);
        let mut any_of = |lines: Vec<&Line>| Some(vec![self.random.fork().choice(lines)?.clone()]);
        let shares = |line: &&Line| {
            symbols::used(line).any(|symbol| own.contains(&symbol) && !symbols::is_common(symbol))
        };
        let choices = [
            any_of(Vec::from_iter(lines[focus.at..].iter().filter(shares))),
            any_of(Vec::from_iter(lines.iter().filter(shares))),
            any_of(Vec::from_iter(&focus.draft.end)),
            any_of(Vec::from_iter(lines)),
        ];
        let [later, sharing, removal, any] = choices;
        match self.random.u8(..20) {
            0..2 => Some(vec![focus.line().clone()]),
            2..5 => later,
            5..7 => sharing,
            7 => any,
            8..10 => removal.filter(|_| self.one_in(3)),
            10..12 => {
                let file = self.random.choice(focus.files(index))?;
                // Any file takes these, whether or not a test has tried that.
                let operation = match self.one_in(3) {
                    true => "poll events=0x5",
                    false => "close",
                };
                Some(vec![Line::of([operation, &format!("fd={file}")])])
            }
            choice => {
                let stem = match choice {
                    // Files and memory come before the objects of a request.
                    12..15 => symbols::stem(own.last()?),
                    15..17 => symbols::stem(self.random.choice(&own)?),
                    17 => symbols::stem(self.random.choice(&known)?),
                    18 => "device",
                    _ => "",
                };
                let favourites = Vec::from_iter(
                    own.iter()
                        .copied()
                        .filter(|symbol| index > about || known.contains(symbol)),
                );
                let borrowed = self
                    .library
                    .borrow(self.random, stem, &favourites, &known)?;
                // Making a world anew takes as long as many scripts.
                Some(borrowed)
                    .filter(|lines| !lines.iter().any(Line::changes_world) || self.one_in(8))
            }
        }
    }
}
