// SPDX-License-Identifier: GPL-2.0-only

//! What a trace says of an operation, and what it leaves out.

use rdmatest_ops::uapi::ib_user_verbs::*;
use rdmatest_ops::{Call, Data, Op, Record, Recorder};

fn record(
    recorder: &mut Recorder,
    name: &'static str,
    request: impl Record,
    response: impl Record,
) {
    let op = Op::Write {
        fd: 3,
        call: Call::new(name, Data::of(request)),
    };
    recorder.record(&op, Ok(0), &[Data::of(response).output()]);
}

/// A PD, and an MR in it, with the numbers that one kernel has handed out.
fn trace_with(pd_handle: u32, key: u32, memory: u64) -> String {
    let mut recorder = Recorder::default();
    recorder.add_mapping(memory, 4096);
    record(
        &mut recorder,
        "ALLOC_PD",
        ib_uverbs_alloc_pd::ZERO,
        ib_uverbs_alloc_pd_resp { pd_handle },
    );
    let request = ib_uverbs_reg_mr {
        start: memory + 5,
        length: 100,
        pd_handle,
        access_flags: 7,
        ..Record::ZERO
    };
    record(
        &mut recorder,
        "REG_MR",
        request,
        ib_uverbs_reg_mr_resp {
            mr_handle: pd_handle + 1,
            lkey: key,
            rkey: key,
        },
    );
    recorder.trace().into()
}

#[test]
fn handles_keys_and_addresses_are_symbols() {
    assert_eq!(
        trace_with(0, 0x1234, 0x7f00_0000),
        "ALLOC_PD\tpd_handle=pd#1\n\
         REG_MR start=memory#1+5 length=100 pd_handle=pd#1 access_flags=0x7\tmr_handle=mr#1\tlkey=key#1\trkey=key#1\n"
    );
    assert_eq!(
        trace_with(9, 0x77, 0x4000_0000),
        trace_with(0, 0x1234, 0x7f00_0000)
    );
}

#[test]
fn a_handle_that_is_used_again_names_a_new_object() {
    let of_handles = |handles: [u32; 2]| {
        let mut recorder = Recorder::default();
        for pd_handle in handles {
            record(
                &mut recorder,
                "ALLOC_PD",
                (),
                ib_uverbs_alloc_pd_resp { pd_handle },
            );
        }
        recorder.trace().to_owned()
    };
    assert_eq!(of_handles([4, 4]), of_handles([4, 5]));
}

#[test]
fn a_field_that_the_kernel_has_not_written_is_named_so() {
    let mut recorder = Recorder::default();
    let op = Op::Write {
        fd: 3,
        call: Call::new("ALLOC_PD", Data::default()),
    };
    recorder.record(&op, Ok(0), &[Data::room::<ib_uverbs_alloc_pd_resp>()]);
    recorder.record(
        &op,
        Err("ENOMEM"),
        &[Data::room::<ib_uverbs_alloc_pd_resp>()],
    );
    assert_eq!(
        recorder.trace(),
        "ALLOC_PD\tpd_handle=unwritten\nALLOC_PD\terrno=ENOMEM\n"
    );
}

#[test]
fn a_try_that_is_forgotten_leaves_no_symbol_behind() {
    let mut recorder = Recorder::default();
    let start = recorder.position();
    record(
        &mut recorder,
        "ALLOC_PD",
        (),
        ib_uverbs_alloc_pd_resp { pd_handle: 1 },
    );
    recorder.rewind(start);
    record(
        &mut recorder,
        "ALLOC_PD",
        (),
        ib_uverbs_alloc_pd_resp { pd_handle: 2 },
    );
    assert_eq!(recorder.trace(), "ALLOC_PD\tpd_handle=pd#1\n");
}
