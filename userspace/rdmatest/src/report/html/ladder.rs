// SPDX-License-Identifier: GPL-2.0-only

//! A ladder diagram of the packets that a failed test has printed.

use super::text;

const LANE_WIDTH: usize = 460;
const STEP: usize = 34;
/// The keys of a packet's line that say nothing about its kind.
const LEFT_OUT: [&str; 9] = [
    "n",
    "ms",
    "from",
    "to",
    "slid",
    "dlid",
    "pkey",
    "data",
    "source_qp",
];

/// Its sender, its receiver, and the rest.
fn packet(line: &str) -> Option<([String; 2], String)> {
    let pairs = Vec::from_iter(
        line.strip_prefix("packet ")?
            .split(' ')
            .filter_map(|word| word.split_once('=')),
    );
    let value = |key: &str| {
        pairs
            .iter()
            .find(|(own, _)| *own == key)
            .map(|(_, value)| *value)
    };
    let end = |lid, name| {
        value(lid)
            .map(|lid| format!("LID {lid}"))
            .or(value(name).map(String::from))
    };
    let shown = pairs
        .iter()
        .filter(|(key, value)| !LEFT_OUT.contains(key) && *value != "delivered");
    let label = shown.map(|(key, value)| {
        if *key == "kind" {
            value.to_string()
        } else {
            format!("{key}={value}")
        }
    });
    Some((
        [end("slid", "from")?, end("dlid", "to")?],
        Vec::from_iter(label).join(" "),
    ))
}

/// Empty if `output` has no packet.
pub(super) fn draw(output: &[String]) -> String {
    let packets = Vec::from_iter(output.iter().filter_map(|line| packet(line)));
    let lanes = Vec::from_iter(std::collections::BTreeSet::from_iter(
        packets.iter().flat_map(|(ends, _)| ends),
    ));
    if lanes.is_empty() {
        return String::new();
    }
    let x = |end: &String| 50 + LANE_WIDTH * lanes.partition_point(|lane| *lane < end);
    let height = STEP * (packets.len() + 2);
    let mut svg = format!(
        r#"<h4>The last packets</h4><svg width="{}" height="{height}">"#,
        LANE_WIDTH * lanes.len() + 200
    );
    for lane in &lanes {
        svg += &format!(
            r#"<text x="{0}" y="14" text-anchor="middle">{1}</text><path class="lane" d="M{0} 20V{height}"/>"#,
            x(lane),
            text(lane)
        );
    }
    for (row, ([from, to], label)) in (2..).zip(&packets) {
        let (from, to, y) = (x(from), x(to), STEP * row);
        let head = if to > from { -8 } else { 8 };
        let class = if label.contains("fate=") { "lost" } else { "" };
        let start = if from == to {
            format!("M{from} {}h30v8", y - 8)
        } else {
            format!("M{from} {y}")
        };
        svg += &format!(
            r#"<g class="{class}"><path d="{start}H{to}m{head} -4L{to} {y}l{head} 4"/><text x="{}" y="{}">{}</text></g>"#,
            from.min(to) + if from == to { 36 } else { 12 },
            y - 6,
            text(label)
        );
    }
    svg + "</svg>"
}
