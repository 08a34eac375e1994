// SPDX-License-Identifier: GPL-2.0-only

//! Keys, bounds and rights, and messages of several pieces.

use crate::world::{sges, Qp, World};
use ib_wire::verbs::*;
use ibdevsim_fabric::fabric::verbs::{MrId, Region, User};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const PAGE: u64 = 4096;
const IOVA: u64 = 0x7000_0000 + 100;

/// A process's MR on HCA 1, whose first byte is byte 100 of the first of these `pages` of the arena.
fn register(world: &mut World, qp: Qp, pages: &[u64], len: u64, access: i32) -> (MrId, Remote) {
    let region = &mut Region::new(1, qp.domain, pages.len()).ok();
    let (id, key) = world.fabric.create_mr(region).unwrap();
    for page in pages {
        world.fabric.add_page(id, page * PAGE).unwrap();
    }
    let extent = Extent {
        iova: IOVA,
        len,
        page_size: PAGE as u32,
        access: access | access::LOCAL_WRITE,
    };
    world.fabric.enable_mr(id, extent).unwrap();
    (id, Remote { address: IOVA, key })
}

/// The kernel on HCA 0, and a process on HCA 1.
fn connect(world: &mut World) -> (Qp, Qp) {
    let (a, b) = (
        world.qp(0, QpKind::Rc),
        world.qp_of(User::Process, 1, QpKind::Rc),
    );
    world.start(a, b, 4);
    world.start(b, a, 2);
    (a, b)
}

fn post(world: &mut World, qp: Qp, operation: Operation, sges: &[Sge]) {
    world
        .fabric
        .post_send(qp.id, SendRequest::default(), Some(operation), sges)
        .unwrap();
}

fn status(world: &mut World, qp: Qp) -> Status {
    world.settle();
    world.completions(qp)[0].status
}

#[test]
fn neither_a_process_nor_a_peer_can_use_the_kernels_key() {
    let mut world = World::new();
    let (_, process) = connect(&mut world);
    post(&mut world, process, Operation::Send, &sges(0, &[8]));
    assert_eq!(status(&mut world, process), Status::LocalProtection);

    let (a, _, _) = world.pair(QpKind::Rc);
    let local = sges(0, &[8]);
    post(
        &mut world,
        a,
        Operation::Read(Remote {
            address: 64,
            key: local[0].lkey,
        }),
        &local,
    );
    assert_eq!(status(&mut world, a), Status::RemoteAccess);
}

#[test]
fn a_key_is_of_no_use_in_another_domain() {
    let mut world = World::new();
    let ((a, _), (_, other)) = (connect(&mut world), connect(&mut world));
    let (_, remote) = register(&mut world, other, &[4], 100, access::ALL);
    post(&mut world, a, Operation::Write(remote), &sges(0, &[8]));
    assert_eq!(status(&mut world, a), Status::RemoteAccess);
}

#[test]
fn a_long_write_arrives_whole_after_a_loss_and_stops_when_its_region_goes() {
    const LEN: usize = 300_000;
    for is_destroyed in [false, true] {
        let mut world = World::new();
        world.arena.0.borrow_mut().resize(1 << 20, 0);
        let (a, b) = connect(&mut world);
        let (id, remote) = register(
            &mut world,
            b,
            &Vec::from_iter(128..256),
            LEN as u64,
            access::WRITE,
        );
        world.arena.0.borrow_mut()[..LEN]
            .iter_mut()
            .zip(0..)
            .for_each(|(byte, index)| *byte = (index % 251) as u8 + 1);
        post(
            &mut world,
            a,
            Operation::Write(remote),
            &sges(0, &[LEN as u32]),
        );
        assert!(world.fabric.step(0, &world.arena));
        if is_destroyed {
            world.fabric.destroy_mr(id);
        } else {
            world.control("link 1/1 down").unwrap();
            assert!(world.fabric.step(0, &world.arena));
            world.control("link 1/1 up").unwrap();
        }
        let status = status(&mut world, a);
        let arena = world.arena.0.borrow();
        let landed = arena[..LEN]
            .iter()
            .zip(&arena[128 * PAGE as usize + 100..])
            .take_while(|(sent, got)| sent == got)
            .count();
        let expected = if is_destroyed {
            (Status::RemoteAccess, 1 << 17)
        } else {
            (Status::Success, LEN)
        };
        assert_eq!((status, landed), expected);
    }
}

proptest! {
    #![proptest_config(Config { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_access_moves_exactly_its_bytes_or_none(
        pages in Just(vec![8_u64, 9, 11, 14]).prop_shuffle(), region_len in 0..4 * PAGE - 100,
        offset in -50..9000_isize, len in 1..9000_usize, rights in 0..8_i32, is_read: bool,
    ) {
        let mut world = World::new();
        let (a, b) = connect(&mut world);
        let (_, remote) = register(&mut world, b, &pages, region_len, rights << 1);
        let right = if is_read { access::READ } else { access::WRITE };
        let is_allowed = offset >= 0 && offset as u64 + len as u64 <= region_len && (rights << 1) & right != 0;
        let mut expected = world.arena.0.borrow().clone();
        for near in (0..len).filter(|_| is_allowed) {
            let position = 100 + offset as u64 + near as u64;
            let far = (pages[(position / PAGE) as usize] * PAGE + position % PAGE) as usize;
            let (from, to) = if is_read { (far, near) } else { (near, far) };
            expected[to] = expected[from];
        }

        let at = remote.at(offset);
        post(&mut world, a, if is_read { Operation::Read(at) } else { Operation::Write(at) }, &sges(0, &[len as u32]));
        prop_assert_eq!(status(&mut world, a), if is_allowed { Status::Success } else { Status::RemoteAccess });
        prop_assert!(*world.arena.0.borrow() == expected);
    }
}
