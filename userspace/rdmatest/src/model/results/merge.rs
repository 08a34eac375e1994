// SPDX-License-Identifier: GPL-2.0-only

//! One verdict from the parts of a matrix.

use super::Results;
use anyhow::{Result, bail, ensure};

/// The parts must be of one tree, and no two may hold the same case.
pub fn merge(mut parts: Vec<(String, Results)>) -> Result<Results> {
    if !parts.iter().all(|(_, part)| part.strict) {
        for (_, part) in parts.iter_mut().filter(|(_, part)| part.strict) {
            part.strict = false;
            part.results
                .iter_mut()
                .for_each(|result| result.strict = true);
        }
    }
    let mut parts = parts.into_iter();
    let Some((_, mut all)) = parts.next() else {
        bail!("there is nothing to merge")
    };
    for (name, part) in parts {
        if let (Some(ours), Some(theirs)) = (&all.tree, &part.tree) {
            ensure!(
                ours.content == theirs.content,
                "{name} is of another tree than the files before it: content {:.12}, not {:.12}",
                theirs.content,
                ours.content
            );
        }
        match (&mut all.comparison, part.comparison) {
            (None, None) => {}
            (Some(ours), Some(theirs)) if ours.is_of_the_same_commits(&theirs) => {
                ours.extend(theirs)
            }
            _ => bail!("{name} has another --base than the files before it"),
        }
        all.tree = all.tree.or(part.tree);
        all.compilers = all.compilers.or(part.compilers);
        all.started = all.started.min(part.started);
        // Counts of lines cannot be added up, as the lcov data of the parts can.
        all.coverage = None;
        all.planned += part.planned;
        all.shards.extend(part.shards);
        all.kernels.extend(part.kernels);
        all.results.extend(part.results);
        all.batches.extend(part.batches);
    }
    all.sort();
    all.kernels
        .dedup_by_key(|kernel| (kernel.flavour, kernel.target.clone()));
    if let Some(pair) = all
        .results
        .windows(2)
        .find(|pair| pair[0].place() == pair[1].place())
    {
        bail!("{} has two results; name each part once", pair[0].id());
    }
    super::shard::expect_whole(&all.shards)?;
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::{Exit, sample};

    const ROWS: [&str; 3] = [
        "x86_64 native umad.a pass",
        "ppc64 compat umad.a fail s",
        "ppc32 native umad.a skip",
    ];

    fn merged(parts: impl IntoIterator<Item = Results>) -> Result<Results> {
        merge(
            parts
                .into_iter()
                .map(|part| ("part".into(), part))
                .collect(),
        )
    }

    #[test]
    fn parts_in_any_order_equal_the_whole() {
        for order in [[0, 1, 2], [2, 0, 1]] {
            let all = merged(order.map(|row| sample(&[ROWS[row]]))).unwrap();
            assert_eq!(
                format!("{:?}", all.results),
                format!("{:?}", sample(&ROWS).results)
            );
            assert_eq!((all.planned, all.exit()), (3, Exit::Failed));
        }
    }

    #[test]
    fn strictness_stays_with_its_part() {
        let strict = |row| Results {
            strict: true,
            ..sample(&[row])
        };
        assert_eq!(
            merged([strict(ROWS[0]), sample(&[ROWS[2]])])
                .unwrap()
                .exit(),
            Exit::Green
        );
        assert_eq!(
            merged([sample(&[ROWS[0]]), strict(ROWS[2])])
                .unwrap()
                .exit(),
            Exit::Failed
        );
    }

    #[test]
    fn a_doubled_part_and_another_tree_are_refused() {
        assert!(
            merged([sample(&ROWS), sample(&ROWS[..1])])
                .unwrap_err()
                .to_string()
                .contains("two results")
        );
        let of = |content, row| Results {
            tree: serde_json::from_value(
                serde_json::json!({"path": "", "version": "", "content": content}),
            )
            .unwrap(),
            ..sample(&[row])
        };
        assert!(
            merged([of("a", ROWS[0]), of("b", ROWS[1])])
                .unwrap_err()
                .to_string()
                .contains("another tree")
        );
    }
}
