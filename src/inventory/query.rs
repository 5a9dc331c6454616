//! How much to ask the driver. Each answer takes time, so a request asks only for what it needs.

use std::collections::BTreeMap;

/// How much of a device has just been read. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detail {
    /// Nothing. Its facts come from a cache or an earlier reading, and may be out of date.
    Remembered,
    /// Whether it answers, its UUID and its MIG mode.
    Identity,
    /// Its faults, its compute mode and its memory.
    Health,
    /// Its processes, which cost the driver far more than all the rest.
    Usage,
    /// Also its utilisation, which no grant depends on.
    #[default]
    Display,
}

/// Which NVLinks to check against the cache, as they are trained late and can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkCheck {
    None,
    Inactive,
    All,
}

/// The detail wanted of each device.
#[derive(Clone, Debug)]
pub(crate) struct Query {
    all: Detail,
    by_uuid: BTreeMap<String, Detail>,
}

impl Query {
    pub fn nothing() -> Self {
        Self::all(Detail::Remembered)
    }

    pub fn all(detail: Detail) -> Self {
        Self {
            all: detail,
            by_uuid: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, uuid: &str, detail: Detail) {
        let wanted = self.by_uuid.entry(uuid.to_owned()).or_insert(detail);
        *wanted = detail.max(*wanted);
    }

    pub fn of(&self, uuid: &str) -> Detail {
        let named = self.by_uuid.get(uuid);
        named.map_or(self.all, |&detail| detail.max(self.all))
    }
}
