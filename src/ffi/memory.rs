//! Memory that C borrows: it stays where it is until its owner is freed.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char};
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::AtomicPtr;

use once_cell::race::OnceBox;

/// Replaces each NUL, which the ledger's text may contain and a C string may not.
pub(super) fn c_string(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).unwrap_or_else(|cause| {
        c_string(String::from_utf8_lossy(&cause.into_vec()).replace('\0', "\u{fffd}"))
    })
}

/// A number for a record, where -1 is unknown.
pub(super) fn number<T: From<i8>>(value: Option<impl TryInto<T>>) -> T {
    let known = value.and_then(|value| value.try_into().ok());
    known.unwrap_or(T::from(-1))
}

/// Holds what the pointers in a record point to.
#[derive(Default)]
pub(super) struct Arena {
    lists: Vec<Box<dyn Send + Sync>>,
    texts: Vec<CString>,
    /// If present, it takes the place of `texts`.
    distinct_texts: Option<BTreeSet<CString>>,
}

impl Arena {
    /// Keeps equal texts once, for many records that repeat a few names.
    pub(super) fn sharing_texts() -> Self {
        Self {
            distinct_texts: Some(BTreeSet::new()),
            ..Self::default()
        }
    }

    pub(super) fn keep<T: Send + Sync + 'static>(&mut self, items: Vec<T>) -> *const T {
        if items.is_empty() {
            return ptr::null();
        }
        let first = items.as_ptr();
        self.lists.push(Box::new(items));
        first
    }

    pub(super) fn text(&mut self, text: &(impl ToString + ?Sized)) -> *const c_char {
        let text = c_string(text.to_string());
        let Some(distinct) = &mut self.distinct_texts else {
            self.texts.push(text);
            return self.texts[self.texts.len() - 1].as_ptr();
        };
        if !distinct.contains(&text) {
            distinct.insert(text.clone());
        }
        distinct
            .get(&text)
            .map_or(ptr::null(), |kept| kept.as_ptr())
    }

    pub(super) fn optional_text(&mut self, text: Option<impl ToString>) -> *const c_char {
        text.map_or(ptr::null(), |text| self.text(&text))
    }

    pub(super) fn texts(&mut self, texts: &[impl std::fmt::Display]) -> *const *const c_char {
        let pointers = texts.iter().map(|text| self.text(text)).collect();
        self.keep_pointers(pointers)
    }

    pub(super) fn each<S, R>(&mut self, items: &[S], record: fn(&S, &mut Self) -> R) -> Vec<R> {
        items.iter().map(|item| record(item, self)).collect()
    }

    /// Points to one record, or is NULL.
    pub(super) fn record<S, R: Send + Sync + 'static>(
        &mut self,
        item: Option<&S>,
        record: fn(&S, &mut Self) -> R,
    ) -> *const R {
        let records = Vec::from_iter(item.map(|item| record(item, self)));
        self.keep(records)
    }

    pub(super) fn records<S, R: Send + Sync + 'static>(
        &mut self,
        items: &[S],
        record: fn(&S, &mut Self) -> R,
    ) -> *const *const R {
        let records = self.each(items, record);
        self.list(records)
    }

    /// Lists records by pointer, so that a later version can add fields without breaking C's indexing.
    pub(super) fn list<R: Send + Sync + 'static>(&mut self, records: Vec<R>) -> *const *const R {
        let pointers = records.iter().map(ptr::from_ref).collect();
        self.keep(records);
        self.keep_pointers(pointers)
    }

    /// `AtomicPtr` has a raw pointer's layout, and unlike it is Send and Sync.
    fn keep_pointers<T: 'static>(&mut self, pointers: Vec<*const T>) -> *const *const T {
        let shareable = pointers.iter().map(|to| AtomicPtr::new(to.cast_mut()));
        self.keep(shareable.collect()).cast()
    }
}

/// A record and the memory that it points to. The record comes first, so both have one address.
#[repr(C)]
pub(super) struct Owned<T> {
    record: T,
    arena: Arena,
}

impl<T> Owned<T> {
    pub(super) fn new(build: impl FnOnce(&mut Arena) -> T) -> Self {
        let mut arena = Arena::default();
        let record = build(&mut arena);
        Self { record, arena }
    }

    /// Builds a record for C to own, until C passes it back to `from_raw`.
    pub(super) fn leak(build: impl FnOnce(&mut Arena) -> T) -> *mut T {
        Box::into_raw(Box::new(Self::new(build))).cast()
    }

    /// # Safety
    /// `record` is NULL, or came from `leak` and is not used again.
    pub(super) unsafe fn from_raw(record: *mut T) -> Option<Box<Self>> {
        // SAFETY: it is not NULL, and the caller promises the rest.
        (!record.is_null()).then(|| unsafe { Box::from_raw(record.cast()) })
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.record
    }
}

/// A small map that only grows. It has no lock, so a forked child cannot inherit it locked.
pub(super) struct AppendOnlyMap<K, V>(OnceBox<(K, V, Self)>);

impl<K, V> Default for AppendOnlyMap<K, V> {
    fn default() -> Self {
        Self(OnceBox::new())
    }
}

impl<K: Copy + PartialEq, V> AppendOnlyMap<K, V> {
    pub(super) fn get_or_insert(&self, key: K, make: impl Fn() -> V) -> &V {
        let mut rest = self;
        loop {
            let entry = || Box::new((key, make(), Self::default()));
            let (found, value, next) = rest.0.get_or_init(entry);
            if *found == key {
                return value;
            }
            rest = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nul_inside_text_loses_nothing_after_it() {
        assert_eq!(c_string("a\0b").to_str(), Ok("a\u{fffd}b"));
    }

    #[test]
    fn number_that_does_not_fit_is_unknown() {
        assert_eq!(number::<i32>(Some(7_u32)), 7);
        assert_eq!(number::<i32>(Some(u32::MAX)), -1);
        assert_eq!(number::<i64>(None::<u64>), -1);
    }

    #[test]
    fn value_stays_in_place_when_later_keys_arrive() {
        let map = AppendOnlyMap::default();
        let first = map.get_or_insert(1, || "first");
        assert_eq!(*map.get_or_insert(2, || "second"), "second");
        assert!(ptr::eq(first, map.get_or_insert(1, || "again")));
    }
}
