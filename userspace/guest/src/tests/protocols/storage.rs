// SPDX-License-Identifier: GPL-2.0-only

//! The life of a connection, for each protocol by which a client uses a disk.

use crate::executor::{faults, trace};
use crate::fixtures::Holdings;
use crate::fixtures::protocols::storage::{DISK_LEN, Disk, Disks, NAME, SECTOR, Storage};
use crate::fixtures::protocols::{RECOVERY, unload_when_free};
use crate::harness::{leaks, sweep};
use crate::tests::prelude::*;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

tests! {
    "iser|nfs|nvme|rtrs|srp.storage" { devices: ["rxe", "siw", "sim"], sides: ["native"], seconds: 60, idle: 120 }

    transfer {}
    sizes {}
    parallel {}
    attributes {}
    refusals { idle: 200 }
    link_loss { idle: 600 }
    server_goes { idle: 600 }
    removal { idle: 600 }
    unload {}
    failures { devices: ["rxe"], idle: 20000, seconds: 120, scans_leaks: true, log_sets: ["rxe_no_memory", "rxe_refused_modify_qp"], config: ["FAILSLAB", "FAULT_INJECTION_DEBUG_FS"] }
    worker_failures { devices: ["rxe"], idle: 1500, seconds: 120, scans_leaks: true, log_sets: ["rxe_no_memory", "rxe_failed_send", "rxe_refused_modify_qp"], config: ["FAULT_INJECTION_STACKTRACE_FILTER"] }
}

const PAGE: usize = 4096;

/// A client connects, moves data each way, and leaves nothing behind. Then it can do that again.
fn transfer(storage: &Storage) -> Result<()> {
    for _ in 0..2 {
        let disks = storage.open(&storage.connect()?)?;
        disks.exchange(0, 0..SECTOR)?;
        disks.exchange(PAGE as u64, SECTOR..SECTOR + 16 * PAGE)?;
        disks.remote.file.sync().context("flush")?;
        drop(disks);
        storage.disconnect()?;
    }
    Ok(())
}

/// Data is right at each size at which a protocol changes its way, whichever way it is set to use.
///
/// The limits of inline and immediate data are 1, 4, 8 or 16 KiB, and those of one request 32 KiB to 1 MiB.
fn sizes(storage: &Storage) -> Result<()> {
    // SRP's other methods need a key for all of the client's memory, which ibdevsim refuses.
    let count = if storage.device.driver == Driver::Sim {
        1
    } else {
        usize::MAX
    };
    for (number, method) in storage.protocol.methods().iter().enumerate().take(count) {
        if number > 0 {
            storage.restart_with(method)?;
        }
        let disks = storage.open(&storage.connect()?)?;
        for kib in [1, 4, 8, 16, 32, 128, 1024] {
            let len = kib << 10;
            // A buffer that starts within a page has more segments than its length needs.
            for range in [0..len, SECTOR..len + 2 * SECTOR]
                .into_iter()
                .skip(usize::from(kib == 1024))
            {
                let offset = u64::from(fastrand::u32(..4096)) * SECTOR as u64;
                disks
                    .exchange(offset, range.clone())
                    .with_context(|| format!("with method {number}, through {range:?}"))?;
            }
        }
        disks.exchange(DISK_LEN - SECTOR as u64, 0..SECTOR)?;
    }
    Ok(())
}

/// More writers and readers than the queue has places all get their own data.
fn parallel(storage: &Storage) -> Result<()> {
    let path = storage.connect()?;
    let all = trace::without(|| {
        (0..20)
            .map(|_| storage.open(&path))
            .collect::<Result<Vec<_>>>()
    })?;
    thread::scope(|scope| {
        let work = |index: usize, disks: &Disks| {
            (1..=3).try_for_each(|pages| {
                disks.exchange((index * 16 * PAGE) as u64, 0..pages * pages * PAGE)
            })
        };
        let threads = Vec::from_iter(
            all.iter()
                .enumerate()
                .map(|(index, disks)| scope.spawn(move || work(index, disks))),
        );
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("a writer"))
    })
}

/// Each attribute of a connection can be read, or refuses, and none that is read has a NUL in its text.
fn attributes(storage: &Storage) -> Result<()> {
    storage.open(&storage.connect()?)?.exchange(0, 0..PAGE)?;
    for folder in storage.protocol.folders() {
        let paths = sys::list(&folder).map_or(vec![folder.clone()], |names| {
            names
                .iter()
                .map(|name| format!("{folder}/{name}"))
                .collect()
        });
        let texts = Vec::from_iter(
            paths
                .iter()
                .filter_map(|path| Some((path, files::try_read(path).ok()?))),
        );
        expect_that("an attribute that can be read", !texts.is_empty(), &folder)?;
        for (path, text) in texts {
            expect_that("plain text", !text.contains('\0'), path)?;
        }
    }
    Ok(())
}

/// A request for an unknown disk fails, and so does one while the server is away. Neither harms the next.
fn refusals(storage: &Storage) -> Result<()> {
    let expect_refusal = |what: &str, name: &str| {
        expect_that(
            &format!("a refusal {what}"),
            storage.ask_for(name).is_err(),
            "success",
        )?;
        storage.disconnect()
    };
    expect_refusal("of an unknown disk", "absent")?;
    storage.protocol.stop_serving()?;
    expect_refusal("without a server", NAME)?;
    storage.serve()?;
    storage.open(&storage.connect()?)?.exchange(0, 0..PAGE)
}

