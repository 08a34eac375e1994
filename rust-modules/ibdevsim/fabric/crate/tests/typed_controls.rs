// SPDX-License-Identifier: GPL-2.0-only

//! The simulator reads the text of every typed control as that control means it.

use ib_wire::control::topology::ADAPTERS;
use ib_wire::control::*;
use ib_wire::verbs::Status;
use ibdevsim_fabric::fabric::control::{Change, Command, MAX_WORKERS};
use ibdevsim_fabric::fabric::faults::{Fault, Name};
use ibdevsim_fabric::fabric::subnet::PKEYS;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

const NAME: &str = "[a-zA-Z0-9_-]{1,31}";

fn port() -> impl Strategy<Value = PortId> {
    select(PortId::all().collect::<Vec<_>>())
}

fn node() -> impl Strategy<Value = Node> {
    option::of(port()).prop_map(|port| port.map_or(Node::Switch, Node::Port))
}

/// The specification's code for an MTU, and its bytes.
fn mtu() -> impl Strategy<Value = (u8, u16)> {
    select(vec![(1, 256), (2, 512), (3, 1024), (4, 2048), (5, 4096)])
}

fn limits() -> impl Strategy<Value = Limits> {
    vec((select(Limits::NAMES), any::<u32>()), 0..20).prop_map(|changes| {
        let mut limits = Limits::DEFAULT;
        for (name, random) in changes {
            let (limit, range) = limits.by_name(name).unwrap();
            *limit = range.start() + random % (range.end() - range.start() + 1);
        }
        limits
    })
}

prop_compose! {
    fn packets()(
        kind in option::of(select(Kind::ALL)),
        from in option::of(node()),
        to in option::of(node()),
        dlid in any::<Option<u16>>(),
        qpn in option::of(0..1u32 << 24),
        class in any::<Option<u8>>(),
        method in any::<Option<u8>>(),
        attribute in any::<Option<u16>>(),
        offset in any::<u16>(),
        bytes in vec(any::<u8>(), 0..=Pattern::MAX_LEN),
    ) -> Packets {
        let bytes = Pattern::new(offset, &bytes);
        Packets { kind, from, to, dlid, qpn, class, method, attribute, bytes }
    }
}

fn action() -> impl Strategy<Value = Action> {
    use Action::*;
    let error = || select(Status::ALL).prop_filter("an error", |&status| status != Status::Success);
    prop_oneof![
        select(vec![Watch, Drop, Duplicate, Hold, Stall]),
        (1..=3_600_000u32).prop_map(Delay),
        (1..=0x7fffu16).prop_map(Refuse),
        error().prop_map(SendError),
        error().prop_map(ReceiveError),
    ]
}

fn calls<V: Copy + std::fmt::Debug>(verbs: &'static [V]) -> impl Strategy<Value = Calls<V>> {
    (select(verbs), option::of(0..ADAPTERS)).prop_map(|(verb, adapter)| Calls { verb, adapter })
}

fn rule() -> impl Strategy<Value = Rule> {
    let plain = prop_oneof![
        4 => (packets(), action()).prop_map(|(packets, action)| packets.apply(action)),
        1 => calls(Verb::ALL).prop_map(Calls::fail),
        1 => (calls(Verb::ALL), 1..=133).prop_map(|(calls, errno)| calls.fail_with(errno)),
        1 => calls(Gate::ALL).prop_map(Calls::block),
    ];
    (plain, any::<(Option<u32>, Option<u32>)>()).prop_map(|(rule, (skip, count))| Rule {
        count,
        ..rule.skip(skip.unwrap_or(0))
    })
}

fn read(control: Control<'_>) -> Command {
    Command::parse(&control.to_string()).unwrap_or_else(|error| panic!("{control}: {error:?}"))
}

