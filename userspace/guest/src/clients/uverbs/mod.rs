// SPDX-License-Identifier: GPL-2.0-only

//! User verbs, straight on the kernel's ABI: what libibverbs and its providers do.

mod commands;
mod context;
mod host;
pub mod method;
mod provider;
mod queue_pair;
mod rxe;
mod send_wr;
mod siw;

pub use context::{Context, Interface, Request};
pub use host::{Cq, Host, MEMORY_LEN, Mr, Srq, random};
pub use provider::{Queue, Role};
pub use queue_pair::Qp;
pub use send_wr::{Operation, Remote, SendWr};

/// The structs and constants of user verbs, and the values that tests start from.
pub mod abi {
    use rdmatest_ops::Record;
    pub use rdmatest_ops::uapi::ib_user_ioctl_verbs::*;
    pub use rdmatest_ops::uapi::ib_user_verbs::*;
    pub use rdmatest_ops::uapi::ib_verbs::*;

    pub const REMOTE_ACCESS: u32 = IB_UVERBS_ACCESS_REMOTE_WRITE
        | IB_UVERBS_ACCESS_REMOTE_READ
        | IB_UVERBS_ACCESS_REMOTE_ATOMIC;
    /// The flags that both drivers have.
    pub const ALL_ACCESS: u32 =
        IB_UVERBS_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IB_UVERBS_ACCESS_MW_BIND;

    /// The LID of each multicast group, which RoCE has no use for.
    pub const MLID: u16 = 0xc001;

    /// Its `user_handle` is wider than a pointer of a compat process.
    pub const USUAL_CQ: ib_uverbs_create_cq = ib_uverbs_create_cq {
        user_handle: 0xc0c1_c2c3_c4c5_c6c7,
        cqe: 31,
        comp_channel: -1,
        ..ib_uverbs_create_cq::ZERO
    };

    /// All that a QP is given on its way to RTS, but for its peer.
    ///
    /// An MTU of 256 bytes keeps messages of several packets small, and every such message passes
    /// the wrap of the PSNs. With no timeout, nothing is sent again unless a test asks for that.
    pub const USUAL_ATTR: ib_uverbs_modify_qp = ib_uverbs_modify_qp {
        qkey: 0x1122_3344,
        rq_psn: 0xff_fffe,
        sq_psn: 0xff_fffe,
        qp_access_flags: REMOTE_ACCESS | IB_UVERBS_ACCESS_FLUSH_GLOBAL,
        path_mtu: IB_MTU_256,
        max_rd_atomic: 4,
        max_dest_rd_atomic: 4,
        min_rnr_timer: 12,
        port_num: 1,
        retry_cnt: 3,
        rnr_retry: 3,
        ..ib_uverbs_modify_qp::ZERO
    };
}
