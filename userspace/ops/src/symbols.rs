// SPDX-License-Identifier: GPL-2.0-only

//! Names for the numbers that differ from run to run, such as `qp2` for a handle.
//!
//! Things are counted in the order in which a trace meets them. So two traces have the same names
//! where the same things are meant, whichever numbers the kernel has handed out.

use crate::Space;
use std::fmt::Write;

/// Below this, nothing is ever mapped.
const LOWEST_ADDRESS: u64 = 1 << 16;

#[derive(Default)]
pub struct Symbols {
    /// Each number with its place among those of its space, from 1.
    pub known: Vec<(Space, u64, u32)>,
    /// The start and the length of each mapping that there has been.
    pub mappings: Vec<(u64, usize)>,
}

/// Whether a number has a meaning of its own.
pub fn is_literal(space: Space, value: u64) -> bool {
    use Space::*;
    match space {
        Pd | Cq | Qp | Srq | Ah | Mr | Mw | Id | Object | Device | Offset => false,
        File => value == 0 || value as i32 == -1,
        Qpn => value <= 1 || value == 0xff_ffff,
        Address => value < LOWEST_ADDRESS,
        Interface | Process | Key | Psn | CommId | Tid | Port | Guid | Cookie | Family => {
            value == 0
        }
    }
}

impl Symbols {
    /// A number that `is_new` gets a new name, even if something that is gone has had it.
    pub fn write(&mut self, text: &mut String, space: Space, value: u64, is_new: bool) {
        let mut own = self.known.iter().rev().filter(|known| known.0 == space);
        let count = own.clone().next().map_or(0, |known| known.2);
        let place = match own.find(|known| known.1 == value) {
            Some(known) if !is_new => known.2,
            // siw hands out QP number 1 like any other, so only a number that is not known speaks for itself.
            _ if is_literal(space, value) && (!is_new || value == 0) => {
                let _ = write!(text, "{}", value as i32);
                return;
            }
            _ => {
                self.known.push((space, value, count + 1));
                count + 1
            }
        };
        let start = text.len();
        let _ = write!(text, "{space:?}#{place}");
        text[start..].make_ascii_lowercase();
    }

    /// Like a reference, but a number that is not known stays so.
    pub fn write_known(&mut self, text: &mut String, space: Space, value: u64) {
        let is_it = |known: &(Space, u64, u32)| (known.0, known.1) == (space, value);
        if is_literal(space, value) || self.known.iter().any(is_it) {
            self.write(text, space, value, false);
        } else {
            text.push_str("unknown");
        }
    }

    /// An address in a mapping is written as an offset into that.
    pub fn write_address(&mut self, text: &mut String, address: u64) {
        let holds = |&(start, len): &(u64, usize)| (start..=start + len as u64).contains(&address);
        match self.mappings.iter().rposition(holds) {
            Some(index) => {
                let _ = write!(
                    text,
                    "memory#{}+{}",
                    index + 1,
                    address - self.mappings[index].0
                );
            }
            None => self.write(text, Space::Address, address, false),
        }
    }
}
