// SPDX-License-Identifier: GPL-2.0-only

//! Which packets a fault chooses, and what it does to them.

use super::super::verbs::{named, Status};
use super::{option, Effect, Node, PortId, Rule};
use core::fmt;

named! {
    /// The kinds of traffic that a fault can choose among.
    Kind {
        Smp = 0 "smp",
        Gmp = 1 "gmp",
        Ud = 2 "ud",
        Multicast = 3 "multicast",
        Rc = 4 "rc",
    }
}

/// What a fault does to a packet. Each has a method of [`Packets`], which describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Action {
    Watch,
    Drop,
    Duplicate,
    Corrupt,
    Delay(u32),
    Hold,
    Stall,
    Refuse(u16),
    SendError(Status),
    ReceiveError(Status),
}

impl Action {
    /// The action's name in controls and records.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Watch => "watch",
            Self::Drop => "drop",
            Self::Duplicate => "duplicate",
            Self::Corrupt => "corrupt",
            Self::Delay(_) => "delay",
            Self::Hold => "hold",
            Self::Stall => "stall",
            Self::Refuse(_) => "refuse",
            Self::SendError(_) => "send_error",
            Self::ReceiveError(_) => "recv_error",
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Self::Watch
            | Self::Drop
            | Self::Duplicate
            | Self::Corrupt
            | Self::Hold
            | Self::Stall => Ok(()),
            Self::Delay(ms) => write!(f, "={ms}"),
            Self::Refuse(status) => write!(f, "={status:#x}"),
            Self::SendError(status) | Self::ReceiveError(status) => write!(f, "={}", status.name()),
        }
    }
}

/// Bytes that a payload must have at an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    offset: u16,
    len: u8,
    bytes: [u8; Self::MAX_LEN],
}

impl Pattern {
    /// The most bytes that a pattern can have.
    pub const MAX_LEN: usize = 16;

    /// A pattern of `wanted`, unless that is empty or too long.
    pub fn new(offset: u16, wanted: &[u8]) -> Option<Self> {
        let mut bytes = [0; Self::MAX_LEN];
        bytes.get_mut(..wanted.len())?.copy_from_slice(wanted);
        let len = wanted.len() as u8;
        (len != 0).then_some(Self { offset, len, bytes })
    }

    /// Whether `payload` has the bytes.
    pub fn is_in(&self, payload: &[u8]) -> bool {
        payload
            .get(self.offset.into()..)
            .is_some_and(|rest| rest.starts_with(self.wanted()))
    }

    fn wanted(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.offset)?;
        self.wanted()
            .iter()
            .try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// A choice of packets, such as `Packets::UD.from(PORT_A)`. A field that is `None` takes any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)] // Each field has a method or constants below.
pub struct Packets {
    pub kind: Option<Kind>,
    pub from: Option<Node>,
    pub to: Option<Node>,
    pub dlid: Option<u16>,
    pub qpn: Option<u32>,
    pub class: Option<u8>,
    pub method: Option<u8>,
    pub attribute: Option<u16>,
    pub bytes: Option<Pattern>,
}

/// Ways to narrow the choice.
impl Packets {
    /// Every packet.
    pub const ALL: Self = Self {
        kind: None,
        from: None,
        to: None,
        dlid: None,
        qpn: None,
        class: None,
        method: None,
        attribute: None,
        bytes: None,
    };
    /// Subnet management packets, which QP0 sends.
    pub const SMP: Self = Self::ALL.kind(Kind::Smp);
    /// General management packets, which go to QP1.
    pub const GMP: Self = Self::ALL.kind(Kind::Gmp);
    /// Unicast datagrams that are not MADs.
    pub const UD: Self = Self::ALL.kind(Kind::Ud);
    /// Datagrams to a multicast group.
    pub const MULTICAST: Self = Self::ALL.kind(Kind::Multicast);
    /// The messages of reliable connections.
    pub const RC: Self = Self::ALL.kind(Kind::Rc);

    /// The MADs of a management class.
    pub const fn mads(class: u8) -> Self {
        Self {
            class: Some(class),
            ..Self::ALL
        }
    }

