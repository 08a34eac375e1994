// SPDX-License-Identifier: GPL-2.0-only

//! The core's calls about memory regions (MRs). [`layout`](super::layout) defines *new* and *live*.
//!
//! An MR is followed by the provider's data, and by the pinned memory of a process or a null pointer.

use super::super::bindings::{self as c, ib_mr, ib_pd, ib_udata, ib_umem};
use super::layout::{create, parts, Extended};
use super::{errno, unsupported, Provider};
use crate::wire::verbs::Extent;
use core::mem::MaybeUninit;
use core::ptr::null_mut;
use kernel::error::{from_err_ptr, to_result};
use kernel::ffi::{c_int, c_uint};
use kernel::page::PAGE_SIZE;
use kernel::prelude::*;

/// Unlike the other objects, an MR is its driver's to allocate.
type Allocation<T> = MaybeUninit<Extended<ib_mr, (<T as Provider>::Mr, *mut ib_umem)>>;

/// Makes an MR that takes `umem` over, unless it fails.
///
/// # Safety
///
/// `pd` must be a live object of `T`.
unsafe fn new_mr<T: Provider>(
    pd: *mut ib_pd,
    max_pages: usize,
    umem: *mut ib_umem,
) -> Result<*mut ib_mr> {
    let mut allocation = KBox::new(Allocation::<T>::zeroed(), GFP_KERNEL)?;
    let mr = allocation.as_mut_ptr().cast::<ib_mr>();
    // SAFETY: The caller passes a live PD.
    let (_, own_pd) = unsafe { parts::<T, _>(pd) };
    let make = move |provider: &T| {
        let (made, key) = provider.create_mr(own_pd, max_pages)?;
        // SAFETY: Nobody else sees a new MR.
        unsafe { ((*mr).lkey, (*mr).rkey) = (key, key) };
        Ok((made, umem))
    };
    // SAFETY: The allocation is zeroed, has the size of the object, and is shown to nobody. With the device of a
    // live PD it is a new MR.
    to_result(unsafe {
        (*mr).device = (*pd).device;
        create(mr, make)
    })?;
    Ok(KBox::into_raw(allocation).cast())
}

/// # Safety
///
/// `mr` must be a live object of `T`, which nobody uses afterwards.
pub(super) unsafe extern "C" fn dereg_mr<T: Provider>(mr: *mut ib_mr, _: *mut ib_udata) -> c_int {
    // SAFETY: The MR is live until it is freed below.
    let (provider, (own, umem)) = unsafe { parts::<T, _>(mr) };
    provider.destroy_mr(own);
    // SAFETY: The provider no longer touches the pages. `ib_umem_release` takes a null pointer too, and the MR is
    // from `new_mr`.
    unsafe {
        c::shim_umem_release(umem);
        drop(KBox::from_raw(mr.cast::<Allocation<T>>()));
    }
    0
}

/// An MR for all of the kernel's memory would let a peer write anywhere, so there is none.
pub(super) extern "C" fn get_dma_mr(_pd: *mut ib_pd, _access: c_int) -> *mut ib_mr {
    unsupported().to_ptr()
}

/// # Safety
///
/// `pd` must be a live object of `T`.
pub(super) unsafe extern "C" fn alloc_mr<T: Provider>(
    pd: *mut ib_pd,
    kind: c::ib_mr_type,
    max_pages: u32,
) -> *mut ib_mr {
    if kind != c::IB_MR_TYPE_MEM_REG {
        return unsupported().to_ptr();
    }
    // SAFETY: The caller of `ib_alloc_mr` keeps its PD live.
    unsafe { new_mr::<T>(pd, max_pages as usize, null_mut()) }.unwrap_or_else(Error::to_ptr)
}

/// # Safety
///
/// `mr` must be a live object of `T`.
unsafe extern "C" fn set_page<T: Provider>(mr: *mut ib_mr, address: u64) -> c_int {
    // SAFETY: `ib_sg_to_pages` passes the MR that `map_mr_sg` has given it.
    let (provider, (own, _)) = unsafe { parts::<T, _>(mr) };
    errno(provider.add_page(own, address))
}

