// SPDX-License-Identifier: GPL-2.0-only

//! Sets two kernels side by side, or two kinds of process on one kernel.
//!
//! A [`Subject`] gives results. [`Statuses`] and [`answers`] say what differs between two sets of them,
//! and [`Confirmer`] runs tests again to tell a real difference from luck.

pub mod answers;
mod confirm;
pub mod intended;
mod statuses;
mod subject;

pub use confirm::Confirmer;
pub use statuses::Statuses;
pub use subject::Subject;

use crate::model::comparison::Differences;
use crate::model::results::Results;

/// What differs between two kernels, before it is confirmed.
pub fn compare(before: &Results, after: &Results) -> Differences {
    Differences {
        changes: Statuses::of(after).after(&[&Statuses::of(before)], "").1,
        answers: answers::between(before, after),
    }
}
