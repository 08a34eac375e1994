// SPDX-License-Identifier: GPL-2.0-only

//! The plain data of the verbs, for both their users and their providers. The numbers are those of
//! the kernel's enums, which its ABI fixes.

use super::layout::Gid;

/// The destination QP of every multicast packet.
pub const MULTICAST_QPN: u32 = 0xff_ffff;

/// Declares an enum whose values have a number and a name.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $number:literal $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)] // The values have the specification's names.
        pub enum $name {
            $($variant = $number,)*
        }

        impl $name {
            /// Every value.
            pub const ALL: &'static [Self] = &[$(Self::$variant,)*];

            /// The value with this number.
            pub fn from_number(number: u32) -> Option<Self> {
                Self::ALL.iter().copied().find(|&value| value as u32 == number)
            }

            /// The value with this name.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == name)
            }

            /// The value's name in controls and records.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}
pub(super) use named;

named! {
    /// `enum ib_qp_type`.
    QpKind {
        Smi = 0 "smi",
        Gsi = 1 "gsi",
        Rc = 2 "rc",
        Uc = 3 "uc",
        Ud = 4 "ud",
    }
}

impl QpKind {
    /// Whether such a QP has one peer.
    pub fn is_connected(self) -> bool {
        matches!(self, Self::Rc | Self::Uc)
    }
}

named! {
    /// `enum ib_qp_state`.
    QpState {
        Reset = 0 "reset",
        Init = 1 "init",
        ReadyToReceive = 2 "rtr",
        ReadyToSend = 3 "rts",
        SendQueueError = 5 "sqe",
        Error = 6 "err",
    }
}

named! {
    /// `enum ib_wc_status`.
    Status {
        Success = 0 "success",
        LocalLength = 1 "loc_len",
        LocalQpOperation = 2 "loc_qp_op",
        LocalProtection = 4 "loc_prot",
        Flushed = 5 "wr_flush",
        BadResponse = 7 "bad_resp",
        LocalAccess = 8 "loc_access",
        RemoteInvalidRequest = 9 "rem_inv_req",
        RemoteAccess = 10 "rem_access",
        RemoteOperation = 11 "rem_op",
        RetryExceeded = 12 "retry_exc",
        RnrRetryExceeded = 13 "rnr_retry_exc",
        Fatal = 19 "fatal",
        General = 21 "general",
    }
}

named! {
    /// `enum ib_event_type`.
    Event {
        CqError = 0 "cq_err",
        QpFatal = 1 "qp_fatal",
        InvalidRequest = 2 "qp_req_err",
        AccessError = 3 "qp_access_err",
        Established = 4 "comm_est",
        PortActive = 9 "port_active",
        PortError = 10 "port_err",
        LidChange = 11 "lid_change",
        PkeyChange = 12 "pkey_change",
        SmChange = 13 "sm_change",
        SrqLimit = 15 "srq_limit",
        LastWqe = 16 "last_wqe",
        ClientReregister = 17 "client_reregister",
        GidChange = 18 "gid_change",
    }
}

named! {
    /// `enum ib_wc_opcode`.
    Opcode {
        Send = 0 "send",
        Write = 1 "rdma_write",
        Read = 2 "rdma_read",
        CompareSwap = 3 "comp_swap",
        FetchAdd = 4 "fetch_add",
        Invalidate = 6 "local_inv",
        Register = 10 "reg_mr",
        Receive = 128 "recv",
        ReceiveWrite = 129 "recv_rdma_with_imm",
    }
}

/// `enum ib_access_flags`, of a QP or a memory region (MR).
#[allow(missing_docs)]
pub mod access {
    pub const LOCAL_WRITE: i32 = 1;
    pub const WRITE: i32 = 2;
    pub const READ: i32 = 4;
    pub const ATOMIC: i32 = 8;
    /// All that a peer can be allowed.
    pub const ALL: i32 = WRITE | READ | ATOMIC;
}

/// A place in a peer's MR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Remote {
    pub address: u64,
    pub key: u32,
}

impl Remote {
    /// The place `offset` bytes on.
    pub fn at(self, offset: isize) -> Self {
        Self {
            address: self.address.wrapping_add_signed(offset as i64),
            ..self
        }
    }
}

