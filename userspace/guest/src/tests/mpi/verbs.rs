// SPDX-License-Identifier: GPL-2.0-only

//! Jobs of Open MPI over the verbs, with one rank on each of two HCAs. NetPIPE checks every word that arrives.

use crate::programs::{self, OpenSm, WithPrograms};
use crate::tests::prelude::*;
use std::process::ExitStatus;

tests! {
    "mpi.verbs" { devices: ["sim"], sides: ["native"], seconds: 300, modules: ["ib_umad", "ib_uverbs", "rdma_ucm"] }
    job {}
    link_loss {}
    corruption {}
}

const DAMAGE: &str = "Integrity check failed";

/// Runs `body` under OpenSM.
fn on_fabric(body: impl FnOnce() -> Result<()>) -> Result<()> {
    crate::clients::link::set_up("lo", true)?;
    let opensm = OpenSm::take_over()?;
    // If one rank fails, mpirun ends the other with a signal and does not wait for it. That would hide the cause.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let result = body().and(opensm.stop());
    sys::process::end_all_others();
    result
}

/// Messages go up to 1 MiB, far past Open MPI's limit for eager sends.
fn mpirun() -> Result<(ExitStatus, String)> {
    let rank = |adapter: u8| {
        format!(
            "-np 1 env OMPI_MCA_btl_openib_if_include=ibdevsim{adapter} NPopenmpi -i -n 3 -p 0 -u 1048576 -o /dev/null"
        )
    };
    let options = format!(
        "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl openib,self --mca btl_openib_allow_ib 1 \
         --mca btl_openib_warn_no_device_params_found 0 --mca btl_openib_warn_default_gid_prefix 0 \
         --mca btl_openib_ib_timeout 18 --mca mpi_yield_when_idle 1 {} : {}",
        rank(0),
        rank(1),
    );
    let ended = programs::output_of(programs::command("orterun", &options).env("HOME", "/run"))?;
    println!("{}", ended.1);
    Ok(ended)
}

fn expect_success((status, said): (ExitStatus, String)) -> Result<()> {
    expect_eq(
        "report of damaged data",
        said.lines().find(|line| line.contains(DAMAGE)),
        None,
    )?;
    verdict((!status.success()).then(|| programs::failure("mpirun", status)))?;
    expect_that(
        "checked messages",
        said.contains("Integrity check passed"),
        (),
    )
}

/// Messages arrive whole.
fn job(_: &WithPrograms) -> Result<()> {
    on_fabric(|| {
        let traffic = Fault::set(Packets::RC.from(PORT_A).watch())?;
        expect_success(mpirun()?)?;
        traffic.wait(100)
    })
}

/// A job outlasts lost packets, and a cable that is pulled and plugged in again.
fn link_loss(_: &WithPrograms) -> Result<()> {
    on_fabric(|| {
        let lost = Fault::set(Packets::RC.from(PORT_B).drop().skip(20).count(2))?;
        let held = Fault::set(Packets::RC.from(PORT_A).hold().skip(60).once())?;
        std::thread::scope(|scope| {
            let job = scope.spawn(mpirun);
            wait::until_within("the job to get under way", 20 * wait::timeout(), || {
                Ok((held.hits()? > 0 || job.is_finished()).then_some(()))
            })?;
            control(Control::LinkDown(PORT_B))?;
            held.clear_after(1)?;
            std::thread::sleep(std::time::Duration::from_millis(500));
            control(Control::LinkUp(PORT_B))?;
            expect_success(job.join().expect("the job's thread")?)
        })?;
        lost.wait(2)
    })
}

/// NetPIPE notices one wrong byte in a long message, so its silence in the other tests means something.
fn corruption(_: &WithPrograms) -> Result<()> {
    on_fabric(|| {
        let damage = Fault::set(Packets::RC.bytes(60_003, [0]).corrupt().once())?;
        let (_, said) = mpirun()?;
        damage.wait(1)?;
        expect_that("a report of damaged data", said.contains(DAMAGE), said)
    })
}
