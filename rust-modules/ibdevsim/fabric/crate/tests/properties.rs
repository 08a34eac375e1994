// SPDX-License-Identifier: GPL-2.0-only

//! Seeded properties of the model. They show that it keeps its own promises under inputs that no
//! guest would think of; what it means to the kernel is for `sim.*` and `interop.*` to show.

mod regions;
mod world;

use ib_wire::mad::{class, method};
use ib_wire::smp::{self, attribute, physical_state, DirectedRoute, PortInfo, PERMISSIVE_LID};
use ib_wire::verbs::*;
use ib_wire::{Layout, Mad, MadHeader};
use ibdevsim_fabric::fabric::faults::Gate;
use ibdevsim_fabric::fabric::verbs::User;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use world::{sges, World};

fn control() -> impl Strategy<Value = String> {
    prop_oneof![
        "(add|remove) [0-3]( ports=[0-3])?",
        "link [0-2]/[12] (up|down)",
        "lid [0-2]/1 (0|1|2|4|9|1023|1024)",
        "(mtu [01]/1|partition 1 mtu=| ?)(256|1024|7)",
        "pkeys [01]/1 (0xffff|0x7fff|0|1)(,0x8001)?",
        "sm (on|off)|reregister( [01]/[12])?|clear( [ab])?|release [ab]",
        "fault [ab] (drop|hold|stall|duplicate|delay=3|refuse=4|send_error=general|recv_error=fatal|block=create_ah|block=post_send)( count=1| skip=1| qp=| bytes=[0-9]:[0-9a-g]{0,4})?",
        "workers [0-5]|interrupts (on|off|1)",
        "\\PC{0,20}",
    ]
}

#[test]
fn the_record_for_a_panic_keeps_events_that_have_scrolled_away() {
    let mut world = World::new();
    for adapter in [0, 1] {
        world.fabric.subnet.adapter_mut(adapter).unwrap().owner = Some(adapter.into());
    }
    for text in ["link 0/1 down", "link 0/1 up", "lid 1/1 9"] {
        world.control(text).unwrap();
        world.settle();
    }
    let mut lines = Vec::new();
    world
        .fabric
        .latest_traffic(1, |line| lines.push(line.to_string()));
    let events: Vec<&str> = lines
        .iter()
        .filter_map(|line| Some(line.split_once(" event=")?.1))
        .collect();
    assert_eq!(
        events[events.len() - 3..],
        ["port_err", "port_active", "lid_change"]
    );
}

#[test]
fn a_blocked_call_goes_on_once_its_own_fault_is_released_or_cleared() {
    for ending in ["release a", "clear a", "clear"] {
        let mut world = World::new();
        world.control("fault a block=create_ah adapter=1").unwrap();
        world.control("fault b block=destroy_qp adapter=0").unwrap();
        let faults = &mut world.fabric.faults;
        assert!(faults.hit_gate(0, Gate::CreateAh).is_none());
        assert!(faults.hit_gate(1, Gate::DestroyQp).is_none());
        let call = faults.hit_gate(1, Gate::CreateAh).unwrap();

        world.control("release b").unwrap();
        assert!(!world.fabric.faults.is_released(call));
        world.control(ending).unwrap();
        // Where the fault is gone, this one takes its place.
        world.control("fault c block=create_ah").unwrap();
        assert!(world.fabric.faults.is_released(call), "{ending}");
    }
}

#[test]
#[should_panic(expected = "used after it was destroyed")]
fn a_stale_id_does_not_name_the_next_qp() {
    let mut world = World::new();
    let gone = world.qp(0, QpKind::Ud);
    world.fabric.destroy_qp(gone.id);
    world.qp(0, QpKind::Ud);
    world.fabric.query_qp(gone.id);
}

#[test]
fn an_address_handle_that_outlives_its_pd_is_not_taken_from_the_next() {
    let mut world = World::new();
    let address = AddressVector {
        port: 1,
        ..Default::default()
    };
    let gone = world.fabric.alloc_pd(0, User::Kernel).unwrap();
    world.fabric.dealloc_pd(gone);
    let next = world.fabric.alloc_pd(0, User::Kernel).unwrap();
    world.fabric.create_ah(next, &address).unwrap();
    world.fabric.destroy_ah(gone);
    assert!(world.show().contains("pds=1 ahs=1"));
}

fn set_port_info(port: u32, info: &PortInfo) -> Mad {
    let header = MadHeader {
        attribute: attribute::PORT_INFO,
        modifier: port,
        ..MadHeader::request(class::SUBNET_LID_ROUTED, method::SET, 0)
    };
    Mad::new(header).with(smp::DATA, info)
}

