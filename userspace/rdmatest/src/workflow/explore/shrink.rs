// SPDX-License-Identifier: GPL-2.0-only

//! Making a failing list of programs short.

use crate::protocol::program::{Program, Twist};

/// The programs that all the tries may run together. A boot counts as [`BOOT`] more.
const BUDGET: usize = 320;
const BOOT: usize = 10;

/// `program` often enough for a race to come back with another timing, or to overwrite the stale pointers that hide a leak.
pub(super) fn insistent(program: &Program) -> Program {
    Program {
        tries: if is_race(program) { 40 } else { 4 },
        ..program.clone()
    }
}

fn is_race(program: &Program) -> bool {
    (program.twists.iter()).any(|(_, twist)| matches!(twist, Twist::After(1.., _)))
}

/// The shortest list found that `shows` the failure of `programs`, whose likely cause is the last of so many `involved`.
/// If a list shows it, `shows` returns how many of its programs were involved.
pub(super) fn shrink(
    programs: &[Program],
    involved: usize,
    mut shows: impl FnMut(&[Program]) -> Option<usize>,
) -> Option<Vec<Program>> {
    let mut spent = 0;
    let mut run = |list: &[Program]| {
        (spent < BUDGET).then_some(())?;
        let involved = shows(list);
        spent += BOOT + involved.unwrap_or(list.iter().flat_map(Program::runs).count());
        Some(involved?.min(list.len()))
    };
    // Only a list that has shown it is kept. A leak may not show until later programs have run.
    let mut attempt = |list: Vec<Program>| {
        let start = list
            .get(..run(&list)?)
            .filter(|start| start.len() < list.len());
        let shorter = start.filter(|start| run(start).is_some());
        Some(shorter.map(Vec::from).unwrap_or(list))
    };
    let last = programs.get(involved.checked_sub(1)?)?;
    // What a shared device has suffered may show only when it goes.
    let same_test = programs[..involved]
        .chunk_by(|one, next| one.test == next.test)
        .next_back()?;
    let mut lists = vec![vec![last.clone()], vec![insistent(last)]];
    if is_race(last) {
        lists.reverse();
    }
    lists.extend([same_test.into(), programs.into()]);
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
    fn a_race_keeps_its_tries_for_kernels_with_another_timing() {
        let programs = decode("test a native 1\nat 1 skip\nat 2 after 5 exit").unwrap();
        let shows = |list: &[Program]| encode(list).contains("exit").then_some(7);
        assert_eq!(
            encode(&shrink(&programs, 1, shows).unwrap()),
            "test a native 1\n  at 2 after 5 exit\n  tries 40\n"
        );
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
