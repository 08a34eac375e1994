// SPDX-License-Identifier: GPL-2.0-only

//! Making a failing list of programs short.

use super::draw::jittered;
use crate::protocol::program::{Program, Twist};

/// Each try is a boot.
const MAX_TRIES: usize = 24;
/// Of a race, in one boot.
pub(super) const COPIES: usize = 24;

/// The shortest list found that `shows` the failure of `programs`, whose likely cause is the last of so many `involved`.
/// If a list shows it, `shows` returns how many of its programs were involved.
pub(super) fn shrink(
    programs: &[Program],
    involved: usize,
    mut shows: impl FnMut(&[Program]) -> Option<usize>,
) -> Option<Vec<Program>> {
    let mut tries = 0..MAX_TRIES;
    // Only a list that has shown it is kept. A leak may not show until later programs have run.
    let mut attempt = |list: Vec<Program>| {
        let involved = tries.next().and_then(|_| shows(&list))?;
        let start = list
            .get(..involved)
            .filter(|start| start.len() < list.len());
        let shorter = start.filter(|start| tries.next().and_then(|_| shows(start)).is_some());
        Some(shorter.map(Vec::from).unwrap_or(list))
    };
    let last = programs.get(involved.checked_sub(1)?)?;
    let is_race = (last.twists.iter()).any(|(_, twist)| matches!(twist, Twist::After(1.., _)));
    // What a shared device has suffered may show only when it goes.
    let same_test = programs[..involved]
        .chunk_by(|one, next| one.test == next.test)
        .next_back()?;
    // A few copies also overwrite the stale pointers that hide a leak.
    let copies = jittered(last, if is_race { COPIES } else { 4 });
    let mut lists = vec![
        vec![last.clone()],
        same_test.into(),
        copies,
        programs.into(),
    ];
    lists.dedup();
    let mut best = lists.into_iter().find_map(&mut attempt)?;

    let mut len = best.len() - 1;
    while len > 0 {
        let without =
            |start: usize| [&best[..start], &best[(start + len).min(best.len())..]].concat();
        match (0..best.len())
            .step_by(len)
            .map(without)
            .find_map(&mut attempt)
        {
            Some(shorter) => {
                len = len.min(shorter.len() - 1);
                best = shorter;
            }
            None => len /= 2,
        }
    }
    for index in (0..best.len()).rev() {
        for twist in (0..best.get(index).map_or(0, |program| program.twists.len())).rev() {
            let mut plainer = best.clone();
            plainer[index].twists.remove(twist);
            best = attempt(plainer)
                .filter(|list| list.len() > index)
                .unwrap_or(best);
        }
    }
    Some(best)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::program::{decode, encode};

    #[test]
    fn what_comes_after_the_cause_stays_if_the_failure_needs_it() {
        let programs = decode("test a native 1\ntest b native 1\ntest c native 1\n").unwrap();
        let shows = |list: &[Program]| (list.len() > 1 && list[0].test == "a").then_some(1);
        assert_eq!(shrink(&programs, 1, shows).map(|list| list.len()), Some(2));
    }

    #[test]
    fn only_what_the_failure_needs_is_left() {
        let noise = "test n native 1\nat 1 skip\n";
        let text = format!(
            "{noise}test a native 1\nat 2 fail 1\nat 3 skip\n{noise}test b native 1\nat 4 skip\n"
        );
        let shows = |programs: &[Program]| {
            let text = encode(programs);
            (text.find("at 2 fail")? < text.find("test b")?).then_some(programs.len())
        };
        assert_eq!(
            encode(&shrink(&decode(&text).unwrap(), 4, shows).unwrap()),
            "test a native 1\n  at 2 fail 1\ntest b native 1\n"
        );
        assert_eq!(shrink(&decode(noise).unwrap(), 1, shows), None);
    }
}