#[test]
fn a_restart_enables_a_disabled_port() {
    let disabled = PortInfo {
        physical_state: physical_state::DISABLED,
        ..PortInfo::ZERO
    };
    world::withstand([set_port_info(1, &disabled)]);
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_refused_control_changes_nothing(controls in vec(control(), 0..40)) {
        let mut world = World::new();
        for text in controls {
            let before = world.show();
            if world.control(&text).is_err() {
                prop_assert_eq!(world.show(), before, "{}", text);
            }
        }
    }

    #[test]
    fn events_are_only_for_ports_that_are_there(controls in vec(control(), 0..40)) {
        let mut world = World::new();
        for text in controls {
            let _ = world.control(&text);
            for adapter in 0..4 {
                let _ = world.fabric.subnet.adapter_mut(adapter).map(|own| own.owner = Some(adapter.into()));
            }
            while let Some(ibdevsim_fabric::fabric::Callback::Port(adapter, port, _)) = world.fabric.take_callback_unless(|_| false) {
                prop_assert!(world.fabric.subnet.port_id(adapter as u8, port.into()).is_ok(), "{}", text);
            }
        }
    }

    #[test]
    fn a_message_arrives_whole_however_it_is_cut(
        kind in select(vec![QpKind::Rc, QpKind::Uc, QpKind::Ud]), gather in vec(0..1000_u32, 0..4), scatter in vec(0..1500_u32, 0..4),
    ) {
        let mut world = World::new();
        let (a, b, to) = world.pair(kind);
        let from = sges(0, &gather);
        let into = sges(10_000, &scatter);
        let places = |sges: &[Sge]| -> Vec<usize> { sges.iter().flat_map(|sge| sge.address as usize..sge.address as usize + sge.len as usize).collect() };
        let skipped = if kind == QpKind::Ud { 40 } else { 0 };
        let fits = skipped + places(&from).len() <= places(&into).len();
        let mut expected = world.arena.0.borrow().clone();
        for (from, into) in places(&from).into_iter().zip(places(&into).into_iter().skip(skipped)).filter(|_| fits) {
            expected[into] = expected[from];
        }

        world.fabric.post_receive(b.id, 1, &into).unwrap();
        world.fabric.post_send(a.id, SendRequest { to, ..Default::default() }, Some(Operation::Send), &from).unwrap();
        world.settle();
        prop_assert!(*world.arena.0.borrow() == expected);
        prop_assert_eq!(world.completions(b).iter().any(|got| got.status == Status::Success), fits);
    }

    #[test]
    fn each_request_completes_once_and_in_order_whatever_happens(
        kind in select(vec![QpKind::Rc, QpKind::Uc, QpKind::Ud]),
        steps in vec((control(), 0..6000_u32, any::<(bool, bool)>()), 0..40),
    ) {
        let mut world = World::new();
        let (a, b, to) = world.pair(kind);
        let mut sends = 0;
        let mut receives = 0;
        for (text, len, (receive, run)) in steps {
            if !text.starts_with("remove") {
                let _ = world.control(&text);
            }
            if receive && world.fabric.post_receive(b.id, receives, &sges(10_000, &[4200])).is_ok() {
                receives += 1;
            }
            world.fabric.post_send(a.id, SendRequest { id: sends, to, ..Default::default() }, Some(Operation::Send), &sges(0, &[len])).unwrap();
            sends += 1;
            if run {
                world.settle();
            }
        }
        world.control("clear").unwrap();
        world.settle();
        let error = QpChanges { state: Some(QpState::Error), ..Default::default() };
        world.fabric.modify_qp(b.id, &error, |_, _| true).unwrap();
        for (qp, count) in [(a, sends), (b, receives)] {
            prop_assert_eq!(world.completions(qp).iter().map(|got| got.id).collect::<Vec<_>>(), (0..count).collect::<Vec<_>>());
        }
    }

    /// Random bytes are seldom a PortInfo that a port takes.
    #[test]
    fn no_port_setting_keeps_a_link_down_beyond_a_restart(
        sets in vec((0..4_u32, 0..5_u8, 0..4_u8, 0..6_u8, 0..6_u16, vec(any::<u8>(), PortInfo::LEN)), 0..8),
    ) {
        world::withstand(sets.into_iter().map(|(port, state, physical_state, neighbor_mtu, lid, bytes)| {
            let sm_lid = lid;
        let lmc = 0;
        let operational_vls = 1;
            let info = PortInfo { state, physical_state, neighbor_mtu, lid, sm_lid, lmc, operational_vls, ..PortInfo::decode(&bytes) };
            set_port_info(port, &info)
        }));
    }

    #[test]
    fn no_mad_breaks_an_agent_beyond_a_restart(
        mads in vec((
            select(vec![(0x81, 1), (0x01, 1), (0x03, 2), (0x04, 1)]),
            select(vec![1, 2, 2, 0x15]),
            select(vec![0x01, 0x10, 0x11, 0x12, 0x14, 0x15, 0x15, 0x16, 0x19, 0x1b, 0x1d, 0x20, 0x35, 0x38]),
            prop_oneof![0..20_u32, any::<u32>()],
            vec(prop_oneof![4 => Just(0), 1 => 0..5_u8, 1 => any::<u8>()], Mad::LEN),
        ), 0..40),
    ) {
        world::withstand(mads.into_iter().map(|((class, class_version), method, attribute, modifier, bytes)| {
            let header = MadHeader { class_version, attribute, modifier, ..MadHeader::request(class, method, 0) };
            let mut mad = Mad(bytes.try_into().unwrap()).with(0, &header);
            if class == 0x81 {
                let hop_pointer = mad.0[smp::DATA - 1].max(1);
        let hop_count = 1 + mad.0[smp::DATA - 3] % 70;
                let route = DirectedRoute { hop_pointer, hop_count, slid: PERMISSIVE_LID, dlid: PERMISSIVE_LID, ..mad.get(4) };
                mad.put(DirectedRoute::OFFSET, &route);
            }
            mad
        }));
    }
}
