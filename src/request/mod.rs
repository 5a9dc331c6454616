//! What a caller wants.

mod gang;
mod keys;
mod selector;
mod stored;
mod synonyms;
mod update;
mod values;

use std::time::Duration;

use gang::GroupRequest;
pub use keys::{KEYS, Key};
pub(crate) use selector::Selector;
pub use synonyms::keys_meant_by;
pub use update::Update;
pub(crate) use values::is_off;

use crate::inventory::LinkCheck;
use crate::ledger::{Millis, Need, Terms};
use crate::{Error, Result, limits, text};

/// What is wanted, set key by key from [`KEYS`]. A new request asks for any one GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub(crate) gpus: Option<Count>,
    /// All of its size but the number of devices, which depends on the host.
    pub(crate) need: Need,
    pub(crate) devices: Option<Vec<Selector>>,
    pub(crate) prefer: Vec<Selector>,
    pub(crate) model: Option<String>,
    pub(crate) min_gpu_mem: Option<u64>,
    pub(crate) ignore_unmanaged: bool,
    pub(crate) within: Within,
    pub(crate) name: Option<String>,
    pub(crate) restart_window: Millis,
    pub(crate) user: Option<String>,
    pub(crate) app: Option<String>,
    pub(crate) gang: Vec<GroupRequest>,
    pub(crate) group: Option<String>,
    pub(crate) terms: Terms,
    pub(crate) note: Option<String>,
    pub(crate) export_uuids: bool,
    pub(crate) enlisted: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    Exactly(u32),
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Within {
    /// The lease that this process runs under, if any.
    #[default]
    Inherited,
    Nothing,
    /// By its id or name.
    Lease(String),
}

