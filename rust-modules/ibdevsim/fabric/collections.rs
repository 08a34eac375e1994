// SPDX-License-Identifier: GPL-2.0-only

//! Collections of a fixed capacity. They allocate once, and touch memory only as they fill.

use crate::platform::{self, Storage};
use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

/// `len` values of `value`.
pub(super) fn table<T: Clone>(len: usize, value: T) -> Option<Storage<T>> {
    let mut storage = platform::allocate(len)?;
    (0..len).for_each(|_| platform::append(&mut storage, value.clone()));
    Some(storage)
}

/// A queue.
pub(super) struct Ring<T> {
    storage: Storage<T>,
    capacity: usize,
    head: usize,
    len: usize,
}

impl<T: Copy> Ring<T> {
    pub(super) fn new(capacity: usize) -> Option<Self> {
        Some(Self {
            storage: platform::allocate(capacity)?,
            capacity,
            head: 0,
            len: 0,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn is_full(&self) -> bool {
        self.len == self.capacity
    }

    fn slot(&self, index: usize) -> usize {
        let slot = self.head + index;
        slot.checked_sub(self.capacity).unwrap_or(slot)
    }

    /// Returns whether there was room.
    pub(super) fn push(&mut self, value: T) -> bool {
        if self.is_full() {
            return false;
        }
        let slot = self.slot(self.len);
        match self.storage.get_mut(slot) {
            Some(old) => *old = value,
            None => platform::append(&mut self.storage, value),
        }
        self.len += 1;
        true
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        let value = *self.iter().next()?;
        self.head = self.slot(1);
        self.len -= 1;
        Some(value)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        (0..self.len).map(|index| &self.storage[self.slot(index)])
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        for _ in 0..self.len {
            if let Some(value) = self.pop().filter(&mut keep) {
                self.push(value);
            }
        }
    }

    pub(super) fn clear(&mut self) {
        (self.head, self.len) = (0, 0);
    }
}

/// Values by a small id, which is free again once its value is removed.
pub(super) struct Slab<T> {
    slots: Storage<Option<T>>,
    capacity: usize,
}

impl<T> Slab<T> {
    pub(super) fn new(capacity: usize) -> Option<Self> {
        Some(Self {
            slots: platform::allocate(capacity)?,
            capacity,
        })
    }

    /// The id that the next value gets, if there is room.
    pub(super) fn vacancy(&self) -> Option<usize> {
        let id = self
            .slots
            .iter()
            .position(Option::is_none)
            .unwrap_or(self.slots.len());
        (id < self.capacity).then_some(id)
    }

    /// Fills the [`Slab::vacancy`] `id`.
    pub(super) fn fill(&mut self, id: usize, value: T) {
        match self.slots.get_mut(id) {
            Some(slot) => *slot = Some(value),
            None => platform::append(&mut self.slots, Some(value)),
        }
    }

    pub(super) fn remove(&mut self, id: usize) -> Option<T> {
        self.slots.get_mut(id)?.take()
    }

    pub(super) fn get(&self, id: usize) -> Option<&T> {
        self.slots.get(id)?.as_ref()
    }

    /// Every id that has ever been in use. Unlike [`Slab::iter`], it borrows nothing.
    pub(super) fn ids(&self) -> core::ops::Range<usize> {
        0..self.slots.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.slots
            .iter()
            .enumerate()
            .filter_map(|(id, slot)| Some((id, slot.as_ref()?)))
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut T)> {
        self.slots
            .iter_mut()
            .enumerate()
            .filter_map(|(id, slot)| Some((id, slot.as_mut()?)))
    }

    /// Only for values that own no memory: the caller may be in atomic context.
    pub(super) fn retain(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        for slot in self.slots.iter_mut() {
            slot.take_if(|value| !keep(value));
        }
    }
}

impl<T> Index<usize> for Slab<T> {
    type Output = T;

    fn index(&self, id: usize) -> &T {
        self.slots[id].as_ref().expect("a live id")
    }
}

impl<T> IndexMut<usize> for Slab<T> {
    fn index_mut(&mut self, id: usize) -> &mut T {
        self.slots[id].as_mut().expect("a live id")
    }
}

/// Names one `T`, and nothing once that is destroyed. Only the model can make one.
pub struct Id<T>(usize, PhantomData<fn() -> T>);

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T> Id<T> {
    /// Its place, with a serial number above that.
    pub(super) fn number(self) -> usize {
        self.0
    }
}

/// Values by an id that is not given out again, so that a stale id names no later value.
pub(super) struct Registry<T> {
    /// Each with its id.
    places: Slab<(Id<T>, T)>,
    /// What the next id has above its place.
    serial: usize,
}

impl<T> Registry<T> {
    /// `capacity` must be a power of two.
    pub(super) fn new(capacity: usize) -> Option<Self> {
        Some(Self {
            places: Slab::new(capacity)?,
            serial: 0,
        })
    }

    /// A number below the capacity, which no two live values share.
    pub(super) fn place(&self, id: Id<T>) -> usize {
        id.0 & (self.places.capacity - 1)
    }

    /// The id that the next value gets, if there is room.
    pub(super) fn vacancy(&self) -> Option<Id<T>> {
        Some(Id(self.serial | self.places.vacancy()?, PhantomData))
    }

    /// Fills the [`Registry::vacancy`] `id`.
    pub(super) fn fill(&mut self, id: Id<T>, value: T) {
        self.serial = self.serial.wrapping_add(self.places.capacity);
        self.places.fill(self.place(id), (id, value));
    }

    pub(super) fn remove(&mut self, id: Id<T>) -> Option<T> {
        self.get(id)?;
        Some(self.places.remove(self.place(id))?.1)
    }

    pub(super) fn get(&self, id: Id<T>) -> Option<&T> {
        let (own, value) = self.at(self.place(id))?;
        (own == id).then_some(value)
    }

    /// Every place that has ever been in use.
    pub(super) fn places(&self) -> core::ops::Range<usize> {
        self.places.ids()
    }

    /// The value at a place, with its id.
    pub(super) fn at(&self, place: usize) -> Option<(Id<T>, &T)> {
        self.places.get(place).map(|(id, value)| (*id, value))
    }
}

/// A panic, since its stack shows who has kept the object.
const STALE: &str = "an object is used after it was destroyed";

impl<T> Index<Id<T>> for Registry<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        self.get(id).expect(STALE)
    }
}

impl<T> IndexMut<Id<T>> for Registry<T> {
    fn index_mut(&mut self, id: Id<T>) -> &mut T {
        self.get(id).expect(STALE);
        let place = self.place(id);
        &mut self.places[place].1
    }
}
