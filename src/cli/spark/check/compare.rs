//! Compares this host's Workers with its leases. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use crate::spark::note::WebUi;

/// Spark's default `spark.port.maxRetries`: how far a Worker moves on from a port that is taken.
const PORT_RETRIES: u16 = 16;

/// A Worker that the Master lists as alive, and that offers something that the pool manages.
#[derive(Default)]
pub struct Worker {
    pub id: String,
    pub host: String,
    pub web_ui_port: Option<u16>,
    pub pid: Option<u32>,
    /// Its GPU addresses, each with its UUID if the Worker's mask could be read.
    pub gpus: Vec<(String, Option<String>)>,
    /// Its other resources, each as `NAME ADDRESS`.
    pub others: Vec<String>,
}

/// A lease that holds something.
#[derive(Default)]
pub struct Holder {
    pub id: String,
    pub pid: u32,
    /// `None` unless this is a Worker's lease.
    pub web_ui: Option<WebUi>,
    /// The lease's state and the reason for it, unless the lease is simply held.
    pub abnormal_state: Option<String>,
    /// The lease was asked to stop, but its Worker may run until the grace period ends.
    pub is_stopping: bool,
    /// The lease was granted so recently that its Worker may not have registered.
    pub is_new: bool,
    pub uuids: Vec<String>,
    pub others: Vec<String>,
}

impl Holder {
    fn has(&self, offer: &str) -> bool {
        self.uuids.iter().chain(&self.others).any(|it| it == offer)
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Comparison {
    pub findings: Vec<String>,
    /// What could not be judged.
    pub remarks: Vec<String>,
}

pub fn compare(workers: &[Worker], holders: &[Holder]) -> Comparison {
    let leases = pair(workers, holders);
    let mut comparison = Comparison::default();
    let mut offered_by: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    // Workers that have each leased a share of one GPU may all offer it.
    let mut unbooked = BTreeSet::new();
    for (worker, lease) in workers.iter().zip(&leases) {
        let lease = lease.map(|at| &holders[at]);
        let offers = offers(worker, lease, &mut comparison);
        for offer in &offers {
            offered_by.entry(offer).or_default().push(&worker.id);
            if !lease.is_some_and(|own| own.has(offer)) {
                unbooked.insert(*offer);
            }
        }
        let findings = unleased(worker, &offers, lease, holders);
        comparison.findings.extend(findings);
    }
    offered_by.retain(|offer, by| by.len() > 1 && unbooked.contains(offer));
    for (offer, workers) in offered_by {
        let finding = format!("offered twice: {offer}, by {}", workers.join(" and "));
        comparison.findings.push(finding);
    }
    for (at, holder) in holders.iter().enumerate() {
        if let Some(web_ui) = holder
            .web_ui
            .as_ref()
            .filter(|_| !leases.contains(&Some(at)))
        {
            unclaimed(holder, web_ui, &mut comparison);
        }
    }
    comparison
}

/// Each Worker's lease, as a position in `holders`. The most reliable evidence is tried first.
fn pair(workers: &[Worker], holders: &[Holder]) -> Vec<Option<usize>> {
    type Evidence = fn(&Worker, &Holder, &WebUi) -> bool;
    let evidence: [Evidence; 4] = [
        |worker, holder, _| worker.pid == Some(holder.pid),
        |worker, _, asked| worker.host == asked.host && worker.web_ui_port == Some(asked.port),
        |worker, _, asked| worker.web_ui_port == Some(asked.port),
        |worker, holder, asked| {
            let moved = worker.web_ui_port.and_then(|it| it.checked_sub(asked.port));
            let could_move = asked.port == 0 || moved.is_some_and(|by| by <= PORT_RETRIES);
            let is_leased = |uuid: &String| holder.uuids.contains(uuid);
            let mut known = worker.gpus.iter().filter_map(|(_, uuid)| uuid.as_ref());
            could_move && worker.gpus.len() == holder.uuids.len() && known.all(is_leased)
        },
    ];
    let mut leases = vec![None; workers.len()];
    for fits in evidence {
        for (row, worker) in workers.iter().enumerate() {
            let is_its = |&at: &usize| {
                let holder = &holders[at];
                let may_have_worker = holder.abnormal_state.is_none() || holder.is_stopping;
                let asked = holder.web_ui.as_ref().filter(|_| may_have_worker);
                !leases.contains(&Some(at)) && asked.is_some_and(|it| fits(worker, holder, it))
            };
            leases[row] = leases[row].or((0..holders.len()).find(is_its));
        }
    }
    leases
}

/// What a Worker offers, by names that mean the same in every process.
fn offers<'a>(
    worker: &'a Worker,
    lease: Option<&'a Holder>,
    comparison: &mut Comparison,
) -> Vec<&'a str> {
    let known: Vec<&String> = worker.gpus.iter().flat_map(|(_, uuid)| uuid).collect();
    let uuids = match lease {
        _ if known.len() == worker.gpus.len() => known,
        Some(lease) if lease.uuids.len() >= worker.gpus.len() => lease.uuids.iter().collect(),
        Some(lease) => {
            comparison.findings.push(format!(
                "beyond its lease: {} offers {} GPUs, and lease {} has {}",
                worker.id,
                worker.gpus.len(),
                lease.id,
                lease.uuids.len()
            ));
            lease.uuids.iter().collect()
        }
        None => {
            comparison.remarks.push(format!(
                "cannot tell which GPUs {} means; that takes its process's environment, which \
                 only its user and root can read, and a known CUDA order",
                worker.id
            ));
            known
        }
    };
    let all = uuids.into_iter().chain(&worker.others);
    all.map(String::as_str).collect()
}

