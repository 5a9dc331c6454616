//! "Did you mean" for a word that names no lease.

use gpudibs::{LeaseStatus, Pool, Snapshot, printable};

/// Ids that were given out within a second differ in as few as four places.
const MOST_TYPOS: usize = 2;

/// Says that there is no such lease, then `advice`, and what may have been meant.
pub fn no_such_lease(pool: &Pool, word: &str, advice: &str) -> String {
    let dir = pool.dir().to_string_lossy();
    let mut text = format!(
        "no lease {} in {}; {advice}",
        printable(word),
        printable(&dir)
    );
    let Ok(snapshot) = pool.snapshot() else {
        return text;
    };
    for (lease, why) in candidates(&snapshot, word.trim()).into_iter().take(4) {
        let (user, program) = (printable(&lease.user), printable(&lease.program));
        text += &format!(
            "\n  did you mean lease {} of {user} ({program}), {why}?",
            lease.id
        );
    }
    text
}

fn candidates<'a>(snapshot: &'a Snapshot, word: &str) -> Vec<(&'a LeaseStatus, String)> {
    let lower = word.to_lowercase();
    let number = lower
        .trim_start_matches(['g', 'p', 'u', '-', ' '])
        .parse::<u32>()
        .ok();
    let exact = |lease: &LeaseStatus| {
        let devices = || snapshot.devices.iter();
        let held = devices().filter(|it| it.leases.contains(&lease.id));
        let gpu = held
            .clone()
            .find(|it| it.uuid == word || (number.is_some() && it.index == number));
        let on_gpus = devices().flat_map(|it| &it.processes);
        let on_gpus = on_gpus
            .filter(|it| it.lease == Some(lease.id))
            .map(|it| it.pid);
        let mut pids = lease
            .survivors
            .iter()
            .map(|it| it.pid)
            .chain(on_gpus)
            .chain([lease.pid]);
        if gpu.is_some() {
            Some(format!("which holds GPU {}", printable(word)))
        } else if pids.any(|pid| Some(pid) == number) {
            Some(format!("which has pid {word}"))
        } else {
            (lease.program == word).then(|| "which runs that program".to_owned())
        }
    };
    let leases = snapshot.leases.iter();
    let found: Vec<_> = leases
        .clone()
        .filter_map(|it| Some((it, exact(it)?)))
        .collect();
    if !found.is_empty() {
        return found;
    }
    let spelt_alike = leases.flat_map(|lease| {
        let id = lease.id.to_string();
        let labels = [
            ("id", Some(id)),
            ("name", lease.name.clone()),
            ("app", lease.app.clone()),
        ];
        let lower = &lower;
        labels.into_iter().filter_map(move |(what, label)| {
            let label = label?.to_lowercase();
            let typos = strsim::osa_distance(&label, lower);
            let is_part = lower.len() >= 4 && label.contains(lower);
            let is_near = is_part || typos <= MOST_TYPOS.min(label.len() / 3);
            is_near.then(|| (typos, lease, format!("whose {what} is nearest")))
        })
    });
    let nearest = spelt_alike.min_by_key(|(typos, ..)| *typos);
    Vec::from_iter(nearest.map(|(_, lease, why)| (lease, why)))
}