/// # Safety
///
/// `mr` must be a live object of `T` with its `page_size` set, and `list` must have `count` mapped entries. `offset`
/// must be null or valid.
pub(super) unsafe extern "C" fn map_mr_sg<T: Provider>(
    mr: *mut ib_mr,
    list: *mut c::scatterlist,
    count: c_int,
    offset: *mut c_uint,
) -> c_int {
    // SAFETY: The caller of `ib_map_mr_sg` keeps its MR live.
    let (provider, (own, _)) = unsafe { parts::<T, _>(mr) };
    provider.clear_pages(own);
    // SAFETY: The function asks for what the caller has promised.
    unsafe { c::ib_sg_to_pages(mr, list, count, offset, Some(set_page::<T>)) }
}

/// Pins `len` bytes of the current process from `start` on, and makes an MR of them.
///
/// # Safety
///
/// `pd` must be a live object of `T`, and `iova` must have the same offset in its page as `start`.
unsafe fn register<T: Provider>(
    pd: *mut ib_pd,
    start: u64,
    len: u64,
    iova: u64,
    access: c_int,
) -> Result<*mut ib_mr> {
    let address = usize::try_from(start).map_err(|_| EINVAL)?;
    let size = usize::try_from(len).map_err(|_| EINVAL)?;
    // SAFETY: The PD is live, and so is its device.
    let umem = from_err_ptr(unsafe { c::shim_umem_get((*pd).device, address, size, access) })?;
    // SAFETY: The PD is live, and `umem` is this function's to release until an MR has it.
    let mr = unsafe {
        new_mr::<T>(pd, c::shim_umem_num_pages(umem), umem)
            .inspect_err(|_| c::shim_umem_release(umem))
    }?;
    // SAFETY: The MR is live and nobody else has it. The table of a `struct ib_umem` is mapped, and has whole pages.
    // The core sets the MR's address and length again.
    unsafe {
        let table = &(*umem).sgt_append.sgt;
        (*mr).page_size = PAGE_SIZE as c_uint;
        map_mr_sg::<T>(mr, table.sgl, table.nents as c_int, null_mut());
        let (provider, (own, _)) = parts::<T, _>(mr);
        let extent = Extent {
            iova,
            len,
            page_size: PAGE_SIZE as u32,
            access,
        };
        provider
            .enable_mr(own, extent)
            .inspect_err(|_| _ = dereg_mr::<T>(mr, null_mut()))?;
    }
    Ok(mr)
}

/// `reg_user_mr`, with the arguments that this kernel passes.
pub(super) trait RegUserMr<T> {
    const FUNCTION: Self;
}

/// # Safety
///
/// As for [`register`].
unsafe extern "C" fn reg_user_mr<T: Provider>(
    pd: *mut ib_pd,
    start: u64,
    len: u64,
    iova: u64,
    access: c_int,
    _: *mut ib_udata,
) -> *mut ib_mr {
    // SAFETY: uverbs holds the PD, and has compared the offsets.
    unsafe { register::<T>(pd, start, len, iova, access) }.unwrap_or_else(Error::to_ptr)
}

/// # Safety
///
/// As for [`register`].
unsafe extern "C" fn reg_user_mr_with_dmah<T: Provider, Dmah>(
    pd: *mut ib_pd,
    start: u64,
    len: u64,
    iova: u64,
    access: c_int,
    _: *mut Dmah,
    udata: *mut ib_udata,
) -> *mut ib_mr {
    // SAFETY: The conditions are the same. With no `alloc_dmah`, there is no DMA handle to heed.
    unsafe { reg_user_mr::<T>(pd, start, len, iova, access, udata) }
}

impl<T: Provider> RegUserMr<T>
    for unsafe extern "C" fn(*mut ib_pd, u64, u64, u64, c_int, *mut ib_udata) -> *mut ib_mr
{
    const FUNCTION: Self = reg_user_mr::<T>;
}

impl<T: Provider, Dmah> RegUserMr<T>
    for unsafe extern "C" fn(
        *mut ib_pd,
        u64,
        u64,
        u64,
        c_int,
        *mut Dmah,
        *mut ib_udata,
    ) -> *mut ib_mr
{
    const FUNCTION: Self = reg_user_mr_with_dmah::<T, Dmah>;
}
