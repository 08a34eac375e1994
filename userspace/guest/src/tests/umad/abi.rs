// SPDX-License-Identifier: GPL-2.0-only

//! The frozen ABI against the tree's header, as bindgen reads it for this process's target.

use crate::tests::headers;
use crate::tests::prelude::*;
use rdmatest_protocol::Job;

tests! {
    "umad.abi" {}
    layouts { guards: "IB/umad: Fix bit ordering and 32-on-64 problems on big endian systems" }
    numbers {}
    sysfs { devices: ["rxe", "sim"] }
    attributes { devices: ["rxe", "sim"] }
}

/// The header's structs have the sizes and offsets that old binaries were built with.
fn layouts(job: &Job) -> Result<()> {
    let mut frozen = vec![("ib_user_mad.data.offset".to_owned(), ib_user_mad_hdr::LEN)];
    for own in headers::structs(rdmatest_ops::uapi::ib_user_mad::STRUCTS) {
        frozen.push((format!("{}.size", own.name), own.size));
        frozen.extend(headers::places(own.name, own.fields));
    }
    let [hdr] = headers::structs(&[ib_user_mad_hdr::SHAPE])[..] else {
        unreachable!()
    };
    let old_fields = Vec::from_iter(
        hdr.fields
            .iter()
            .copied()
            .take_while(|field| field.name != "pkey_index"),
    );
    frozen.push(("ib_user_mad_hdr_old.size".into(), OLD_HDR_LEN));
    frozen.extend(headers::places("ib_user_mad_hdr_old", &old_fields));
    compare(job, "ib_user_mad", frozen, |value| value.to_string())
}

/// The header's ioctl numbers, flags and version are those that old binaries were built with.
fn numbers(job: &Job) -> Result<()> {
    let constants = rdmatest_ops::uapi::ib_user_mad::ENUMS
        .iter()
        .flat_map(|own| own.0);
    let frozen = constants.map(|&(name, value)| (name.to_owned(), value as usize));
    compare(job, "IB_USER_MAD", frozen.collect(), |value| {
        format!("{value:#x}")
    })
}

/// sysfs gives the ABI version that libibumad insists on, and the device has its fixed major.
fn sysfs(port: &Port) -> Result<()> {
    let version = files::read("/sys/class/infiniband_mad/abi_version")?;
    observe("abi_version", &version);
    expect_eq("abi_version", version, IB_USER_MAD_ABI_VERSION.to_string())?;
    let number = files::read(format!("/sys/class/infiniband_mad/{}/dev", port.umad))?;
    expect_eq(
        "device number",
        number,
        format!("231:{}", port.umad.trim_start_matches("umad")),
    )
}

/// Each umad and issm device names its HCA and port in sysfs, for anyone to read.
fn attributes(port: &Port) -> Result<()> {
    for (kind, name) in [("umad", port.umad.clone())]
        .into_iter()
        .chain(port.issm()?.map(|name| ("issm", name)))
    {
        let dir = format!("/sys/class/infiniband_mad/{name}");
        let modes = surface::sysfs_modes(&dir)?;
        surface::observe_modes(kind, &modes);
        for (attribute, expected) in [
            ("ibdev", port.device.clone()),
            ("port", port.number.to_string()),
        ] {
            expect_eq(
                &format!("mode of {attribute}"),
                modes.get(attribute),
                Some(&0o444),
            )?;
            expect_eq(
                attribute,
                files::read(format!("{dir}/{attribute}"))?,
                expected,
            )?;
        }
    }
    Ok(())
}

/// Also records what else the header has under `prefix`.
fn compare(
    job: &Job,
    prefix: &str,
    frozen: Vec<(String, usize)>,
    show: fn(usize) -> String,
) -> Result<()> {
    let table = headers::read(job)?;
    for (key, value) in table.iter().filter(|(key, _)| key.starts_with(prefix)) {
        observe(key, show(*value as usize));
    }
    let mut first_difference = None;
    for (key, frozen) in frozen {
        let value = table.get(&key).map(|&value| value as usize);
        let in_tree = value.map_or("missing".into(), show);
        observe(&key, &in_tree);
        if value != Some(frozen) {
            first_difference.get_or_insert(Failure::new(
                format!("{key} is {in_tree}"),
                format!(
                    "{key}: old binaries have {}, the tree's header has {in_tree}",
                    show(frozen)
                ),
            ));
        }
    }
    verdict(first_difference)
}
