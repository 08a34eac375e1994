// SPDX-License-Identifier: GPL-2.0-only

//! Memory regions (MRs), and the checks of keys, bounds and rights.

use super::super::collections::Registry;
use super::super::faults::Verb;
use super::super::{require, Error, Fabric, Memory, Result};
use super::queues::NO_MEMORY;
use super::{Domain, MrId, User, FULL};
use crate::platform::{self, Storage};
use crate::wire::verbs::{access, Extent, Remote};

/// The key by which the kernel's requests name any memory by its DMA address. No peer can use it.
pub const LOCAL_DMA_LKEY: u32 = 0x1b51;
/// The most pages of a fast registration.
pub const MAX_FAST_PAGES: u32 = 512;

/// For the whole fabric.
const MAX_MRS: usize = 8192;

/// Contiguous bytes that have passed the checks. Only those checks can make one.
///
/// They are either named by a posted request of the kernel, with the local DMA key, or lie in the pages of an MR
/// that is valid.
pub struct Span {
    address: u64,
    len: usize,
}

impl Span {
    /// The DMA address of its first byte, and the number of its bytes.
    pub fn place(&self) -> (u64, usize) {
        (self.address, self.len)
    }
}

/// An MR.
pub struct Region {
    adapter: u8,
    domain: Domain,
    /// The part of its key that its owner may choose.
    variant: u8,
    /// `None` while it is free for a registration.
    extent: Option<Extent>,
    pages: Storage<u64>,
    max_pages: usize,
}

impl Region {
    /// Allocates one that is free, and has room for `max_pages`.
    pub fn new(adapter: u8, domain: Domain, max_pages: usize) -> Result<Self> {
        require(
            domain.user == User::Process || (1..=MAX_FAST_PAGES as usize).contains(&max_pages),
            Error::Invalid("no MR has that size"),
        )?;
        Ok(Self {
            adapter,
            domain,
            variant: 0,
            extent: None,
            pages: platform::allocate(max_pages).ok_or(NO_MEMORY)?,
            max_pages,
        })
    }

    fn register(&mut self, extent: Extent) -> Option<()> {
        let page_size = u64::from(extent.page_size);
        let end = extent
            .len
            .checked_add(extent.iova & page_size.wrapping_sub(1))?;
        let is_mapped = page_size.is_power_of_two() && end <= self.pages.len() as u64 * page_size;
        let writes = extent.access & (access::WRITE | access::ATOMIC) != 0;
        let has_rights = !writes || extent.access & access::LOCAL_WRITE != 0;
        (self.extent.is_none() && is_mapped && has_rights).then(|| self.extent = Some(extent))
    }
}

/// A key has 24 bits for its MR. The top one keeps it apart from [`LOCAL_DMA_LKEY`].
fn key_of(id: MrId, variant: u8) -> u32 {
    1 << 31 | (id.number() as u32) << 8 | u32::from(variant)
}

/// Bytes that a key gives access to.
pub(super) struct Window<'a> {
    /// With the shift of their size. Without pages, `start` is a DMA address.
    pages: Option<(&'a [u64], u32)>,
    start: u64,
    len: usize,
}

impl Window<'_> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The first contiguous part of `len` bytes at `offset`.
    fn span(&self, offset: usize, len: usize) -> Span {
        assert!(offset + len <= self.len);
        let position = self.start.wrapping_add(offset as u64);
        let Some((pages, shift)) = self.pages else {
            return Span {
                address: position,
                len,
            };
        };
        let within = (position & ((1 << shift) - 1)) as usize;
        Span {
            address: pages[(position >> shift) as usize] + within as u64,
            len: len.min((1 << shift) - within),
        }
    }

    pub(super) fn read(&self, memory: &impl Memory, offset: usize, to: &mut [u8]) {
        let mut done = 0;
        while done < to.len() {
            let span = self.span(offset + done, to.len() - done);
            let part = &mut to[done..][..span.len];
            done += span.len;
            memory.read(span, part);
        }
    }

    pub(super) fn write(&self, memory: &impl Memory, offset: usize, from: &[u8]) {
        let mut done = 0;
        while done < from.len() {
            let span = self.span(offset + done, from.len() - done);
            let part = &from[done..][..span.len];
            done += span.len;
            memory.write(span, part);
        }
    }
}

pub(super) struct Regions(Registry<Region>);