proptest! {
    #![proptest_config(Config { cases: 1024, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_fault_is_read_as_its_rule(name in NAME, rule in rule()) {
        let fault = Fault::new(Name::parse(&name).unwrap(), rule);
        prop_assert_eq!(read(Control::Fault(&name, rule)), Command::Change(Change::Fault(fault)));
    }

    #[test]
    fn a_change_is_read_as_meant(
        (port, number, qkey) in (port(), any::<u16>(), any::<Option<u32>>()),
        pkeys in vec(any::<u16>(), 0..=PKEYS),
        ((code, bytes), group_mtu) in (mtu(), option::of(mtu())),
        (workers, on) in (1..=MAX_WORKERS, any::<bool>()),
        text in NAME,
    ) {
        let name = Name::parse(&text).unwrap();
        let table = std::array::from_fn(|index| pkeys.get(index).copied().unwrap_or(0));
        let (group_code, group_bytes) = group_mtu.unzip();
        for (control, change) in [
            (Control::SmOn, Change::Sm(true)),
            (Control::SmOff, Change::Sm(false)),
            (Control::LinkUp(port), Change::Link(port, true)),
            (Control::LinkDown(port), Change::Link(port, false)),
            (Control::Lid(port, number), Change::Lid(port, number)),
            (Control::Pkeys(port, &pkeys), Change::Pkeys(port, table)),
            (Control::Mtu(port, bytes), Change::Mtu(port, code)),
            (
                Control::Partition { pkey: number, mtu: group_bytes, qkey },
                Change::Partition { pkey: number, mtu: group_code, qkey },
            ),
            (Control::Reregister(port), Change::Reregister(Some(port))),
            (Control::ReregisterAll, Change::Reregister(None)),
            (Control::Workers(workers), Change::Workers(workers)),
            (Control::Interrupts(on), Change::Interrupts(on)),
            (Control::Release(&text), Change::Release(name)),
            (Control::Clear(&text), Change::Clear(Some(name))),
            (Control::ClearAll, Change::Clear(None)),
        ] {
            prop_assert_eq!(read(control), Command::Change(change));
        }
    }

    #[test]
    fn any_other_control_is_read_as_meant(
        (adapter, limits) in (0..ADAPTERS, limits()),
        (fault, hits, ms) in (NAME, any::<u32>(), 0..=i32::MAX as u32),
        view in select(View::ALL),
    ) {
        let name = Name::parse(&fault).unwrap();
        for (control, command) in [
            (Control::Add(adapter, limits), Command::Add(adapter, limits)),
            (Control::Remove(adapter), Command::Remove(adapter)),
            (Control::Reset, Command::Reset),
            (Control::Wait { fault: &fault, hits, ms }, Command::Wait(name, hits, ms)),
            (Control::Show(view), Command::Show(view)),
        ] {
            prop_assert_eq!(read(control), command);
        }
    }
}

/// The printer and the parser share their names, so only fixed text shows that these stay.
#[test]
fn each_method_writes_the_documented_words() {
    let all = Packets::ALL;
    for (rule, text) in [
        (Packets::SMP.from(PORT_A).watch(), "watch kind=smp from=0/1"),
        (Packets::GMP.to(PORT_A2).drop(), "drop kind=gmp to=0/2"),
        (Packets::UD.dlid(4).qp(9).hold(), "hold kind=ud dlid=4 qp=9"),
        (Packets::MULTICAST.duplicate(), "duplicate kind=multicast"),
        (Packets::RC.to(PORT_B).stall(), "stall kind=rc to=1/1"),
        (all.sent_by_switch().delay_ms(5), "delay=5 from=switch"),
        (all.to_switch().refuse(0x100), "refuse=0x100 to=switch"),
        (
            Packets::mads(3).method(1).attribute(53).watch(),
            "watch class=3 method=1 attribute=53",
        ),
        (
            all.bytes(2, [8, 0]).drop().once(),
            "drop bytes=2:0800 count=1",
        ),
        (all.send_error(Status::General), "send_error=general"),
        (all.receive_error(Status::LocalLength), "recv_error=loc_len"),
        (
            Verb::AllocPd.anywhere().fail().skip(2).count(3),
            "fail=alloc_pd skip=2 count=3",
        ),
        (
            Verb::PostSend.on(1).fail_with(16),
            "fail=post_send adapter=1 errno=16",
        ),
        (Gate::DestroyQp.on(7).block(), "block=destroy_qp adapter=7"),
    ] {
        assert_eq!(rule.to_string(), text);
    }
    let verbs: Vec<&str> = Verb::ALL.iter().map(|verb| verb.name()).collect();
    assert_eq!(
        verbs.join(" "),
        "alloc_pd create_ah create_cq create_srq create_qp modify_qp attach_mcast post_send post_recv post_srq_recv reg_mr"
    );
    let add = Control::Add(2, Limits::DEFAULT.ports(2).max_srq(0));
    assert_eq!(add.to_string(), "add 2 ports=2 max_srq=0");
}