impl Request {
    /// A request for any one GPU.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a key from text. A failure leaves the request as it was.
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        let key = find(key)?;
        let outcome = if value.len() > limits::VALUE_BYTES {
            let limit = crate::format_size(limits::VALUE_BYTES as u64);
            Err(Error::invalid(format!(
                "the value is over the limit of {limit}"
            )))
        } else {
            (key.apply)(self, value)
        };
        outcome.map_err(|error| Error::invalid(format!("{}: {error}", key.name)))?;
        Ok(self)
    }

    /// Sets a key from a number: a count, bytes, millicpus, milliseconds, or 0 or 1 for a flag.
    pub fn set_u64(&mut self, key: &str, value: u64) -> Result<&mut Self> {
        match find(key)?.unit.spell(value) {
            Some(text) => self.set(key, &text),
            None => Err(Error::invalid(format!("{key} takes text, not a number"))),
        }
    }

    /// Has the first grant itself [enlist](crate::Lease::enlist) these processes, which spares a transaction.
    pub fn enlist(&mut self, pids: &[u32]) -> &mut Self {
        self.enlisted = pids.to_vec();
        self
    }

    /// Promises that the caller releases the lease this long after its grant, so that the queue can
    /// plan around it. Until then the lease lasts even with no process, as after
    /// [`hold_for`](crate::Lease::hold_for).
    pub fn release_after(&mut self, term: Duration) -> &mut Self {
        self.terms.term = Some(term.as_millis().min(limits::DURATION_MILLIS.into()) as u64);
        self
    }

    /// Whether its lease would be kept for a restart once its processes are gone.
    pub fn has_restart_window(&self) -> bool {
        self.restart_window > 0
    }

    /// Whether it names such a thing, for itself or for its gang.
    pub(crate) fn names(&self, test: impl Fn(&Need) -> bool) -> bool {
        test(&self.need) || self.gang.iter().any(|group| test(&group.request.need))
    }

    /// The same, or it is a member, which may need one through its group.
    pub(crate) fn may_need(&self, test: impl Fn(&Need) -> bool) -> bool {
        self.group.is_some() || self.names(test)
    }

    /// Whether it asks for GPUs or names any.
    pub(crate) fn needs_devices(&self) -> bool {
        let own = self
            .gpus
            .map_or(self.gang.is_empty(), |count| count != Count::Exactly(0));
        own || self.gang.iter().any(|group| group.request.needs_devices())
            || self.devices.is_some()
            || !self.prefer.is_empty()
    }

    /// How much it depends on links being as the cache has them.
    pub(crate) fn link_check(&self) -> LinkCheck {
        let by_default = self.devices.as_ref().map_or(1, Vec::len) as u32;
        if self.names(|need| need.nvlink) {
            LinkCheck::All
        } else if self.gang.is_empty()
            && self.gpus.unwrap_or(Count::Exactly(by_default)) == Count::Exactly(1)
        {
            LinkCheck::None
        } else {
            LinkCheck::Inactive
        }
    }

    /// Refuses keys that make no sense together, or without another.
    pub(crate) fn check(&self) -> Result<()> {
        self.gang
            .iter()
            .try_for_each(|group| group.request.check())?;
        let no_gpus =
            self.gpus == Some(Count::Exactly(0)) || (self.gpus.is_none() && !self.gang.is_empty());
        let clashes = [
            (
                self.terms.claim_within.is_some() && self.gang.is_empty(),
                "claim-within needs a gang",
            ),
            (
                self.group.is_some() && !self.gang.is_empty(),
                "a request is a gang or a member of one, not both",
            ),
            (
                self.terms.time_limit == Some(0),
                "time-limit must be more than 0",
            ),
            (
                self.restart_window > 0 && self.name.is_none(),
                "restart-window needs a name to restart under",
            ),
            (
                self.need.nvlink && self.need.mig.is_some(),
                "MIG instances have no NVLink",
            ),
            (
                no_gpus && self.need.nvlink && !self.gang.is_empty(),
                "nvlink is about a launcher's own GPUs, and it has none; put it in a group, as in worker:gpus=2,nvlink",
            ),
            (
                no_gpus && (self.need.share().is_some() || self.need.mig.is_some()),
                "gpu-mem and mig need at least one device",
            ),
        ];
        match clashes.into_iter().find(|(clashes, _)| *clashes) {
            Some((_, why)) => Err(Error::invalid(why)),
            None => Ok(()),
        }
    }
}

fn find(name: &str) -> Result<&'static Key> {
    let names = KEYS.iter().map(|key| key.name);
    let found = KEYS.iter().find(|key| key.name == name);
    found.ok_or_else(|| Error::invalid(unknown_key("key", name, names)))
}

fn unknown_key<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known = Vec::from_iter(known);
    let meant = keys_meant_by(name).iter().filter(|key| known.contains(key));
    match Vec::from_iter(meant.map(|key| format!("{key:?}"))).join(" or ") {
        none if none.is_empty() => text::unknown(what, name, known),
        meant => format!(
            "unknown {what} {}; did you mean {meant}?",
            text::quoted(name)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_key_suggests_the_nearest() {
        let error = Request::new().set("min_gpu_mem", "1G").unwrap_err();
        assert!(error.to_string().ends_with("did you mean \"min-gpu-mem\"?"));
    }

    #[test]
    fn bad_value_names_its_key_and_changes_nothing() {
        let mut request = Request::new();
        let before = request.set("gpus", "2").unwrap().clone();
        let error = request.set("gpus", "two").unwrap_err();
        assert!(error.to_string().starts_with("gpus: \"two\""));
        assert_eq!(request, before);
    }

    #[test]
    fn numbers_are_taken_in_the_keys_unit() {
        let mut request = Request::new();
        request.set_u64("min-gpu-mem", 5 << 30).unwrap();
        assert_eq!(request.min_gpu_mem, Some(5 << 30));
        let error = request.set_u64("min-gpu-mem", 40).unwrap_err();
        assert!(error.to_string().contains("\"40G\""), "{error}");
        assert!(request.set_u64("note", 5).is_err());
    }
}
