// SPDX-License-Identifier: GPL-2.0-only

//! The file of `--script`, if that is a C program or is given a `--duration`.

use crate::harness::check::HarnessError;
use crate::programs::{self, Adopted, LACKS_A_PROGRAM, Reach};
use crate::sys::process;
use crate::tests::prelude::*;
use rdmatest_protocol::session::Manager;
use std::time::{Duration, Instant};

tests! {
    "reproducer.user" { sides: ["native"], seconds: 180, duration: 60 }
    run {}
}

/// The kernel reports nothing while the program runs, again and again, on the machine that `exec` has by default.
fn run(adopted: &Adopted) -> Result<()> {
    programs::session::add_devices(2, Manager::BuiltIn)?;
    let program = adopted.paths.first().context("no program")?;
    let no_verdict = |why: String| anyhow::Error::from(HarnessError(why));
    let reach = Reach::watch().map_err(|error| no_verdict(format!("{error:#}")))?;
    let end = Instant::now() + adopted.duration;
    let mut runs = 0;
    while Instant::now() < end {
        let mut command = programs::command(program, "");
        command.current_dir(program.parent().unwrap_or(program));
        // It may print without end. The first run shows why a program does not get anywhere.
        let output = programs::Head::of(&mut command, if runs == 0 { 4096 } else { 0 })?;
        let mut child = command
            .spawn()
            .map_err(|error| no_verdict(format!("cannot run the program: {error}")))?;
        drop(command);
        runs += 1;
        while child.try_wait()?.is_none() && Instant::now() < end {
            std::thread::sleep(Duration::from_millis(20));
        }
        let code = child.try_wait()?.and_then(|status| status.code());
        process::kill_all_others();
        child.wait()?;
        print!("{}", output.text());
        if let Some(code) = code.filter(|code| LACKS_A_PROGRAM.contains(code)) {
            return Err(no_verdict(format!(
                "the script cannot run a program (exit code {code})"
            )));
        }
    }
    let Some(way) = reach.way()? else {
        return Err(no_verdict("nothing shows that the program has reached the RDMA stack, through /dev/infiniband, RDMA's netlink, RDS or SMC".into()));
    };
    println!("{runs} runs, which reached the RDMA stack through {way}");
    verdict(None)
}