/// Runs `event` while another thread keeps writing. A write may then fail, but what is read must be right.
fn under_load(storage: &Storage, path: &str, event: impl FnOnce() -> Result<()>) -> Result<()> {
    const OFFSET: u64 = DISK_LEN / 2;
    let disk = Disk::open(path, libc::O_DIRECT)?;
    let (is_over, rounds) = (AtomicBool::new(false), AtomicU32::new(0));
    let load = || {
        while !is_over.load(Relaxed) {
            rounds.fetch_add(1, Relaxed);
            let Ok(written) = disk.write(OFFSET, 0..16 * PAGE) else {
                break;
            };
            let Ok(read) = disk.read(OFFSET, 0..16 * PAGE) else {
                break;
            };
            expect_bytes("the data under load", &read, &written)?;
            // Time is free only while everything sleeps.
            thread::sleep(Duration::from_millis(
                u64::from(rounds.load(Relaxed) / 8).pow(2),
            ));
        }
        anyhow::Ok(())
    };
    trace::without(|| {
        thread::scope(|scope| {
            let writer = scope.spawn(load);
            let happened = wait::until("the load", || {
                Ok((rounds.load(Relaxed) > 1 || writer.is_finished()).then_some(()))
            })
            .and_then(|()| event());
            is_over.store(true, Relaxed);
            if happened.is_err() {
                // That ends a write which waits for a recovery.
                let _ = storage.protocol.disconnect();
            }
            happened.and(writer.join().expect("the writer"))
        })
    })
}

/// The client comes back after the link has been down for a moment, or for longer than it waits for an answer.
fn link_loss(storage: &Storage) -> Result<()> {
    let path = storage.connect()?;
    for seconds in [1, 40] {
        under_load(storage, &path, || {
            storage.set_link(false)?;
            thread::sleep(Duration::from_secs(seconds));
            storage.set_link(true)?;
            storage.await_recovery(&path)
        })?;
        storage.open(&path)?.exchange(0, 0..16 * PAGE)?;
    }
    // A server may keep a connection whose end it has not heard of, and TCP keeps its orphans for a while.
    thread::sleep(RECOVERY);
    storage.protocol.disconnect()?;
    storage.protocol.stop_serving()
}

/// The server can stop under load, and the client finds it again once it is back.
fn server_goes(storage: &Storage) -> Result<()> {
    let path = storage.connect()?;
    under_load(storage, &path, || {
        storage.protocol.stop_serving()?;
        thread::sleep(Duration::from_secs(3));
        storage.serve()?;
        storage.await_recovery(&path)
    })?;
    storage.open(&path)?.exchange(0, 0..16 * PAGE)
}

/// The device can go under load, and the client's writes then end.
fn removal(storage: &Storage) -> Result<()> {
    let path = storage.connect()?;
    under_load(storage, &path, || {
        storage.device.remove()?;
        // A client may wait for the device to return, with the write in its queue.
        match path.starts_with("/dev/") {
            true => storage.protocol.disconnect(),
            false => Ok(()),
        }
    })?;
    expect_that("no device", !storage.device.exists(), "it is listed")
}

/// The client's module stays while its disk is open. Afterwards it either takes its connection along, or is held by that.
fn unload(storage: &Storage) -> Result<()> {
    let client = storage.protocol.client();
    let disks = storage.open(&storage.connect()?)?;
    expect_that(
        "a module that is in use",
        files::unload_module(client).is_err(),
        "it has gone",
    )?;
    disks.exchange(0, 0..PAGE)?;
    drop(disks);
    if files::unload_module(client).is_err() {
        storage.disconnect()?;
        storage.protocol.stop_serving()?;
        unload_when_free(client)?;
    }
    expect_eq(
        "disk without a client",
        storage.protocol.remote_disk(),
        None,
    )
}

/// Whichever allocation of a connection or a transfer fails, data is right, and nothing is left or lost.
fn failures(storage: &Storage) -> Result<()> {
    let connection = || storage.ask_for(NAME);
    let end = || storage.disconnect();
    leaks::forget()?;
    storage.connect().and_then(|_| end())?;
    let mut before = Holdings::but_for_cqs()?;
    sweep::fail_each(super::DENSITY, 1, connection, || {
        end().and_then(|()| before.expect_again())
    })?;
    let disks = faults::apart(|| storage.open(&storage.connect()?))?;
    sweep::fail_each(
        super::DENSITY,
        1,
        || disks.exchange(0, SECTOR..SECTOR + 40 * PAGE),
        || Ok(()),
    )?;
    drop(disks);
    end()?;
    leaks::expect_none()
}

/// The same for what the client's and the server's modules allocate in other tasks than ours.
fn worker_failures(storage: &Storage) -> Result<()> {
    let life = || {
        storage
            .open(&storage.connect()?)?
            .exchange(0, SECTOR..SECTOR + 40 * PAGE)
    };
    leaks::forget()?;
    life().and_then(|()| storage.disconnect())?;
    let mut before = Holdings::but_for_cqs()?;
    for module in storage.protocol.transports() {
        sweep::fail_each_in(module, life, || {
            storage.disconnect().and_then(|()| before.expect_again())
        })?;
    }
    leaks::expect_none()
}
