// SPDX-License-Identifier: GPL-2.0-only

//! One KUnit suite for each test, so that each can be started alone through debugfs.
//!
//! C header: [`include/kunit/test.h`](srctree/include/kunit/test.h)

use super::{Failure, Outcome, Test};
use crate::rdma::bindings;
use crate::rdma::client::Device;
use core::cell::{Cell, UnsafeCell};
use core::fmt::Arguments;
use core::mem::zeroed;
use kernel::bindings::{kunit, kunit_case, kunit_suite};
use kernel::prelude::*;

/// Declares the tests of a file. `docs/writing-tests.md` describes the table.
#[macro_export]
macro_rules! tests {
    ($group:literal $defaults:tt $($name:ident $properties:tt)*) => {$(
        #[allow(unsafe_code)]
        const _: () = {
            use $crate::kunit_helpers::suite::{Body, Cases, Suite};
            struct This;
            impl Body for This {
                const RUN: fn(&$crate::kunit_helpers::Test<'_>) -> $crate::kunit_helpers::Outcome = $name;
            }
            static CASES: Cases = Cases::new::<This>();
            static SUITE: Suite = Suite::new(concat!($group, ".", stringify!($name)), &CASES);
            #[used(compiler)]
            #[link_section = ".kunit_test_suites"]
            static ENTRY: &Suite = &SUITE;
        };
    )*};
}

/// Names a test's function to [`Cases::new`].
pub trait Body {
    /// The function.
    const RUN: fn(&Test<'_>) -> Outcome;
}

/// One case, named `run`, and the empty one that ends the list.
pub struct Cases(UnsafeCell<[kunit_case; 2]>);

// SAFETY: Rust never touches the cases once they are made, and KUnit runs one suite at a time,
// under `kunit_run_lock`.
unsafe impl Sync for Cases {}

impl Cases {
    /// The case that runs `B`.
    pub const fn new<B: Body>() -> Self {
        // SAFETY: Each member of a case is a number, a pointer or an `Option` of a function, so
        // zero is valid.
        let mut cases: [kunit_case; 2] = unsafe { zeroed() };
        cases[0].name = c"run".to_bytes().as_ptr().cast();
        cases[0].run_case = Some(run_case::<B>);
        // KUnit warns of any other case that takes two seconds, as one can on a busy host.
        cases[0].attr.speed = kernel::bindings::kunit_speed_KUNIT_SPEED_SLOW;
        Self(UnsafeCell::new(cases))
    }
}

/// A `struct kunit_suite`.
#[repr(transparent)]
pub struct Suite(UnsafeCell<kunit_suite>);

// SAFETY: Rust never touches the suite once it is made, and KUnit runs one suite at a time, under
// `kunit_run_lock`.
unsafe impl Sync for Suite {}

impl Suite {
    /// The suite of `cases`.
    pub const fn new(name: &str, cases: &'static Cases) -> Self {
        // SAFETY: A suite holds only numbers, pointers and `Option`s of functions, so zero is
        // valid.
        let mut suite: kunit_suite = unsafe { zeroed() };
        assert!(name.len() < suite.name.len());
        let mut i = 0;
        while i < name.len() {
            suite.name[i] = name.as_bytes()[i];
            i += 1;
        }
        suite.test_cases = cases.0.get().cast();
        Self(UnsafeCell::new(suite))
    }
}

/// The log of a running case. The guest driver reads its lines back from debugfs.
///
/// # Invariants
///
/// The pointer is to the case that this thread is running. Only [`run_case`] makes a value, and it
/// lends that out.
pub(super) struct Log(*mut bindings::kunit);

impl Log {
    fn line(&self, text: Arguments<'_>) {
        // SAFETY: By the type's invariant the case is running. The shim prints the pointer with
        // `%pA`, which takes `Arguments`, before it returns.
        unsafe { bindings::shim_kunit_log(self.0, (&raw const text).cast()) }
    }

    /// Says where a check has failed.
    pub(super) fn place(&self, place: &core::panic::Location<'_>) {
        let file = place
            .file()
            .rsplit("rust-modules/")
            .next()
            .unwrap_or_default();
        self.line(format_args!(
            "failed at rust-modules/{file}:{}",
            place.line()
        ));
    }

    fn set_failure(&self) {
        // SAFETY: By the type's invariant the case is running.
        unsafe { bindings::shim_kunit_set_failure(self.0) }
    }

    pub(super) fn failure(&self, signature: Arguments<'_>, message: Arguments<'_>) {
        self.line(format_args!("signature: {signature}"));
        self.line(format_args!("message: {message}"));
        self.set_failure();
    }
}

/// # Safety
///
/// `case` must be the case that KUnit is running on this thread.
unsafe extern "C" fn run_case<B: Body>(case: *mut kunit) {
    // INVARIANT: KUnit keeps the case until this function returns.
    let log = Log(case.cast());
    if let Err(error) = run(&log, B::RUN) {
        log.line(format_args!("set-up failed: {error:?}"));
        log.set_failure();
    }
}

fn run(log: &Log, body: fn(&Test<'_>) -> Outcome) -> Result {
    let mut parameters = bindings::shim_parameters::default();
    // SAFETY: `parameters` is a local, and the shim writes only within it.
    unsafe { bindings::shim_read_parameters(&mut parameters) };
    let device = core::ffi::CStr::from_bytes_until_nul(&parameters.device).map_err(|_| EINVAL)?;
    let test = Test {
        port: Device::open(device.to_str().map_err(|_| EINVAL)?.trim())?.port(1)?,
        timeout_ms: parameters.timeout_ms,
        log,
        random: Cell::new(parameters.seed),
        checks: Cell::new(0),
    };
    match body(&test) {
        Ok(()) => log.line(format_args!("checks: {}", test.checks.get())),
        Err(Failure::Logged) => {}
        Err(Failure::Call(error, at)) => log.failure(
            format_args!("unexpected {error:?}"),
            format_args!("expected success, got {error:?} on line {}", at.line()),
        ),
    }
    Ok(())
}