impl Regions {
    pub(super) fn new() -> Option<Self> {
        Registry::new(MAX_MRS).map(Self)
    }

    /// The MR of `domain` that has this key, or would with another variant.
    fn find(&self, domain: Domain, key: u32) -> Option<MrId> {
        let (id, region) = self.0.at((key >> 8) as usize % MAX_MRS)?;
        (key_of(id, key as u8) == key && region.domain == domain).then_some(id)
    }

    /// The `len` bytes at a place of an MR, if its key gives a QP of `domain` these `rights` to them.
    pub(super) fn open(
        &self,
        domain: Domain,
        at: Remote,
        len: usize,
        rights: i32,
    ) -> Option<Window<'_>> {
        // No key is needed for no bytes.
        if len == 0
            || at.key == LOCAL_DMA_LKEY && domain.user == User::Kernel && rights & access::ALL == 0
        {
            return Some(Window {
                pages: None,
                start: at.address,
                len,
            });
        }
        let region = &self.0[self.find(domain, at.key)?];
        let extent = region.extent.filter(|_| region.variant == at.key as u8)?;
        let offset = at.address.checked_sub(extent.iova)?;
        let is_inside = offset.checked_add(len as u64)? <= extent.len;
        (is_inside && extent.access & rights == rights).then(|| Window {
            pages: Some((&region.pages[..], extent.page_size.trailing_zeros())),
            start: offset + (extent.iova & u64::from(extent.page_size - 1)),
            len,
        })
    }

    /// Carries a fast registration out.
    pub(super) fn register(&mut self, domain: Domain, key: u32, extent: Extent) -> Option<()> {
        let id = self
            .find(domain, key)
            .filter(|_| domain.user == User::Kernel)?;
        self.0[id].register(extent)?;
        self.0[id].variant = key as u8;
        Some(())
    }

    /// Undoes a fast registration. A process's MR stays valid until it is destroyed.
    pub(super) fn invalidate(&mut self, domain: Domain, key: u32) -> Option<()> {
        let id = self
            .find(domain, key)
            .filter(|_| domain.user == User::Kernel)?;
        let region = &mut self.0[id];
        (region.extent.is_none() || region.variant == key as u8).then(|| region.extent = None)
    }

    pub(super) fn revoke_all(&mut self, adapter: u8) {
        for place in self.0.places() {
            if let Some((id, _)) = self
                .0
                .at(place)
                .filter(|(_, region)| region.adapter == adapter)
            {
                self.0[id].extent = None;
            }
        }
    }
}

impl Fabric {
    /// Adds an MR, and returns its id and its key.
    pub fn create_mr(&mut self, region: &mut Option<Region>) -> Result<(MrId, u32)> {
        let adapter = region.as_ref().ok_or(NO_MEMORY)?.adapter;
        self.admit(adapter, Verb::RegMr, |usage, limits| {
            usage.mrs < limits.max_mr
        })?;
        let regions = &mut self.objects.regions.0;
        let id = regions.vacancy().ok_or(FULL)?;
        regions.fill(id, region.take().ok_or(NO_MEMORY)?);
        self.objects.usage_mut(adapter).mrs += 1;
        Ok((id, key_of(id, 0)))
    }

    /// Starts a new list of pages. A registration that has yet to be invalidated no longer covers any byte.
    pub fn clear_pages(&mut self, id: MrId) {
        let region = &mut self.objects.regions.0[id];
        region.pages.clear();
        region.extent = region.extent.map(|extent| Extent { len: 0, ..extent });
    }

    /// Adds the page at this DMA address to the list.
    pub fn add_page(&mut self, id: MrId, address: u64) -> Result {
        let region = &mut self.objects.regions.0[id];
        require(
            region.pages.len() < region.max_pages,
            Error::Exhausted("the MR has no room for another page"),
        )?;
        platform::append(&mut region.pages, address);
        Ok(())
    }

    /// Makes a process's MR valid.
    pub fn enable_mr(&mut self, id: MrId, extent: Extent) -> Result {
        let registered = self.objects.regions.0[id].register(extent);
        registered.ok_or(Error::Invalid("no MR can have that extent"))
    }

    /// Removes an MR. Its pages are not touched again.
    pub fn destroy_mr(&mut self, id: MrId) -> Option<Region> {
        let region = self.objects.regions.0.remove(id)?;
        self.objects.usage_mut(region.adapter).mrs -= 1;
        Some(region)
    }
}
