// SPDX-License-Identifier: GPL-2.0-only

//! Which calls of the verbs a fault chooses, to fail them or to put them to sleep.

use super::super::verbs::named;
use super::{Effect, Rule};

/// The errno of a failed verb unless its rule names another.
pub(super) const ENOMEM: i32 = 12;

named! {
    /// The verbs that can be made to fail. Those that destroy cannot: the kernel takes that for a bug.
    Verb {
        AllocPd = 0 "alloc_pd",
        CreateAh = 1 "create_ah",
        CreateCq = 2 "create_cq",
        CreateSrq = 3 "create_srq",
        CreateQp = 4 "create_qp",
        ModifyQp = 5 "modify_qp",
        AttachMcast = 6 "attach_mcast",
        PostSend = 7 "post_send",
        PostRecv = 8 "post_recv",
        PostSrqRecv = 9 "post_srq_recv",
        RegMr = 10 "reg_mr",
    }
}

named! {
    /// The verbs that a fault can put to sleep.
    Gate {
        CreateAh = 0 "create_ah",
        DestroyQp = 1 "destroy_qp",
    }
}

/// A choice among the calls of a [`Verb`] or a [`Gate`], such as `Verb::CreateQp.on(0)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Calls<V> {
    /// What is called.
    pub verb: V,
    /// The HCA on which it is called. `None` takes any.
    pub adapter: Option<u8>,
}

impl<V: PartialEq> Calls<V> {
    /// Whether a call of `verb` on `adapter` is among the chosen ones.
    pub fn include(&self, verb: V, adapter: u8) -> bool {
        self.verb == verb && self.adapter.is_none_or(|own| own == adapter)
    }
}

macro_rules! choices {
    ($($verbs:ident),*) => {$(
        impl $verbs {
            /// The calls of this verb on one HCA.
            pub const fn on(self, adapter: u8) -> Calls<Self> {
                Calls { verb: self, adapter: Some(adapter) }
            }

            /// The calls of this verb on every HCA.
            pub const fn anywhere(self) -> Calls<Self> {
                Calls { verb: self, adapter: None }
            }
        }
    )*};
}

choices!(Verb, Gate);

impl Calls<Verb> {
    /// Fails the calls with `ENOMEM`.
    pub const fn fail(self) -> Rule {
        self.fail_with(ENOMEM)
    }

    /// Fails the calls with a positive `errno`.
    pub const fn fail_with(self, errno: i32) -> Rule {
        Rule::new(Effect::Fail(self, errno))
    }
}

impl Calls<Gate> {
    /// Puts the callers to sleep until the fault is released.
    pub const fn block(self) -> Rule {
        Rule::new(Effect::Block(self))
    }
}