/// What an MR gives access to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The address by which requests name its first byte. That byte has the same offset in its page.
    pub iova: u64,
    /// In bytes.
    pub len: u64,
    /// In bytes.
    pub page_size: u32,
    /// The bits of [`access`].
    pub access: i32,
}

/// What a request of a send queue does. The first number of an atomic is what it adds or compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operation {
    Send,
    SendAndInvalidate(u32),
    Write(Remote),
    Read(Remote),
    FetchAdd(Remote, u64),
    CompareSwap(Remote, u64, u64),
    Invalidate(u32),
    /// Fast registration, with the MR's new key.
    Register(u32, Extent),
}

impl Operation {
    /// That of its completion.
    pub fn opcode(self) -> Opcode {
        match self {
            Self::Send | Self::SendAndInvalidate(_) => Opcode::Send,
            Self::Write(_) => Opcode::Write,
            Self::Read(_) => Opcode::Read,
            Self::FetchAdd(..) => Opcode::FetchAdd,
            Self::CompareSwap(..) => Opcode::CompareSwap,
            Self::Invalidate(_) => Opcode::Invalidate,
            Self::Register(..) => Opcode::Register,
        }
    }

    /// Whether its data comes from the responder.
    pub fn fetches(self) -> bool {
        matches!(
            self,
            Self::Read(_) | Self::FetchAdd(..) | Self::CompareSwap(..)
        )
    }
}

/// The global part of an [`AddressVector`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct GlobalRoute {
    pub dgid: Gid,
    pub flow_label: u32,
    pub sgid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
}

/// Where a packet goes, and by which port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct AddressVector {
    pub port: u8,
    pub dlid: u16,
    pub sl: u8,
    pub route: Option<GlobalRoute>,
}

/// One piece of a work request's memory, laid out as `struct ib_sge`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Sge {
    pub address: u64,
    pub len: u32,
    pub lkey: u32,
}

/// The size of a queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueSize {
    /// Work requests.
    pub requests: u32,
    /// Pieces of memory in each.
    pub sges: u32,
}

/// What a QP is to become. `None` leaves an attribute as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct QpChanges {
    pub state: Option<QpState>,
    pub port: Option<u8>,
    pub pkey_index: Option<u16>,
    pub qkey: Option<u32>,
    pub access: Option<i32>,
    pub address: Option<AddressVector>,
    pub path_mtu: Option<u8>,
    pub peer_qpn: Option<u32>,
    pub receive_psn: Option<u32>,
    pub send_psn: Option<u32>,
    pub timeout: Option<u8>,
    pub retries: Option<u8>,
    pub rnr_retries: Option<u8>,
    pub rnr_timer: Option<u8>,
    pub reads_out: Option<u8>,
    pub reads_in: Option<u8>,
}

/// The destination of a datagram.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Destination {
    pub address: AddressVector,
    pub qpn: u32,
    /// With its top bit set, it stands for the sending QP's own.
    pub qkey: u32,
    /// For QP1 only.
    pub pkey_index: u16,
}

/// A request of a send queue, without its [`Operation`] and its memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct SendRequest {
    pub id: u64,
    pub signalled: bool,
    pub solicited: bool,
    pub immediate: Option<u32>,
    /// Unused on a connected QP.
    pub to: Destination,
}

/// What a receive's completion says about the message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Arrival {
    /// On a datagram QP this includes the room for the GRH.
    pub len: u32,
    pub immediate: Option<u32>,
    /// The key that the message has invalidated.
    pub invalidated: Option<u32>,
    pub source_qpn: u32,
    pub slid: u16,
    pub sl: u8,
    pub pkey_index: u16,
    pub port: u8,
    pub has_grh: bool,
}

/// A work completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    /// The work request's.
    pub id: u64,
    /// How it ended.
    pub status: Status,
    /// What the request was.
    pub opcode: Opcode,
    /// The bytes that a request of a send queue has moved.
    pub moved: u32,
    /// `None` for a send. After an error its fields mean nothing.
    pub arrival: Option<Arrival>,
}
