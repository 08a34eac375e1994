// SPDX-License-Identifier: GPL-2.0-only

//! [`Data`] as words: for each part a head such as `in:ib_uverbs_alloc_pd`, and then its fields.

use super::{NumberOf, SymbolOf, values};
use crate::data::Part;
use crate::{Data, Field, Fields, Kind, Order, Shape, Spot, UNWRITTEN, Value, uapi};
use std::collections::BTreeMap;
use std::fmt::Write;

/// No part, mapping or buffer of a program is longer.
pub(super) const MAX_LEN: u64 = 1 << 24;
/// More bytes than this are data, and no field.
const MAX_FIELD_BITS: usize = 64 * 8;
/// So many zeros end a run of raw bytes.
const GAP: usize = 8;

/// Tells fields apart that have one path, as the attributes of a list do.
#[derive(Default)]
pub(super) struct Paths(BTreeMap<String, usize>);

impl Paths {
    pub fn unique(&mut self, path: &str) -> String {
        let path = if path.is_empty() { "value" } else { path };
        let count = self.0.entry(path.into()).or_default();
        *count += 1;
        match *count {
            1 => path.into(),
            count => format!("{path}~{count}"),
        }
    }
}

/// The fields that lie in the `bytes` of a part, with spots that count from its start.
fn layout(part: Field, bytes: &[u8]) -> Vec<(String, Kind, Spot)> {
    let (mut found, mut paths) = (Vec::new(), Paths::default());
    let whole = bytes.as_ptr_range();
    let mut visit = |path: &str, kind, _: Value<'_>, spot: Option<Spot>| {
        let is_own = |spot: &Spot| {
            (whole.start.addr()..whole.end.addr()).contains(&spot.address)
                && spot.width <= MAX_FIELD_BITS
        };
        if let Some(spot) = spot.filter(is_own) {
            let offset = spot.offset + 8 * (spot.address - whole.start.addr());
            found.push((
                paths.unique(path),
                kind,
                Spot {
                    address: 0,
                    offset,
                    ..spot
                },
            ));
        }
    };
    // A trace leaves out the headers of an ioctl, which a program needs.
    let kind = match (part.kind, part.shape) {
        (Kind::Ignored, Shape::Struct(_)) => Kind::Plain,
        (kind, _) => kind,
    };
    Fields::new(&mut visit).add("", part.shape, kind, bytes);
    found
}

/// `bytes` without their `fields`, but for those that decide which fields there are.
fn template(part: Field, bytes: &[u8], fields: &[(String, Kind, Spot)]) -> Vec<u8> {
    let has_same_fields = |bytes: &[u8]| {
        let own = layout(part, bytes);
        let place = |field: &(String, Kind, Spot)| (field.0.clone(), field.2);
        own.iter().map(place).eq(fields.iter().map(place))
    };
    let without = |mut bytes: Vec<u8>, fields: &[(String, Kind, Spot)]| {
        for (_, _, spot) in fields {
            spot.write(&mut bytes, Value::Number(0, 8));
        }
        bytes
    };
    let mut template = bytes.to_vec();
    for some in [fields].into_iter().chain(fields.chunks(1)) {
        let emptier = without(template.clone(), some);
        if emptier != template && has_same_fields(&emptier) {
            template = emptier;
        }
    }
    template
}

fn write_head(line: &mut String, part: &Part, len: usize) {
    let Field {
        name, shape, kind, ..
    } = part.field;
    let direction = match (part.is_input, part.is_output) {
        (true, true) => "inout",
        (true, false) => "in",
        (false, _) => "out",
    };
    let _ = match shape {
        Shape::Struct(own) if own.size == len => write!(line, " {direction}:{}", own.name),
        Shape::Struct(own) => write!(line, " {direction}:{}/{len}", own.name),
        Shape::Native => write!(line, " {direction}:int/{len}"),
        Shape::BigEndian => write!(line, " {direction}:be/{len}"),
        Shape::Bytes | Shape::Array(..) => write!(line, " {direction}:bytes/{len}"),
    };
    *line += format!(",{},{name}", values::kind_name(kind)).trim_end_matches(',');
}

fn write_part(line: &mut String, part: &Part, bytes: &[u8], symbol_of: SymbolOf<'_>) {
    let head = line.len();
    write_head(line, part, bytes.len());
    if !part.is_input {
        return;
    }
    // Fields are written as their reader will see them.
    let part = read_head(&line[head + 1..]).expect("our own head").parts[0].field;
    let fields = layout(part, bytes);
    let raw = template(part, bytes, &fields);
    let mut start = 0;
    while let Some(zeros) = raw[start..].iter().position(|&byte| byte != 0) {
        start += zeros;
        let len = raw[start..].windows(GAP).position(|run| run == [0; GAP]);
        let end = len.map_or(raw.len(), |len| start + len);
        let _ = write!(line, " @{start}={}", values::hex(&raw[start..end]));
        start = end;
    }
    for (path, kind, spot) in fields {
        let value = values::write(kind, spot.read(bytes), symbol_of);

        let _ = write!(line, " {path}={value}");
    }
}

