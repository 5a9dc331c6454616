//! The variables of a shell that evaluates what `acquire` and `release` print.
//!
//! `acquire` saves the values that it replaces in one more variable. So `release` can put the shell
//! back under the lease that it had before, even after the later one has left the ledger.

use std::collections::BTreeMap;
use std::path::Path;

use gpudibs::{Grant, LeaseId, LeaseState, LeaseStatus, Snapshot};

use super::variables::LEASE;
use crate::ui::output::quote;

const MASK: &str = "CUDA_VISIBLE_DEVICES";
const UUIDS: &str = "GPUDIBS_UUIDS";
const DIR: &str = "GPUDIBS_DIR";
const PREVIOUS: &str = "GPUDIBS_PREVIOUS";
/// These outlast a lease. They tell a later request which pool to ask, and what it is allowed.
const LASTING: [&str; 3] = [DIR, "GPUDIBS_SIMULATE", "GPUDIBS_OUTER_DEVICES"];
/// A script may acquire in a loop, and never evaluate a release.
const MOST_SAVED: usize = 8;

/// `None` means unset.
type Values = BTreeMap<String, Option<String>>;
/// For each lease from the oldest, its id and the values from before it.
type Saved = Vec<(String, Values)>;

/// Changes to the caller's environment.
#[derive(Default)]
pub struct ShellEnv {
    changes: Values,
}

impl ShellEnv {
    /// Gives the shell a lease's variables.
    pub fn entering(id: LeaseId, grant: &Grant) -> Self {
        let mut shell = Self::default();
        let (mut saved, mut before) = (shell.saved(), Values::new());
        for (name, value) in grant.env_changes() {
            before.insert(name.to_owned(), shell.get(name));
            shell.set(name, value);
        }
        before.retain(|name, value| value.is_some() || !LASTING.contains(&&**name));
        saved.push((id.to_string(), before));
        shell.save(&saved[saved.len().saturating_sub(MOST_SAVED)..]);
        shell
    }

    /// Leaves the shell seeing only the GPUs that it still has. A lease that was just `released`
    /// may linger in the snapshot for its inner leases.
    pub fn following(snapshot: &Snapshot, released: &[LeaseId]) -> Self {
        let mut shell = Self::default();
        let mut has_left_one = false;
        while let Some(id) = shell.get(LEASE) {
            if !shell.uses_pool(Path::new(&snapshot.dir)) {
                return shell;
            }
            let is_held = |lease: &&LeaseStatus| match lease.state {
                _ if released.contains(&lease.id) => false,
                LeaseState::Held | LeaseState::Stopping => true,
                // The caller may be what keeps its own lease. An earlier one has been given up.
                LeaseState::Orphaned => !has_left_one,
                _ => false,
            };
            let lease = snapshot.leases.iter().find(|it| it.id.to_string() == id);
            if let Some(lease) = lease.filter(is_held) {
                shell.narrow(lease, snapshot);
                return shell;
            }
            shell.leave(&id);
            has_left_one = true;
        }
        if has_left_one {
            // An unset mask would show every GPU. The library knows an empty one for its own by the UUIDs.
            shell.set(MASK, Some(""));
            shell.set(UUIDS, Some(""));
        }
        shell
    }

    /// The leases that the shell got from `acquire` and still holds.
    pub fn acquired(snapshot: &Snapshot) -> Vec<&LeaseStatus> {
        let ids = Vec::from_iter(Self::default().saved().into_iter().map(|(id, _)| id));
        let held = snapshot
            .leases
            .iter()
            .filter(|it| it.state == LeaseState::Held);
        held.filter(|it| ids.contains(&it.id.to_string())).collect()
    }

    /// Whether the caller's mask shows a GPU that these changes would hide.
    pub fn hides_gpus(&self) -> bool {
        let (now, after) = (Self::default().list(MASK), self.list(MASK));
        now.iter().any(|entry| !after.contains(entry))
    }

    /// The lease that the shell is under after these changes.
    pub fn lease(&self) -> Option<LeaseId> {
        self.get(LEASE)?.parse().ok()
    }

    /// Whether they put the shell under another lease, or under none.
    pub fn changes_lease(&self) -> bool {
        self.changes.contains_key(LEASE)
    }

    /// For `eval`.
    pub fn script(&self) -> String {
        let line = |(name, value): (&String, &Option<String>)| match value {
            Some(value) => format!("export {name}={}\n", quote(value)),
            None => format!("unset {name}\n"),
        };
        self.changes.iter().map(line).collect()
    }

    fn leave(&mut self, id: &str) {
        let mut saved = self.saved();
        self.set(LEASE, None);
        // A lease that did not come from `eval` has saved nothing.
        if let Some(at) = saved.iter().rposition(|(lease, _)| lease == id) {
            self.changes.append(&mut saved[at].1);
            self.save(&saved[..at]);
        }
    }

    /// Takes out the devices that the lease has given back, and keeps the mask's order and spelling.
    fn narrow(&mut self, lease: &LeaseStatus, snapshot: &Snapshot) {
        let mut uuids = self.list(UUIDS);
        if uuids.iter().all(|it| lease.devices.contains(it)) {
            return;
        }
        uuids.retain(|it| lease.devices.contains(it));
        let mut mask = self.list(MASK);
        mask.retain(|entry| {
            let mut kept = snapshot
                .devices
                .iter()
                .filter(|it| uuids.contains(&it.uuid));
            kept.any(|device| match entry.parse() {
                Ok(index) => device.index == Some(index),
                Err(_) => without_prefix(&device.uuid).starts_with(without_prefix(entry)),
            })
        });
        self.set(UUIDS, Some(&uuids.join(",")));
        self.set(MASK, Some(&mask.join(",")));
    }

    fn uses_pool(&self, dir: &Path) -> bool {
        let own = self.get(DIR).filter(|it| !it.is_empty());
        own.is_none_or(|own| Path::new(&own).canonicalize().ok() == dir.canonicalize().ok())
    }

    /// Only what is a variable's name may be printed for `eval`.
    fn saved(&self) -> Saved {
        let is_name = |name: &String| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && name != PREVIOUS
        };
        let saved = serde_json::from_str::<Saved>(&self.get(PREVIOUS).unwrap_or_default());
        let is_sound = |saved: &Saved| saved.iter().all(|(_, it)| it.keys().all(is_name));
        saved.ok().filter(is_sound).unwrap_or_default()
    }

    fn save(&mut self, saved: &[(String, Values)]) {
        let text = serde_json::to_string(saved).ok();
        self.set(PREVIOUS, text.as_deref().filter(|_| !saved.is_empty()));
    }

    fn get(&self, name: &str) -> Option<String> {
        let inherited = || Some(std::env::var_os(name)?.to_string_lossy().into_owned());
        self.changes.get(name).cloned().unwrap_or_else(inherited)
    }

    fn list(&self, name: &str) -> Vec<String> {
        let list = self.get(name).unwrap_or_default();
        let entries = list.split(',').map(str::trim).filter(|it| !it.is_empty());
        entries.map(str::to_owned).collect()
    }

    fn set(&mut self, name: &str, value: Option<&str>) {
        self.changes
            .insert(name.to_owned(), value.map(str::to_owned));
    }
}

/// NVML leaves the prefix out on Jetson, while a mask always has it.
fn without_prefix(uuid: &str) -> &str {
    uuid.trim_start_matches("GPU-")
}
