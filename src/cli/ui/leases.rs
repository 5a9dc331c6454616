//! Leases, their GPUs and their processes, as messages name them.

use std::time::{Duration, SystemTime};

use gpudibs::{LeaseStatus, Snapshot, format_duration, format_indices, printable};

use crate::supervisor::Process;

/// Such as `GPU 3`, `GPUs 0-2` or `no GPU`.
pub fn gpus(indices: impl IntoIterator<Item = u32>) -> String {
    let mut indices = Vec::from_iter(indices);
    indices.sort_unstable();
    indices.dedup();
    match indices[..] {
        [] => "no GPU".to_owned(),
        [index] => format!("GPU {index}"),
        _ => format!("GPUs {}", format_indices(&indices)),
    }
}

pub fn gpus_of(lease: &LeaseStatus, snapshot: &Snapshot) -> String {
    let held = snapshot.devices.iter();
    let held = held.filter(|it| lease.devices.contains(&it.uuid));
    gpus(held.filter_map(|it| it.index))
}

/// What `update` can change, such as `lease 12 is waiting, #2 in the queue: priority 5, time limit 2h`.
pub fn terms(lease: &LeaseStatus) -> String {
    let mut text = format!("lease {} is {}", lease.id, lease.state.as_str());
    if let Some(position) = lease.position {
        text += &format!(", #{position} in the queue");
    }
    text += &format!(": priority {}", lease.priority);
    text += &match lease.time_limit_ms.map(Duration::from_millis) {
        Some(limit) => format!(", time limit {}", format_duration(limit)),
        None => ", no time limit".to_owned(),
    };
    if let Some(end) = lease.ends_by.filter(|_| lease.stop.is_none()) {
        let end = SystemTime::UNIX_EPOCH + Duration::from_secs(end);
        let left = end.duration_since(SystemTime::now()).unwrap_or_default();
        text += &format!(" ({} left)", format_duration(in_whole_seconds(left)));
    }
    if let Some(note) = &lease.note {
        text += &format!(", note: {}", printable(note));
    }
    text
}

/// Rounds up, so that a grace which has just begun reads as it was given.
pub fn in_whole_seconds(time: Duration) -> Duration {
    Duration::from_secs_f64(time.as_secs_f64().ceil())
}

/// Such as `pid 12 (python), pid 13 (sleep)`, cut short after the first few.
pub fn process_names(processes: &[Process]) -> String {
    const SHOWN: usize = 8;
    let name = |it: &Process| format!("pid {} ({})", it.pid, printable(&it.name));
    let names: Vec<String> = processes.iter().take(SHOWN).map(name).collect();
    match processes.len() {
        0 => "processes that /proc does not show".to_owned(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names.join(", "), count - SHOWN),
    }
}
