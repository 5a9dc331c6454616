//! `gpudibs spark check`: reports where the Master's Workers and this host's leases disagree.

mod compare;
mod live;
mod master;

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clap::ArgMatches;
use gpudibs::{LeaseState, LeaseStatus, Options, Pool, Snapshot, printable};

use self::compare::{Holder, Worker, compare};
use self::live::Listeners;
use self::master::Row;
use super::GPU;
use super::note::WebUi;
use crate::failure::{Exit, Result};
use crate::ui::output::{print, warn};

const FOUND: Exit = Exit::Code(1);

pub fn check(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let page: &PathBuf = matches.get_one("file").expect("clap requires it");
    let grace: Duration = *matches.get_one("grace").expect("it has a default");
    let chosen_hosts: Vec<&String> = matches.get_many("host").unwrap_or_default().collect();
    let rows = master::read(page)?;
    let snapshot = Pool::open_with(options)?.snapshot()?;
    warn(&snapshot.warnings);

    let leases = snapshot.leases.iter();
    let holders: Vec<Holder> = leases.filter_map(|it| holder(it, grace)).collect();
    let is_recorded = |host: &String| {
        let mut web_uis = holders.iter().flat_map(|it| &it.web_ui);
        web_uis.any(|it| it.host == *host)
    };
    let listeners = Listeners::read();
    let mut workers = Vec::new();
    for row in rows.iter().filter(|row| !row.is_dead()) {
        if !chosen_hosts.is_empty() && !chosen_hosts.contains(&&row.host) {
            continue;
        }
        let socket = listeners.at(&row.host, row.port);
        if socket.is_some() || !chosen_hosts.is_empty() || is_recorded(&row.host) {
            workers.extend(worker(row, socket, &snapshot));
        }
    }

    let comparison = compare(&workers, &holders);
    warn(&Vec::from_iter(comparison.remarks.iter().map(line)));
    let mut report: Vec<String> = comparison.findings.iter().map(line).collect();
    report.push(format!(
        "Workers here: {}. Workers' leases: {}. Findings: {}.\n",
        workers.len(),
        holders.iter().filter(|it| it.web_ui.is_some()).count(),
        comparison.findings.len()
    ));
    print(&report.join("\n"))?;
    Ok(if comparison.findings.is_empty() {
        Exit::SUCCESS
    } else {
        FOUND
    })
}

fn line(text: impl AsRef<str>) -> String {
    printable(text.as_ref()).into_owned()
}

/// `None` if the Worker offers nothing that the pool manages.
fn worker(row: &Row, socket: Option<u64>, snapshot: &Snapshot) -> Option<Worker> {
    let managed = snapshot.resources.iter().map(|it| it.name.as_str());
    let others: Vec<String> = managed
        .flat_map(|name| qualified(name, row.addresses(name)))
        .collect();
    let addresses = row.addresses(GPU);
    if addresses.is_empty() && others.is_empty() {
        return None;
    }
    let process = socket.and_then(live::holder_of);
    let uuids = process.as_ref();
    let uuids = uuids.and_then(|it| live::uuids_by_address(it, snapshot));
    let uuid_of = |address: &String| {
        let is_uuid = snapshot.devices.iter().any(|it| it.uuid == *address);
        let by_ordinal = uuids.as_ref().and_then(|uuids| uuids.get(address));
        by_ordinal.or(is_uuid.then_some(address)).cloned()
    };
    Some(Worker {
        id: row.id.clone(),
        host: row.host.clone(),
        web_ui_port: row.web_ui_port(),
        pid: process.map(|it| it.pid.unsigned_abs()),
        gpus: addresses
            .iter()
            .map(|it| (it.clone(), uuid_of(it)))
            .collect(),
        others,
    })
}

/// `None` if the lease holds nothing.
fn holder(lease: &LeaseStatus, grace: Duration) -> Option<Holder> {
    let resources = lease.booked.resources.iter();
    let others: Vec<String> = resources
        .flat_map(|(name, addresses)| qualified(name, addresses))
        .collect();
    if lease.devices.is_empty() && others.is_empty() {
        return None;
    }
    let state = lease.state.as_str();
    let survivors = lease.survivors.iter();
    let survivors: Vec<String> = survivors
        .map(|it| format!("pid {} ({})", it.pid, it.name))
        .collect();
    let abnormal_state = (lease.state != LeaseState::Held).then(|| match &lease.reason {
        _ if !survivors.is_empty() => format!("is {state}: kept by {}", survivors.join(", ")),
        Some(reason) => format!("is {state}: {reason}"),
        None => format!("is {state}"),
    });
    let granted = UNIX_EPOCH.checked_add(Duration::from_secs(lease.since));
    let age = granted.and_then(|at| SystemTime::now().duration_since(at).ok());
    Some(Holder {
        id: lease.id.to_string(),
        pid: lease.pid,
        web_ui: lease.note.as_deref().and_then(WebUi::from_note),
        abnormal_state,
        is_stopping: lease.state == LeaseState::Stopping,
        is_new: age.unwrap_or_default() < grace,
        uuids: lease.devices.clone(),
        others,
    })
}

fn qualified<'a>(name: &'a str, addresses: &'a [String]) -> impl Iterator<Item = String> {
    addresses.iter().map(move |it| format!("{name} {it}"))
}