fn unleased(
    worker: &Worker,
    offers: &[&str],
    lease: Option<&Holder>,
    holders: &[Holder],
) -> Vec<String> {
    let mut findings = Vec::new();
    if lease.is_none() {
        let gpus = worker.gpus.iter().map(|(it, _)| format!("gpu {it}"));
        let listed: Vec<String> = gpus.chain(worker.others.iter().cloned()).collect();
        let (id, listed) = (&worker.id, listed.join(", "));
        findings.push(format!("Worker with no lease: {id} offers {listed}"));
    }
    for offer in offers
        .iter()
        .filter(|it| !lease.is_some_and(|own| own.has(it)))
    {
        let holder = holders.iter().find(|holder| holder.has(offer));
        findings.extend(match (holder, lease) {
            (Some(holder), _) => Some(format!(
                "held by another: {} offers {offer}, which lease {} holds",
                worker.id, holder.id
            )),
            (None, Some(own)) => Some(format!(
                "beyond its lease: {} offers {offer}, which is not in lease {}",
                worker.id, own.id
            )),
            (None, None) => None,
        });
    }
    findings
}

fn unclaimed(holder: &Holder, web_ui: &WebUi, comparison: &mut Comparison) {
    let lease = format!("{} ({})", holder.id, web_ui.label());
    if holder.abnormal_state.is_none() && holder.is_new {
        let remark = format!("lease {lease} is new, and its Worker has not registered yet");
        return comparison.remarks.push(remark);
    }
    let unlisted = format!(
        "is held by pid {}, which the Master does not count on",
        holder.pid
    );
    let why = holder.abnormal_state.as_ref().unwrap_or(&unlisted);
    let finding = format!("lease with no Worker: {lease} {why}");
    comparison.findings.push(finding);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An empty UUID is one that could not be learnt.
    fn worker(id: &str, port: u16, uuids: &[&str]) -> Worker {
        let gpu = |(at, uuid): (usize, &&str)| {
            (at.to_string(), (!uuid.is_empty()).then(|| uuid.to_string()))
        };
        Worker {
            id: id.into(),
            host: "h".into(),
            web_ui_port: Some(port),
            gpus: uuids.iter().enumerate().map(gpu).collect(),
            ..Worker::default()
        }
    }

    fn lease(id: &str, port: u16, uuids: &[&str]) -> Holder {
        let host = "h".into();
        Holder {
            id: id.into(),
            pid: port.into(),
            web_ui: Some(WebUi { host, port }),
            uuids: uuids.iter().map(|it| it.to_string()).collect(),
            ..Holder::default()
        }
    }

    #[test]
    fn equal_addresses_under_different_masks_are_no_finding() {
        let workers = [worker("w1", 81, &["", ""]), worker("w2", 82, &["C", "D"])];
        let leases = [lease("l2", 82, &["C", "D"]), lease("l1", 81, &["A", "B"])];
        assert_eq!(compare(&workers, &leases), Comparison::default());
    }

    #[test]
    fn a_worker_with_no_lease_collides_by_uuid() {
        let workers = [worker("w1", 81, &["", ""]), worker("w2", 82, &["B"])];
        assert_eq!(
            compare(&workers, &[lease("l1", 81, &["A", "B"])]).findings,
            [
                "Worker with no lease: w2 offers gpu 0",
                "held by another: w2 offers B, which lease l1 holds",
                "offered twice: B, by w1 and w2",
            ]
        );
    }

    #[test]
    fn workers_with_a_share_each_may_offer_one_gpu() {
        let workers = [worker("w1", 81, &["A"]), worker("w2", 82, &["A"])];
        let leases = [lease("l1", 81, &["A"]), lease("l2", 82, &["A"])];
        assert_eq!(compare(&workers, &leases), Comparison::default());
    }

    #[test]
    fn unreadable_masks_are_not_guessed() {
        let comparison = compare(&[worker("w1", 81, &[""]), worker("w2", 82, &[""])], &[]);
        assert_eq!(
            (comparison.findings.len(), comparison.remarks.len()),
            (2, 2)
        );
        assert!(comparison.findings.iter().all(|it| it.contains("no lease")));
    }

    #[test]
    fn the_process_outweighs_a_port_that_another_worker_took() {
        let mut workers = [worker("w1", 81, &["C"]), worker("w2", 82, &["A"])];
        workers[1].pid = Some(81);
        assert_eq!(
            compare(&workers, &[lease("l", 81, &["A"])]).findings,
            ["Worker with no lease: w1 offers gpu 0"]
        );
    }

    #[test]
    fn a_worker_that_moved_to_the_next_port_keeps_its_lease() {
        let workers = [worker("w1", 81, &[""]), worker("w2", 82, &[""])];
        let leases = [lease("l1", 81, &["A"]), lease("l2", 81, &["B"])];
        assert_eq!(compare(&workers, &leases), Comparison::default());
    }

    #[test]
    fn offers_beyond_the_lease_are_found() {
        let leases = [lease("l", 81, &["A"])];
        for uuids in [["A", "B"], ["", ""]] {
            let findings = compare(&[worker("w", 81, &uuids)], &leases).findings;
            assert!(matches!(&findings[..], [only] if only.starts_with("beyond its lease: w")));
        }
    }

    #[test]
    fn only_a_live_new_lease_may_lack_its_worker() {
        for (is_new, abnormal_state, findings) in
            [(true, None, 0), (false, None, 1), (true, Some(""), 1)]
        {
            let holder = Holder {
                is_new,
                abnormal_state: abnormal_state.map(Into::into),
                ..lease("l", 81, &["A"])
            };
            assert_eq!(compare(&[], &[holder]).findings.len(), findings);
        }
    }
}
