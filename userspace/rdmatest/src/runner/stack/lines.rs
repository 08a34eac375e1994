// SPDX-License-Identifier: GPL-2.0-only

//! Looking places up in the line tables of one ELF file.

use super::{Place, demangled};
use crate::model::results::Frame;
use addr2line::gimli::{Dwarf, EndianSlice, RunTimeEndian, SectionId};
use anyhow::Result;
use object::{Object, ObjectSection, ObjectSymbol};

/// The frames of each place, inlined ones first. One that cannot be found for sure has none.
pub(super) fn look_up(elf: &[u8], places: &[&Place]) -> Result<Vec<Vec<Frame>>> {
    let file = object::File::parse(elf)?;
    let order = if file.is_little_endian() {
        RunTimeEndian::Little
    } else {
        RunTimeEndian::Big
    };
    let section = |id: SectionId| {
        let bytes = file
            .section_by_name(id.name())
            .map_or(Ok(&[][..]), |section| section.data());
        bytes.map(|bytes| EndianSlice::new(bytes, order))
    };
    let tables = addr2line::Context::from_dwarf(Dwarf::load(section)?)?;
    let is_wanted = |name: &str| places.iter().any(|place| place.symbol == name);
    let symbols = Vec::from_iter(
        file.symbols()
            .filter(|symbol| symbol.name().is_ok_and(is_wanted)),
    );

    let frames_of = |place: &&Place| {
        // Static functions can share a name. The kernel's size includes the padding after one.
        let mut fitting = symbols.iter().filter(|symbol| {
            symbol.name() == Ok(&place.symbol)
                && (place.offset..=place.size).contains(&symbol.size())
        });
        let (Some(symbol), None) = (fitting.next(), fitting.next()) else {
            return Ok(Vec::new());
        };
        let address = (symbol.address() + place.offset).saturating_sub(place.is_return.into());
        let mut found = tables.find_frames(address).skip_all_loads()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next()? {
            let name = frame
                .function
                .as_ref()
                .map(|function| function.raw_name())
                .transpose()?;
            frames.push(Frame {
                function: demangled(name.as_deref().unwrap_or(&place.symbol)),
                file: frame
                    .location
                    .as_ref()
                    .and_then(|place| place.file)
                    .map(from_the_top),
                line: frame.location.and_then(|place| place.line),
                inlined: true,
            });
        }
        frames
            .last_mut()
            .into_iter()
            .for_each(|frame| frame.inlined = false);
        Ok(frames)
    };
    places.iter().map(frames_of).collect()
}

/// A path as it is in the kernel's tree, in ours or in Rust's, wherever that was built.
fn from_the_top(path: &str) -> String {
    let in_mirror = path.rsplit_once("/mirrors/").map_or(path, |(_, rest)| rest);
    let below = |top: &str| in_mirror.split_once(top).map(|(_, rest)| rest);
    ["/source/", "/rdmatest-sources/", "/src/rust/"]
        .into_iter()
        .find_map(below)
        .unwrap_or(in_mirror)
        .into()
}
