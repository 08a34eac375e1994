// SPDX-License-Identifier: GPL-2.0-only

//! The operations and the values of all recorded tests, from which any script may borrow.

use super::{Draft, symbols};
use crate::protocol::program::Line;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};

/// Of each operation, and of each field.
const MAX_SAMPLES: usize = 32;
/// A borrowed line may bring the lines that make its objects, to this depth.
const MAX_DEPTH: usize = 3;
/// The uAPI's words for the requests that end an object.
const DESTROYING: [&str; 6] = ["DEALLOC", "DEREG", "DESTROY", "FREE", "LEAVE", "UNREGISTER"];

/// Lines by the stem of a symbol, and then by their [kind](kind_of).
type Shelves = BTreeMap<String, BTreeMap<String, Vec<Line>>>;

#[derive(Default)]
pub struct Library {
    /// A line that uses no symbol is under the empty stem.
    users: Shelves,
    makers: Shelves,
    destroyers: Shelves,
    /// The first request on a file, which sets that up, by the stem of the file.
    firsts: BTreeMap<String, Vec<Line>>,
    /// By the name of the field, and for a constant by its [full name](full_name) instead.
    values: BTreeMap<String, Vec<String>>,
    /// How many the last line of each kind had that was measured, and had any.
    points: BTreeMap<String, u32>,
}

/// Lines of one kind mostly reach the same code.
pub fn kind_of(line: &Line) -> String {
    let (verb, name) = line.name();
    let path = line
        .words()
        .take(4)
        .find_map(|word| word.strip_prefix("path="));
    let file = path
        .and_then(|path| path.rsplit('/').next())
        .unwrap_or_default();
    let opcode = line
        .words()
        .find(|word| word.contains("opcode="))
        .unwrap_or_default();
    format!(
        "{verb} {name}{} {opcode}",
        file.replace(|c: char| c.is_ascii_digit(), "")
    )
}

/// With the struct that the words `before` it have begun. Fields of one name in two structs may have different enums.
fn full_name(before: &[&str], field: &str) -> String {
    let head = before.iter().rfind(|word| symbols::is_head(word));
    let layout = head.and_then(|head| head.rsplit([':', ',']).next());
    format!("{} {field}", layout.unwrap_or_default())
}

/// Returns whether it has kept the sample.
fn offer<T: PartialEq>(random: &mut Rng, samples: &mut Vec<T>, sample: T) -> bool {
    let is_full = samples.len() == MAX_SAMPLES;
    if is_full && random.u8(..16) != 0 || samples.contains(&sample) {
        return false;
    }
    if is_full {
        samples.swap_remove(random.usize(..MAX_SAMPLES));
    }
    samples.push(sample);
    true
}

impl Library {
    pub fn add(&mut self, random: &mut Rng, draft: &Draft) {
        let pairs = draft
            .lines
            .windows(2)
            .filter(|pair| pair[0].name().0 == "open" && pair[1].bindings().count() > 0);
        for (file, first) in
            pairs.filter_map(|pair| Some((symbols::bound(&pair[0]).next()?, &pair[1])))
        {
            if symbols::used(first).eq([file]) {
                offer(
                    random,
                    self.firsts.entry(symbols::stem(file).into()).or_default(),
                    first.clone(),
                );
            }
        }
        for line in draft.all() {
            let kind = kind_of(line);
            let mut used = BTreeSet::from_iter(symbols::used(line).map(symbols::stem));
            used.extend(used.is_empty().then_some(""));
            // A dump names the type of its objects, and none of them.
            let name = line.name().1.to_lowercase();
            used.extend(
                name.split('_')
                    .filter(|word| line.name().0 == "netlink" && self.makers.contains_key(*word)),
            );
            let bound = BTreeSet::from_iter(symbols::bound(line).map(symbols::stem));
            let mut is_kept = false;
            let destroys = DESTROYING.iter().any(|word| line.name().1.contains(word));
            let object = symbols::used(line).last().filter(|_| destroys);
            for (shelves, stems) in [
                (&mut self.users, used),
                (&mut self.makers, bound),
                (
                    &mut self.destroyers,
                    BTreeSet::from_iter(object.map(symbols::stem)),
                ),
            ] {
                for stem in stems {
                    let samples = shelves
                        .entry(stem.into())
                        .or_default()
                        .entry(kind.clone())
                        .or_default();
                    is_kept |= offer(random, samples, line.clone());
                }
            }
            if is_kept {
                self.add_values(random, line);
            }
        }
    }

