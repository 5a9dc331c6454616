//! Each GPU, with who has booked it and who is really using it.

use gpudibs::{DeviceProcess, DeviceState, DeviceStatus, LeaseState, LeaseStatus, format_size};

use super::fold::list_labels;
use super::{Detail, View, leases};
use crate::ui::screen::{Text, Tone, clip};
use crate::ui::table::{Table, or_nothing};

/// The width, in columns, of the name of a user, a lease or a program.
const LONGEST_NAME: usize = 20;
const MOST_USES: usize = 8;

impl<'a> View<'a> {
    /// Such as "8 x NVIDIA H100: 2 free."
    pub(super) fn gpu_summary(&self) -> Option<String> {
        let devices = &self.snapshot.devices;
        let mut models: Vec<(&str, usize)> = Vec::new();
        for gpu in devices
            .iter()
            .filter(|it| it.index.is_some() && it.mig.is_none())
        {
            match models.last_mut() {
                Some((name, count)) if *name == gpu.name => *count += 1,
                _ => models.push((&gpu.name, 1)),
            }
        }
        let models: Vec<_> = models
            .iter()
            .map(|(name, count)| format!("{count} x {name}"))
            .collect();
        let free = devices.iter().filter(|it| it.state == DeviceState::Free);
        let (instances, whole): (Vec<_>, Vec<_>) = free.partition(|it| it.mig.is_some());
        let instances = match instances.len() {
            0 => String::new(),
            count => format!(", and {count} MIG"),
        };
        (!models.is_empty())
            .then(|| format!("{}: {} free{instances}.", models.join(", "), whole.len()))
    }

    pub(super) fn gpus(&self) -> Option<Table> {
        let devices = self.snapshot.devices.iter();
        let mut devices: Vec<_> = devices
            .filter(|it| !self.mine || self.is_used_by_caller(it))
            .collect();
        devices.sort_by_key(|device| device.index.unwrap_or(u32::MAX));
        let mut table =
            Table::new(["GPU", "STATE", "USED", "MEMORY", "UTIL", "HOLDER"]).clipping(&["GPU"]);
        for device in &devices {
            let mut uses = self.uses(device).into_iter();
            table.row([
                match (&device.mig, device.index) {
                    (Some(profile), _) => format!(" {profile}").into(),
                    (None, Some(index)) => index.to_string().into(),
                    (None, None) => device.uuid.chars().take(12).collect::<String>().into(),
                },
                tone(device.state).of(device.state.as_str()),
                or_nothing(device.memory_used.map(format_size)).into(),
                or_nothing(device.memory_total.map(format_size)).into(),
                or_nothing(device.utilization.map(|percent| format!("{percent}%"))).into(),
                uses.next().unwrap_or("".into()),
            ]);
            uses.for_each(|more| table.continue_row(more));
        }
        (!devices.is_empty()).then_some(table)
    }

    fn is_used_by_caller(&self, device: &DeviceStatus) -> bool {
        let holders = device.leases.iter().filter_map(|&id| self.lease(id));
        let users = device.processes.iter().filter_map(|it| it.user.as_ref());
        let mut users = users.chain(holders.map(|lease| &lease.user));
        users.any(|user| *user == self.caller)
    }

