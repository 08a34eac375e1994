// SPDX-License-Identifier: GPL-2.0-only

//! The values of options.

use crate::model::target::{Accel, Flavour};
use crate::protocol::session::Manager;
use crate::runner::debugger::Stop;
use crate::workflow::exec::manager_name;
use clap::ValueEnum;
use clap::builder::PossibleValue;
use std::time::Duration;

impl ValueEnum for Flavour {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Fast, Self::Debug]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Fast => PossibleValue::new("fast").help("No debug options"),
            Self::Debug => PossibleValue::new("debug").help("KASAN, UBSAN, lockdep and kmemleak"),
        })
    }
}

impl ValueEnum for Accel {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Auto, Self::Kvm, Self::Tcg]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.name().into())
    }
}

impl ValueEnum for Manager {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::BuiltIn, Self::OpenSm, Self::None]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(manager_name(*self).into())
    }
}

pub fn parse_scale(text: &str) -> Result<f64, &'static str> {
    let scale = text
        .parse()
        .ok()
        .filter(|scale| crate::runner::TIMEOUT_SCALES.contains(scale));
    scale.ok_or("expected a number from 0.01 to 1000")
}

/// A bare number counts seconds.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    const MONTH: u64 = 30 * 24 * 3600;
    let duration = text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text))
        .ok();
    duration
        .filter(|duration| (1..=MONTH).contains(&duration.as_secs()))
        .ok_or("expected a time from 1s to 30d, such as 20m")
}

pub fn parse_duration_or_zero(text: &str) -> Result<Duration, &'static str> {
    match text {
        "0" | "0s" => Ok(Duration::ZERO),
        _ => parse_duration(text),
    }
}

/// Returns MiB.
pub fn parse_memory(text: &str) -> Result<u32, &'static str> {
    let upper = text.to_ascii_uppercase();
    let (number, unit) = upper.split_at(
        upper
            .find(|c: char| c.is_ascii_alphabetic())
            .unwrap_or(upper.len()),
    );
    let factor = match unit {
        "M" | "MB" | "MIB" => Some(1.0),
        "G" | "GB" | "GIB" => Some(1024.0),
        _ => None,
    };
    let mib = factor
        .zip(number.trim().parse::<f64>().ok())
        .map(|(factor, number)| factor * number);
    mib.filter(|mib| (256.0..=1024.0 * 1024.0).contains(mib))
        .map(|mib| mib as u32)
        .ok_or("expected a size from 256M to 1024G, such as 3G")
}

pub fn parse_writable(text: &str) -> Result<std::path::PathBuf, String> {
    let path = std::fs::canonicalize(text).map_err(|error| error.to_string())?;
    if !path.is_dir() {
        return Err("that is no folder".into());
    }
    if path.parent().is_none()
        || ["/proc", "/sys"].iter().any(|own| path.starts_with(own))
        || path == std::path::Path::new("/dev")
    {
        return Err("the guest needs its own files there".into());
    }
    Ok(path)
}

pub fn parse_variable(text: &str) -> Result<String, &'static str> {
    match text.split_once('=') {
        Some(("O" | "M" | "MO" | "ARCH" | "LLVM" | "KBUILD_OUTPUT", _)) => {
            Err("rdmatest sets that variable itself")
        }
        Some((name, _))
            if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') =>
        {
            Ok(text.into())
        }
        _ => Err("expected NAME=VALUE"),
    }
}

pub fn parse_folder(text: &str) -> Result<(String, std::path::PathBuf), &'static str> {
    let (suite, folder) = text.split_once('=').ok_or("expected SUITE=DIR")?;
    Ok((suite.into(), folder.into()))
}

pub fn parse_stop(text: &str) -> Result<Stop, &'static str> {
    match text {
        "start" => Ok(Stop::Start),
        "failure" => Ok(Stop::Failure),
        _ => Err("expected start or failure"),
    }
}

/// What KCIDB allows in an origin.
pub fn parse_origin(text: &str) -> Result<String, &'static str> {
    let plain = !text.is_empty()
        && text
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
    plain
        .then(|| text.into())
        .ok_or("expected lower-case letters, digits and underscores")
}
