// SPDX-License-Identifier: GPL-2.0-only

//! IPoIB over time. Both tests print their figures.

use super::faults::FaultKind;
use super::gauges::{self, DeepestStack};
use super::memory::Trend;
use crate::clients::link;
use crate::harness::fixture::Fixture;
use crate::harness::{kunit, leaks};
use crate::tests::prelude::*;
use rdmatest_protocol::Job;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

tests! {
    "soak.ipoib" { devices: ["sim"], sides: ["native"], manual_modules: ["ib_ipoib"], config: ["INFINIBAND_IPOIB_CM"] }
    streams {
        duration: 60, seconds: 240, cpus: 2, scans_leaks: true, modules: ["rdmatest_sim"],
        log_sets: ["ipoib_port_event", "task_dump"],
        logs: [
            "ib0: packet len * (> *) too long to send, dropping",
            "ib0: failed send event (status=21, wrid=* vend_err 0x0)",
            "ib0: ipoib_cm_handle_tx_wc: failed cm send event (status=*, wrid=* vend_err 0x0)",
            "ib0: ipoib_cm_rep_handler:dev_queue_xmit failed to re-queue packet, ret:*",
            "ib0: queue length limit 3. Packet drop.",
        ],
    }
    throughput { duration: 12 }
}

struct Soak {
    net: TwoHosts,
    job: Job,
}

impl Soak {
    fn duration(&self) -> Duration {
        Duration::from_secs(self.job.duration_s.into())
    }
}

impl Fixture for Soak {
    fn set_up(job: &Job) -> Result<Self> {
        Ok(Self {
            net: TwoHosts::new("recv_queue_size=64")?,
            job: job.clone(),
        })
    }

    fn tear_down(self) -> Result<()> {
        self.net.tear_down()
    }
}

/// 1, 2 and 4 TCP streams run beside RC traffic while one fault follows another. No byte
/// is lost, the kernel reports nothing, and memory does not grow.
fn streams(soak: &Soak) -> Result<()> {
    for setting in [Control::Workers(4), Control::Interrupts(true)] {
        control(setting)?;
    }
    // On a panic the simulator prints the packets that led to it.
    let _stop_at_once = sys::Setting::change("/proc/sys/kernel/panic_on_warn", 1)?;
    soak.net.enable_ipv6()?;
    leaks::forget()?;
    let start = Instant::now();
    let mut stack = DeepestStack::watch()?;
    let mut history = Vec::new();
    let mut memory = Trend::default();
    let mut bytes = 0;
    for count in [1, 2, 4]
        .into_iter()
        .cycle()
        .take_while(|_| start.elapsed() < soak.duration())
    {
        bytes += round(soak, count, &mut history).inspect_err(|_| {
            println!(
                "last faults: {:?}",
                &history[history.len().saturating_sub(8)..]
            )
        })?;
        wait::until_idle()?;
        memory.sample()?;
        stack.update()?;
    }

    let mut kinds = BTreeMap::new();
    history
        .iter()
        .for_each(|(fault, _)| *kinds.entry(fault).or_insert(0) += 1);
    println!(
        "{} rounds in {} s: {} packets, {} MiB of TCP",
        memory.rounds(),
        start.elapsed().as_secs(),
        gauges::packets()?,
        bytes >> 20
    );
    println!("{} faults: {kinds:?}", history.len());
    if let Some((left, task)) = stack.finish()? {
        println!("deepest stack: {left} bytes left in {task}");
    }
    memory.expect_flat()?;
    soak.net.stop()?;
    leaks::expect_none()
}

/// Returns the bytes that `count` streams have carried.
fn round(
    Soak { net, job }: &Soak,
    count: usize,
    history: &mut Vec<(FaultKind, u8)>,
) -> Result<u64> {
    let ends = |index: usize| (net.hosts()[index % 2], net.hosts()[1 - index % 2]);
    let streams = (0..count)
        .map(|index| Stream::connect(ends(index).0, ends(index).1, Family::BOTH[index / 2]))
        .collect::<Result<Vec<_>>>()?;
    Stream::during(&streams, || {
        for _ in 0..4 {
            let fault = FaultKind::random();
            let (host, peer) = ends(fastrand::usize(..2));
            history.push((fault, host.adapter));
            fault.inject(host, peer)?;
            // More than the sockets hold, so these bytes have crossed after the fault.
            for stream in streams.iter() {
                stream.advance(512 << 10)?;
            }
            expect_eq(
                "whether lockdep has given up",
                gauges::lockdep_has_reported(),
                false,
            )?;
        }
        kunit::run_on(
            &Job {
                test: "sim.rc.stream".into(),
                seed: fastrand::u64(..),
                ..job.clone()
            },
            "ibdevsim0",
        )
    })?;
    Ok(streams.iter().map(|stream| stream.received() as u64).sum())
}

/// A benchmark: TCP over IPoIB in datagram mode, against veth with the same MTU and no offloads.
fn throughput(soak: &Soak) -> Result<()> {
    // The ethtool commands that set checksums, scatter-gather, TSO, GSO and GRO.
    const OFFLOADS: [u32; 6] = [
        ETHTOOL_SRXCSUM,
        ETHTOOL_STXCSUM,
        ETHTOOL_SSG,
        ETHTOOL_STSO,
        ETHTOOL_SGSO,
        ETHTOOL_SGRO,
    ];
    const TURNS: u32 = 3;
    let net = &soak.net;
    net.a.space.enter(|| link::add_veth("veth", &net.b.space))?;
    let veth = net.hosts().map(|host| host.child("veth"));
    for end in &veth {
        for cmd in OFFLOADS {
            end.ethtool(ethtool_value { cmd, data: 0 })?;
        }
        end.set_mtu(net.a.mtu()?)?;
        end.bring_up()?;
    }
    let rate = |from, to| {
        let streams = [Stream::connect(from, to, Family::V4)?];
        Stream::during(&streams, || {
            let start = Instant::now();
            std::thread::sleep(soak.duration() / (2 * TURNS));
            Ok(streams[0].received() as f64
                / start.elapsed().as_secs_f64()
                / f64::from(TURNS << 20))
        })
    };
    let mut over_ipoib = 0.0;
    let mut over_veth = 0.0;
    for _ in 0..TURNS {
        over_ipoib += rate(&net.a, &net.b)?;
        over_veth += rate(&veth[0], &veth[1])?;
    }
    println!(
        "IPoIB {over_ipoib:.1} MiB/s, veth {over_veth:.1} MiB/s: {:.2} of veth",
        over_ipoib / over_veth
    );
    Ok(())
}
