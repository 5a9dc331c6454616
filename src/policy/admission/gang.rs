//! Admitting a gang's launcher and its members.

use crate::ledger::{Entry, Group, LeaseId, Ledger, Need};
use crate::request::Count;
use crate::text::{self, quoted};
use crate::{Error, ErrorKind, Request, Result};

pub(crate) fn launchers(ledger: &Ledger) -> impl Iterator<Item = &Entry> {
    let is_live_gang = |entry: &&Entry| !entry.gang.is_empty() && !entry.owner_gone;
    ledger.leases.iter().filter(is_live_gang)
}

/// The live launchers that a member could mean. A delegate may run one gang for each user, so the lease
/// that the member runs `under` is preferred, and then a gang of the member's own user.
pub(crate) fn launchers_of<'a>(
    launchers: impl Iterator<Item = &'a Entry>,
    member: &Entry,
    under: Option<LeaseId>,
) -> Vec<&'a Entry> {
    let mut found: Vec<_> = launchers.filter(|one| member.may_join(one)).collect();
    let distance = |one: &&Entry| (Some(one.id) != under, one.account() != member.account());
    let nearest = found.iter().map(distance).min();
    found.retain(|one| Some(distance(one)) == nearest);
    found
}

pub(crate) fn refuse_second_gang(ledger: &Ledger, entry: &Entry) -> Result<()> {
    let is_rival = |one: &&Entry| one.app == entry.app && one.account() == entry.account();
    let Some(live) = launchers(ledger).find(is_rival) else {
        return Ok(());
    };
    let app = quoted(live.app.as_deref().unwrap_or_default());
    let message = format!(
        "app {app} already has a gang, lease {}; end that or choose another app",
        live.id
    );
    Err(Error::new(ErrorKind::InUse, message))
}

/// Returns a member's request with its group's size filled in, and that group. It also gives the entry
/// the gang's terms.
pub(crate) fn as_member<'a>(
    ledger: &'a Ledger,
    entry: &mut Entry,
    request: &Request,
    under: Option<LeaseId>,
) -> Result<Option<(Request, &'a Group)>> {
    let Some(name) = &entry.group else {
        return Ok(None);
    };
    if entry.app.is_none() {
        return Err(Error::invalid(
            "group needs an app; set `app`, or start the member under its launcher",
        ));
    }
    let launcher = match launchers_of(launchers(ledger), entry, under)[..] {
        [] => return Ok(None),
        [launcher] => launcher,
        _ => {
            return Err(Error::invalid(
                "several users have a gang of this app; set `user`",
            ));
        }
    };
    let Some(group) = launcher.gang.iter().find(|group| group.name == *name) else {
        return Err(Error::invalid(text::unknown(
            "group",
            name,
            launcher.gang.iter().map(|group| group.name.as_str()),
        )));
    };
    let (mut request, size) = (request.clone(), &group.need);
    request.gpus.get_or_insert(Count::Exactly(size.gpus));
    let need = &mut request.need;
    if request.gpus != Some(Count::Exactly(0)) {
        need.nvlink |= size.nvlink;
        need.share = need.share.take().or(size.share.clone());
        need.mig = need.mig.take().or(size.mig.clone());
    }
    for (&amount, &quantity) in size.amounts.iter() {
        need.amounts.entry(amount).or_insert(quantity);
    }
    for (name, &count) in &size.counts {
        need.counts.entry(name.clone()).or_insert(count);
    }
    inherit(entry, launcher);
    Ok(Some((request, group)))
}

pub(crate) fn inherit(member: &mut Entry, launcher: &Entry) {
    member.within = launcher.within;
    member.terms.queue = launcher.terms.queue.clone();
    member.terms.priority = launcher.terms.priority;
    member.terms.preemptible = launcher.terms.preemptible;
    member.terms.grace = member.terms.grace.or(launcher.terms.grace);
    if member.account() != launcher.account() {
        member.user = launcher.user.clone();
    }
}

pub(crate) fn lacks_links(need: &Need, group: &Group) -> bool {
    need.nvlink && need.gpus > 1 && !group.need.nvlink
}

/// `memory` is that of a device that the member could have, for comparing bytes with percent.
pub(crate) fn refuse_larger_member(need: &Need, group: &Group, memory: u64) -> Result<()> {
    let size = &group.need;
    if lacks_links(need, group) {
        return Err(Error::invalid(format!(
            "this member asks for nvlink, but group {} was booked without; add nvlink to the group",
            quoted(&group.name)
        )));
    }
    let bytes = |need: &Need| need.share().map_or(memory, |share| share.of(memory));
    let fits = need.gpus <= size.gpus
        && (need.gpus == 0 || (bytes(need) <= bytes(size) && need.mig == size.mig))
        && need
            .amounts
            .iter()
            .all(|(amount, asked)| Some(asked) <= size.amounts.get(amount))
        && need
            .counts
            .iter()
            .all(|(name, asked)| Some(asked) <= size.counts.get(name));
    if fits {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "this member asks for {need}, but each of group {} has {size}",
        quoted(&group.name)
    )))
}