    /// A line for each holder and for each user without a lease, after the device's own reason.
    fn uses(&self, device: &DeviceStatus) -> Vec<Text> {
        let holders: Vec<_> = device
            .leases
            .iter()
            .filter_map(|&id| self.lease(id))
            .collect();
        // A holder's own process cannot always be traced to its lease, as after `acquire --for`.
        let is_unleased = |process: &&DeviceProcess| {
            let holds_nothing = |user: &String| holders.iter().all(|holder| holder.user != *user);
            match process.lease {
                Some(lease) => !device.leases.contains(&lease),
                None => process.user.as_ref().is_some_and(holds_nothing),
            }
        };
        let unleased: Vec<_> = device.processes.iter().filter(is_unleased).collect();
        let reason_is_redundant = device.state == DeviceState::Unmanaged
            && !unleased.is_empty()
            && unleased.len() == device.processes.len();
        let reason = device.reason.as_ref().filter(|_| !reason_is_redundant);
        let mut lines = Vec::from_iter(reason.map(|reason| tone(device.state).of(reason)));
        let rows = self.rows(holders.iter().copied());
        // A single row such as "4 x 18 GiB" already gives the total.
        if device.memory_booked > 0 && !(self.folds() && rows.len() == 1) {
            lines.push(format!("{} booked as shares", format_size(device.memory_booked)).into());
        }
        lines.extend(
            unleased
                .into_iter()
                .map(|it| unleased_use(it, it.lease.and_then(|id| self.lease(id)))),
        );
        for row in rows {
            lines.push(self.holder(&row, device));
            lines.extend(row[0].over_booking.then(|| excess(row[0], device)));
        }
        if lines.len() > MOST_USES && self.detail != Detail::All {
            let more = lines.split_off(MOST_USES - 1).len();
            lines.push(Tone::Faint.of(format!("and {more} more")));
        }
        lines
    }

    fn holder(&self, row: &[&LeaseStatus], device: &DeviceStatus) -> Text {
        let lease = row[0];
        let names = list_labels(row.iter().flat_map(|it| &it.name), LONGEST_NAME);
        let is_inner = lease
            .within
            .is_some_and(|outer| device.leases.contains(&outer));
        let mut line = format!(
            "{}{} ({}) {}",
            if is_inner { "  " } else { "" },
            clip(&lease.user, LONGEST_NAME),
            names.unwrap_or_else(|| clip(leases::program(lease), LONGEST_NAME)),
            self.age(lease)
        );
        let at = lease.devices.iter().position(|uuid| *uuid == device.uuid);
        let share = at.and_then(|at| lease.booked.gpu_mem_bytes.get(at));
        match (row.len(), share.copied().map(format_size)) {
            (1, None) => {}
            (1, Some(share)) => line += &format!(", {share}"),
            (count, None) => line += &format!(", {count} leases"),
            (count, Some(share)) => line += &format!(", {count} x {share}"),
        }
        let caveat = match lease.state {
            LeaseState::Held => leases::idleness(lease),
            state => Some(state.as_str().to_owned()),
        };
        match caveat {
            Some(caveat) => Tone::Caution.of(format!("{line}, {caveat}")),
            None => line.into(),
        }
    }
}

fn excess(lease: &LeaseStatus, device: &DeviceStatus) -> Text {
    let own = device
        .processes
        .iter()
        .filter(|it| it.lease == Some(lease.id));
    let used = own
        .filter_map(|it| it.memory_used)
        .reduce(u64::saturating_add);
    let used = used.map(|used| format!(": uses {}", format_size(used)));
    Tone::Bad.of(format!("  over its booking{}", used.unwrap_or_default()))
}

/// A process with no lease on this device, though it may have one on another.
fn unleased_use(process: &DeviceProcess, lease: Option<&LeaseStatus>) -> Text {
    let [user, name] =
        [&process.user, &process.name].map(|it| clip(it.as_deref().unwrap_or("?"), LONGEST_NAME));
    let used = process
        .memory_used
        .map(|used| format!(", {}", format_size(used)));
    let (pid, used) = (process.pid, used.unwrap_or_default());
    Tone::Bad.of(match lease {
        None => format!("{user} (pid {pid}, {name}){used} without a lease"),
        Some(lease) => {
            let user = clip(&lease.user, LONGEST_NAME);
            format!(
                "{user} (pid {pid}, {name}){used}, strayed from lease {}",
                lease.id
            )
        }
    })
}

fn tone(state: DeviceState) -> Tone {
    match state {
        DeviceState::Free => Tone::Good,
        DeviceState::Held | DeviceState::Shared => Tone::Busy,
        DeviceState::Drained => Tone::Caution,
        _ => Tone::Bad,
    }
}
