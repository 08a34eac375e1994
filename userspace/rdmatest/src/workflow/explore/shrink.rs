// SPDX-License-Identifier: GPL-2.0-only

//! Making a script short while it still shows something.

use super::generate::symbols;
use crate::protocol::program::{Line, Script};
use std::sync::Arc;
use std::time::Instant;

/// In the scripts of one guest, which ends with the first that shows it.
const MAX_LINES: usize = 6000;

/// `script` with another line in place of its first `pause` or `fail`.
pub(super) fn with_sweep(script: &Script, line: impl FnOnce(&Line) -> Line) -> Script {
    let mut script = script.clone();
    if let Some((at, _)) = script.sweep() {
        script.lines[at] = line(&script.lines[at]);
    }
    script
}

/// `script` with these `numbers` in its sweep. With none, it tries all.
pub(super) fn with_rounds(script: &Script, numbers: &[u32]) -> Script {
    with_sweep(script, |line| {
        let words = line
            .words()
            .filter(|word| word.parse::<u32>().is_err())
            .map(String::from);
        Line::of(words.chain(numbers.iter().map(u32::to_string)))
    })
}

/// `script` without these of its lines, the world's counted first, and without those that need them.
/// `None` if that would take its sweep, or the operation of that.
fn without(script: &Script, gone: std::ops::Range<usize>) -> Option<Script> {
    let mut lost = Vec::new();
    let mut parts = [Vec::new(), Vec::new()];
    let swept = script.sweep().map(|(at, _)| script.world.len() + at);
    for (index, line) in script.world.iter().chain(&script.lines).enumerate() {
        let is_gone =
            gone.contains(&index) || symbols::used(line).any(|symbol| lost.contains(&symbol));
        match is_gone {
            true if swept.is_some_and(|at| index == at || index == at + 1) => return None,
            true => lost.extend(symbols::bound(line)),
            false => parts[usize::from(index >= script.world.len())].push(line.clone()),
        }
    }
    let [world, lines] = parts;
    (!lines.is_empty()).then(|| Script {
        side: script.side,
        world: Arc::new(world),
        lines,
    })
}

fn len(script: &Script) -> usize {
    script.world.len() + script.lines.len()
}

/// Shorter forms of `script`, from the shortest on.
fn candidates(script: &Script) -> Vec<Script> {
    let mut all = Vec::new();
    if let Some((at, _)) = script.sweep() {
        let mut plain = script.clone();
        plain.lines.remove(at);
        plain.lines.retain(|line| line.name().0 != "resume");
        all.push(plain);
    }
    let mut size = len(script).next_power_of_two();
    while size > 1 {
        size /= 2;
        all.extend(
            (0..len(script))
                .step_by(size)
                .filter_map(|start| without(script, start..start + size)),
        );
    }
    all.sort_by(|one, other| {
        (len(one), &one.world, &one.lines).cmp(&(len(other), &other.world, &other.lines))
    });
    all.dedup();
    all
}

/// The shortest form of `script` that is found before the `end`. Of the scripts that it is given, `first_to_show` returns
/// the index of the first that shows it, or else how many it has tried.
pub(super) fn shrink(
    script: &Script,
    end: Instant,
    mut first_to_show: impl FnMut(&[Script]) -> Result<usize, usize>,
) -> Script {
    let mut best = script.clone();
    let mut left = candidates(script);
    // The most that the next guest gets. An earlier script may have helped one that shows it, so that must do so alone too.
    let mut limit = usize::MAX;
    while Instant::now() < end {
        let mut lines = 0;
        let fitting = left.iter().take(limit).take_while(|own| {
            lines += len(own);
            lines < MAX_LINES
        });
        let count = fitting.count();
        limit = usize::MAX;
        match (count > 0).then(|| first_to_show(&left[..count])) {
            None => break,
            Some(Ok(0)) => {
                best = left.swap_remove(0);
                left = candidates(&best);
            }
            Some(Ok(index)) => {
                left.drain(..index);
                limit = 1;
            }
            Some(Err(tried)) => drop(left.drain(..tried.clamp(1, count))),
        }
    }
    best
}

/// `script` as people read it.
pub(super) fn brief(script: &Script) -> Script {
    Script {
        side: script.side,
        world: Arc::new(symbols::brief(&script.world, &script.lines)),
        lines: symbols::brief(&script.lines, &[]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::program::{self, Program};

    #[test]
    fn only_the_lines_that_matter_stay() {
        let noise = "  wait us=1\n".repeat(20);
        let text = format!(
            "world native\n  insmod a\n  insmod b\nprogram\n{noise}  open -> fd=f#1\n{noise}  pause any 3\n  read fd=f#1\n  \
             close fd=f#1\n  resume\n{noise}"
        );
        let script = program::decode(&text).unwrap()[0].script().unwrap().clone();
        let shows = |script: &Script| {
            let has = |start| {
                script
                    .world
                    .iter()
                    .chain(&script.lines)
                    .any(|line| line.text().starts_with(start))
            };
            ["insmod b", "pause", "read", "close"].into_iter().all(has)
        };
        let shown = shrink(
            &script,
            Instant::now() + std::time::Duration::from_secs(600),
            |some| some.iter().position(shows).ok_or(some.len()),
        );
        assert_eq!(
            program::encode(&[Program::Script(with_rounds(&shown, &[]))]),
            "world native\n  insmod b\nprogram\n  open -> fd=f#1\n  pause any\n  read fd=f#1\n  close fd=f#1\n"
        );
    }
}