pub(super) fn write(line: &mut String, data: &Data, symbol_of: SymbolOf<'_>) {
    let mut end = 0;
    let padding = |line: &mut String, bytes: &[u8]| {
        if !bytes.is_empty() {
            write_part(
                line,
                &Data::from_bytes("", Kind::Ignored, bytes).parts[0],
                bytes,
                symbol_of,
            );
        }
    };
    for part in data
        .parts
        .iter()
        .filter(|part| !data.bytes_of(part).is_empty())
    {
        padding(line, &data.bytes[end..part.offset]);
        write_part(line, part, data.bytes_of(part), symbol_of);
        end = part.offset + data.bytes_of(part).len();
    }
    padding(line, &data.bytes[end..]);
}

pub(super) fn is_head(word: &str) -> bool {
    ["in:", "out:", "inout:"]
        .iter()
        .any(|start| word.starts_with(start))
}

/// A part whose fields are not set yet.
fn read_head(word: &str) -> Result<Data, String> {
    let (direction, rest) = word
        .split_once(':')
        .filter(|_| is_head(word))
        .ok_or_else(|| format!("expected `in:`, `out:` or `inout:`, got {word:?}"))?;
    let mut options = rest.split(',');
    let [shape, kind, name] = [(); 3].map(|()| options.next().unwrap_or_default());
    let (shape, len) = shape
        .split_once('/')
        .map_or((shape, None), |(shape, len)| (shape, Some(len)));
    let is_named = |own: &&Shape| matches!(own, Shape::Struct(own) if own.name == shape);
    let shape = match shape {
        "int" => Shape::Native,
        "be" => Shape::BigEndian,
        "bytes" => Shape::Bytes,
        _ => *uapi::STRUCTS
            .into_iter()
            .flatten()
            .find(is_named)
            .ok_or_else(|| format!("unknown struct {shape:?}"))?,
    };
    let len = match (len, shape) {
        (None, Shape::Struct(own)) => Some(own.size),
        (len, _) => len
            .and_then(|len| len.parse().ok())
            .filter(|&len| len as u64 <= MAX_LEN),
    };
    let len =
        len.ok_or_else(|| format!("{word} needs a length of up to {MAX_LEN} after a slash"))?;
    let is_room = direction == "out" && !matches!(shape, Shape::Native);
    let bytes = vec![if is_room { UNWRITTEN } else { 0 }; len];
    let data = Data::new(
        values::intern(name),
        shape,
        values::kind_named(kind)?,
        bytes,
    );
    Ok(match direction {
        "out" => data.output(),
        "inout" => data.input_and_output(),
        _ => data,
    })
}

fn read_part(words: &[&str], number_of: NumberOf<'_>) -> Result<Data, String> {
    let mut data = read_head(words[0])?;
    let mut fields = None;
    for word in &words[1..] {
        let (name, value) = word
            .split_once('=')
            .ok_or_else(|| format!("expected NAME=VALUE, got {word:?}"))?;
        let number = |kind, word| values::number(kind, word, number_of);
        let bytes = values::bytes(value).transpose()?;
        if name == "^len" {
            data = data.resized(number(Kind::Plain, value)?.min(MAX_LEN) as usize);
            fields = None;
        } else if let (Some(offset), Some(bytes)) = (name.strip_prefix(['@', '^']), &bytes) {
            let rest = data
                .bytes
                .iter_mut()
                .skip(number(Kind::Plain, offset)? as usize);
            for (byte, new) in rest.zip(bytes) {
                *byte = if name.starts_with('@') {
                    *new
                } else {
                    *byte ^ new
                };
            }
        } else {
            let part = data.parts.first().map(|part| part.field);
            let fields = fields.get_or_insert_with(|| {
                part.map(|part| layout(part, &data.bytes))
                    .unwrap_or_default()
            });
            let field = fields.iter().find(|field| field.0 == name);
            let (_, kind, spot) =
                field.ok_or_else(|| format!("{} has no field {name:?}", words[0]))?;
            match &bytes {
                Some(bytes) if spot.order == Order::Bytes => {
                    spot.write(&mut data.bytes, Value::Bytes(bytes))
                }
                _ => spot.write(&mut data.bytes, Value::Number(number(*kind, value)?, 8)),
            }
        }
    }
    Ok(data)
}

pub(super) fn read(words: &[&str], number_of: NumberOf<'_>) -> Result<Data, String> {
    let mut parts = words.chunk_by(|_, next| !is_head(next));
    parts.try_fold(Data::default(), |data, part| {
        Ok(data.chain(read_part(part, number_of)?))
    })
}