    /// Only packets of this kind.
    pub const fn kind(self, kind: Kind) -> Self {
        Self {
            kind: Some(kind),
            ..self
        }
    }

    /// Only packets that `port` sends.
    pub const fn from(self, port: PortId) -> Self {
        Self {
            from: Some(Node::Port(port)),
            ..self
        }
    }

    /// Only packets to the LID of `port`.
    pub const fn to(self, port: PortId) -> Self {
        Self {
            to: Some(Node::Port(port)),
            ..self
        }
    }

    /// Only packets that the switch sends, such as the answers of the built-in SA.
    pub const fn sent_by_switch(self) -> Self {
        Self {
            from: Some(Node::Switch),
            ..self
        }
    }

    /// Only packets to the LID of the switch, such as requests to the built-in SA.
    pub const fn to_switch(self) -> Self {
        Self {
            to: Some(Node::Switch),
            ..self
        }
    }

    /// Only packets with this destination LID.
    pub const fn dlid(self, dlid: u16) -> Self {
        Self {
            dlid: Some(dlid),
            ..self
        }
    }

    /// Only packets with this destination QP.
    pub const fn qp(self, qpn: u32) -> Self {
        Self {
            qpn: Some(qpn),
            ..self
        }
    }

    /// Only MADs with this method.
    pub const fn method(self, method: u8) -> Self {
        Self {
            method: Some(method),
            ..self
        }
    }

    /// Only MADs with this attribute id.
    pub const fn attribute(self, attribute: u16) -> Self {
        Self {
            attribute: Some(attribute),
            ..self
        }
    }

    /// Only packets whose payload has these 1 to 16 `bytes` at `offset`.
    pub fn bytes<const N: usize>(self, offset: u16, bytes: [u8; N]) -> Self {
        const { assert!(N != 0 && N <= Pattern::MAX_LEN) };
        Self {
            bytes: Pattern::new(offset, &bytes),
            ..self
        }
    }

    pub(super) fn write_options(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        option(f, "kind", self.kind.map(Kind::name))?;
        option(f, "from", self.from)?;
        option(f, "to", self.to)?;
        option(f, "dlid", self.dlid)?;
        option(f, "qp", self.qpn)?;
        option(f, "class", self.class)?;
        option(f, "method", self.method)?;
        option(f, "attribute", self.attribute)?;
        option(f, "bytes", self.bytes)
    }
}

/// The rules that act on the chosen packets.
impl Packets {
    /// Does `action` to each packet.
    pub const fn apply(self, action: Action) -> Rule {
        Rule::new(Effect::Packet(action, self))
    }

    /// Only counts the packets.
    pub const fn watch(self) -> Rule {
        self.apply(Action::Watch)
    }

    /// Loses the packets.
    pub const fn drop(self) -> Rule {
        self.apply(Action::Drop)
    }

    /// Inverts the byte in the middle of each payload.
    pub const fn corrupt(self) -> Rule {
        self.apply(Action::Corrupt)
    }

    /// Delivers each datagram twice.
    pub const fn duplicate(self) -> Rule {
        self.apply(Action::Duplicate)
    }

    /// Delivers each packet `ms` milliseconds late.
    pub const fn delay_ms(self, ms: u32) -> Rule {
        self.apply(Action::Delay(ms))
    }

    /// Keeps the packets until the fault is released. A datagram's send completes meanwhile.
    pub const fn hold(self) -> Rule {
        self.apply(Action::Hold)
    }

    /// Stops the sender's queue at the packet until the fault is released.
    pub const fn stall(self) -> Rule {
        self.apply(Action::Stall)
    }

    /// Answers each MAD request with `status`, in the name of its destination.
    pub const fn refuse(self, status: u16) -> Rule {
        self.apply(Action::Refuse(status))
    }

    /// Completes each send with an error.
    pub const fn send_error(self, status: Status) -> Rule {
        self.apply(Action::SendError(status))
    }

    /// Completes each receive with an error.
    pub const fn receive_error(self, status: Status) -> Rule {
        self.apply(Action::ReceiveError(status))
    }
}