    fn add_values(&mut self, random: &mut Rng, line: &Line) {
        let words = Vec::from_iter(line.words());
        for (at, word) in words.iter().enumerate() {
            let pair = word.split_once('=');
            let Some((field, value)) = pair.filter(|(_, value)| !value.contains('#')) else {
                continue;
            };
            let key = match value.starts_with(char::is_alphabetic) {
                true => full_name(&words[..at], field),
                false => field.into(),
            };
            offer(random, self.values.entry(key).or_default(), value.into());
        }
    }

    pub fn note_points(&mut self, line: &Line, points: u32) {
        if points > 0 {
            self.points.insert(kind_of(line), points);
        }
    }

    /// About how many points such a line has. `None` if none are known.
    pub fn points(&self, line: &Line) -> Option<u32> {
        self.points.get(&kind_of(line)).copied()
    }

    /// A request that ends the object of `symbol`, through one of the `known` files.
    pub fn destroyer(&self, random: &mut Rng, symbol: &str, known: &[&str]) -> Option<Line> {
        let line = pick(random, &self.destroyers, symbols::stem(symbol))?;
        let mut lines = Vec::new();
        self.fit(random, line, [&[symbol], known], 0, &mut lines)?;
        lines.pop()
    }

    /// One that some test has given to a field of this name, and that fits after the words `before` it.
    pub fn value(&self, random: &mut Rng, before: &[&str], field: &str) -> Option<&str> {
        let keys = [field, &full_name(before, field)];
        let values = keys.into_iter().filter_map(|key| self.values.get(key));
        random.choice(Vec::from_iter(values.flatten().map(String::as_str)))
    }

    /// A line of any test that works on a symbol with this `stem`, after the lines that make what it lacks.
    /// It takes its objects from `favourites` or else from `known`.
    pub fn borrow(
        &self,
        random: &mut Rng,
        stem: &str,
        favourites: &[&str],
        known: &[&str],
    ) -> Option<Vec<Line>> {
        let line = pick(random, &self.users, stem)?;
        let mut lines = Vec::new();
        self.fit(random, line, [favourites, known], MAX_DEPTH, &mut lines)?;
        Some(lines)
    }

    fn fit(
        &self,
        random: &mut Rng,
        line: &Line,
        choices: [&[&str]; 2],
        depth: usize,
        lines: &mut Vec<Line>,
    ) -> Option<()> {
        let mut chosen = BTreeMap::<String, String>::new();
        let fitted = symbols::renamed(line, |symbol, is_bound| {
            let stem = symbols::stem(symbol);
            if is_bound {
                return Some(format!("{stem}#{}", random.u16(100..1000)));
            }
            if let Some(earlier) = chosen.get(symbol) {
                return Some(earlier.clone());
            }
            let find = |random: &mut Rng, among: &mut dyn Iterator<Item = &str>| {
                let fitting = Vec::from_iter(among.filter(|own| symbols::stem(own) == stem));
                random.choice(fitting).map(String::from)
            };
            let made = |random: &mut Rng, lines: &[Line]| {
                find(random, &mut lines.iter().flat_map(symbols::bound))
            };
            let found = choices
                .iter()
                .find_map(|some| find(random, &mut some.iter().copied()));
            let new = found.or_else(|| made(random, lines)).or_else(|| {
                let maker = pick(random, &self.makers, stem)?;
                self.fit(random, maker, choices, depth.checked_sub(1)?, lines)?;
                if let Some(first) = self.firsts.get(stem).and_then(|all| random.choice(all)) {
                    self.fit(random, first, choices, 0, lines)?;
                }
                made(random, lines)
            })?;
            chosen.insert(symbol.into(), new.clone());
            Some(new)
        })?;
        lines.push(fitted);
        Some(())
    }
}

/// Each kind of line is as likely as another.
fn pick<'a>(random: &mut Rng, shelves: &'a Shelves, stem: &str) -> Option<&'a Line> {
    let samples = random.choice(shelves.get(stem)?.values())?;
    random.choice(samples)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_is_lent_only_to_its_own_struct() {
        let (mut random, mut library) = (Rng::with_seed(1), Library::default());
        for text in [
            "write in:header in:send_wr opcode=WR_SEND",
            "send in:bytes/12,transport opcode=RC_ACK",
            "store in:wc opcode=7",
        ] {
            library.add_values(&mut random, &text.parse().unwrap());
        }
        let mut lent = |before: &[&str]| {
            BTreeSet::from_iter(
                (0..64).filter_map(|_| library.value(&mut random, before, "opcode")),
            )
        };
        assert_eq!(lent(&["write", "in:send_wr"]), ["7", "WR_SEND"].into());
        assert_eq!(
            lent(&["send", "in:bytes/28,transport"]),
            ["7", "RC_ACK"].into()
        );
    }
}
