// SPDX-License-Identifier: GPL-2.0-only

//! The places that a report's stack names, as each architecture prints them.

/// A dump of all tasks has hundreds.
const MAX_PLACES: usize = 40;
/// How the line starts that has the program counter. The others have return addresses.
pub const PROGRAM_COUNTERS: &[&str] = &["RIP: ", "NIP [", "pc : ", "PC is at ", "Krnl PSW : "];
/// Lines that name a function and are no frame, or are a guess of s390x.
const NO_FRAMES: &[&str] = &[
    "WARNING",
    "BUG",
    "LR ",
    "lr :",
    "Workqueue",
    "hardirqs last",
    "softirqs last",
    "([",
];

/// What follows the last frame. s390x goes on with the place of its last branch.
const ENDS: &[&str] = &["---[ end ", "Last Breaking-Event-Address"];
/// The longest instruction of s390x, whose program counter can be past the one at fault.
const MAX_OVERSHOOT: u64 = 6;

/// What the kernel prints as `symbol+0x1/0x2 [module]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub module: Option<String>,
    pub symbol: String,
    pub offset: u64,
    /// From the symbol to the next.
    pub size: u64,
    pub is_return: bool,
}

/// Those of the first report among `lines`, from the innermost on.
pub fn places(lines: &[String]) -> Vec<Place> {
    let lines = lines.iter().map(|line| line.trim());
    let frames = lines
        .take_while(|line| !ENDS.iter().any(|end| line.starts_with(end)))
        .filter(|line| !NO_FRAMES.iter().any(|start| line.starts_with(start)) && !is_guess(line));
    let mut places = Vec::from_iter(frames.filter_map(place));
    // Where a WARN is a call and no trap, its stack starts with the frames that print it.
    if let Some(at) = places
        .iter()
        .position(|place| place.symbol == "warn_slowpath_fmt")
    {
        places.drain(..=at);
    }
    // Some architectures start the trace with the program counter again.
    places.dedup_by(|later, first| {
        let is_same = !first.is_return
            && later.symbol == first.symbol
            && first.offset.wrapping_sub(later.offset) <= MAX_OVERSHOOT;
        if is_same {
            first.offset = later.offset;
        }
        is_same
    });
    places.truncate(MAX_PLACES);
    places
}

/// Each function that `lines` name with certainty, in however many stacks.
pub fn functions(lines: &[String]) -> impl Iterator<Item = String> {
    let places = lines.iter().filter(|line| !is_guess(line));
    // Compilers add suffixes such as `.cold`.
    places.filter_map(|line| Some(place(line)?.symbol.split('.').next()?.to_owned()))
}

/// Whether x86, um or powerpc has marked a frame as one that it is not sure of.
pub fn is_guess(line: &str) -> bool {
    line.trim_start().starts_with("? ") || line.contains(">] ? ") || line.ends_with("(unreliable)")
}

fn place(line: &str) -> Option<Place> {
    let (before, after) = line.rsplit_once("+0x")?;
    let symbol = before
        .rsplit([' ', ':', '('])
        .next()?
        .trim_start_matches('.');
    let mut words = after.split([' ', ')']);
    let (offset, size) = words.next()?.split_once("/0x")?;
    let module = words.next().and_then(|word| word.strip_prefix('['));
    Some(Place {
        module: module.map(|name| name.trim_end_matches(']').into()),
        symbol: symbol.into(),
        offset: u64::from_str_radix(offset, 16).ok()?,
        size: u64::from_str_radix(size, 16).ok()?,
        is_return: !PROGRAM_COUNTERS.iter().any(|start| line.starts_with(start)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn read(report: &str) -> Vec<String> {
        let lines = Vec::from_iter(report.lines().map(String::from));
        let short = |place: Place| {
            format!(
                "{} {} {} {}",
                place.module.unwrap_or_default(),
                place.symbol,
                place.offset,
                place.is_return
            )
        };
        places(&lines).into_iter().map(short).collect()
    }

    #[test]
    fn every_architecture_gives_the_same_stack() {
        for report in [
            "WARNING: a.c:1 at f+0x1/0x9 [m], CPU#0\nRIP: 0010:f+0x1/0x9 [m]\n ? h+0x3/0x9\n g+0x2/0x9\n---[ end trace ]---\nRIP: 0010:f+0x1/0x9 [m]",
            "RIP: 0033:f+0x1/0x9 [m]\n [<60>] ? h+0x3/0x9\n [<61>] g+0x2/0x9",
            "NIP [c1] f+0x1/0x9 [m]\nLR [c2] h+0x3/0x9\n[c0] [c3] h+0x3/0x9 (unreliable)\n[c0] [c4] g+0x2/0x9",
            "pc : f+0x1/0x9 [m]\nlr : h+0x3/0x9\n f+0x1/0x9 [m] (P)\n g+0x2/0x9",
            "PC is at f+0x1/0x9 [m]\nLR is at h+0x3/0x9\n f [m] from g+0x2/0x9",
            "Krnl PSW : 07 03 (f+0x1/0x9 [m])\n [<03>] f+0x1/0x9 [m]\n([<04>] h+0x3/0x9)\n [<05>] g+0x2/0x9",
            "Krnl PSW : 07 03 (f+0x7/0x9 [m])\n [<03>] f+0x1/0x9 [m] \n [<05>] g+0x2/0x9 \nLast Breaking-Event-Address:\n [<04>] h+0x3/0x9",
        ] {
            assert_eq!(read(report), ["m f 1 false", " g 2 true"], "{report}");
        }
    }

    #[test]
    fn a_warn_that_is_a_call_starts_at_its_caller() {
        let report = " [<60>] __warn+0x1/0x9\n [<61>] warn_slowpath_fmt+0x1/0x9\n [<62>] f+0x1/0x9\nhardirqs last  enabled at (1): [<63>] g+0x2/0x9";
        assert_eq!(read(report), [" f 1 true"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_frame_is_read(symbol in "[a-k_][a-z0-9_.]{0,9}", offset: u64, module in "[a-z_]{1,9}", noise in "\\PC{0,9}") {
            prop_assume!(!noise.contains("+0x"));
            let report = format!("{noise}\n {symbol}+{offset:#x}/0x9 [{module}]");
            prop_assert_eq!(read(&report), [format!("{module} {symbol} {offset} true")]);
        }
    }
}
