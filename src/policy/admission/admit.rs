//! Putting a request in the ledger.

use super::gang;
use super::ticket::Admission;
use crate::ledger::{Account, DEFAULT_QUEUE, Entry, Kind, LeaseId, Ledger, Now, Process, Ticket};
use crate::policy::lifecycle::lookup::look_up_one;
use crate::policy::lifecycle::restart;
use crate::policy::lifecycle::transitions;
use crate::request::Within;
use crate::{Error, ErrorKind, Result, limits, text};

/// Defaults that come from the requester's environment.
#[derive(Default)]
pub(crate) struct Context {
    /// The lease that the requester runs under.
    pub lease: Option<LeaseId>,
    pub app: Option<String>,
    /// If the request names a user: that user, and the requester's own name.
    pub delegation: Option<(Account, String)>,
    pub tries_once: bool,
}

/// Queues the request. `entry` comes with its owner filled in.
pub(crate) fn admit(
    ledger: &mut Ledger,
    admission: &Admission<'_>,
    entry: Entry,
    context: Context,
    now: Now,
) -> Result<LeaseId> {
    if ledger.leases.len() >= limits::LEASES {
        let message = format!(
            "the pool has {} leases, which is its limit; let some end",
            limits::LEASES
        );
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let request = admission.request;
    request.check()?;
    let id = ledger.last_id.next(now.unix_micros);
    if id == ledger.last_id {
        let message = "the ledger has used its last lease id; let its jobs end, then delete it";
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let generated_app = (!request.gang.is_empty()).then(|| format!("app-{id}"));
    let mut entry = Entry {
        id,
        attempt: 1,
        user: admission.charged_user(entry.uid, context.delegation)?,
        within: match &request.within {
            Within::Inherited if request.group.is_none() => {
                default_outer(ledger, context.lease, &entry.owner)
            }
            Within::Lease(outer) => Some(find_outer(ledger, outer, entry.uid)?),
            _ => None,
        },
        note: request.note.clone(),
        name: request.name.clone(),
        restart_window: request.restart_window,
        export_uuids: request.export_uuids,
        app: request.app.clone().or(context.app).or(generated_app),
        group: request.group.clone(),
        terms: request.terms.clone(),
        since: now.unix_seconds(),
        ..entry
    };
    admission.check_queue(&entry)?;
    if !request.gang.is_empty() {
        gang::refuse_second_gang(ledger, &entry)?;
    }
    let member = gang::as_member(ledger, &mut entry, request, context.lease)?;
    if member.is_none() {
        inherit_from_outer(ledger, &mut entry);
    }
    if let Some(outer) = entry
        .within
        .and_then(|outer| ledger.get(outer))
        .filter(|outer| outer.stop().is_some())
    {
        return Err(Error::impossible(format!(
            "within: lease {} is stopping",
            outer.id
        )));
    }
    let request = member.as_ref().map_or(request, |(request, _)| request);
    let admission = Admission {
        request,
        ..*admission
    };
    admission.fix_size(ledger, &mut entry)?;
    if let Some((_, group)) = member {
        let memory = ledger
            .devices
            .iter()
            .filter_map(|record| record.memory)
            .max();
        gang::refuse_larger_member(&entry.need, group, memory.unwrap_or(0))?;
    }
    entry.ticket = Some(Ticket {
        tries_once: context.tries_once,
        under: context.lease.filter(|&lease| Some(lease) != entry.within),
        ..admission.first_ticket(ledger, &entry, now)?
    });
    if let Some(at) = restart::same_name(ledger, &entry) {
        return restart::take_over(&mut ledger.leases[at], entry);
    }
    ledger.last_id = id;
    ledger.leases.push(entry);
    Ok(id)
}

/// Brings a waiting lease's ticket up to date with its owner's fresh facts. It fails if the request
/// no longer fits.
pub(crate) fn refresh(
    ledger: &mut Ledger,
    admission: &Admission<'_>,
    id: LeaseId,
    now: Now,
) -> Result<()> {
    let Some(entry) = ledger.get(id) else {
        return Ok(());
    };
    let fresh = admission.ticket(ledger, entry, now);
    if let Some(ticket) = ledger.get_mut(id).and_then(|entry| entry.ticket.as_mut()) {
        ticket.mark_current(admission);
        let fresh = fresh?;
        (ticket.candidates, ticket.groups, ticket.prefer) =
            (fresh.candidates, fresh.groups, fresh.prefer);
        (ticket.tolerates, ticket.busy_ports) = (fresh.tolerates, fresh.busy_ports);
        ticket.last_had = fresh.last_had;
        let before = std::mem::replace(&mut ticket.outage, fresh.outage);
        ticket.continue_outage(before);
    }
    Ok(())
}

/// Queues a holder for its next attempt, with its id and arrival. What it has now stays charged
/// until its attached processes and inner leases are gone.
pub(crate) fn requeue(
    ledger: &mut Ledger,
    admission: &Admission<'_>,
    id: LeaseId,
    now: Now,
) -> Result<()> {
    let refusal = |why| Error::invalid(format!("lease {id} {why}, so it cannot run again"));
    let holder = ledger
        .get(id)
        .filter(|entry| entry.state().granted().is_some());
    let entry = holder.ok_or_else(|| refusal("holds nothing"))?;
    if let Some(why) = entry.why_no_requeue(ledger, now) {
        return Err(refusal(why));
    }
    let ticket = admission.ticket(ledger, entry, now)?;
    if let Some(entry) = ledger.get_mut(id) {
        entry.hold.iter_mut().for_each(transitions::release_hold);
        entry.attempt = entry.attempt.saturating_add(1);
        entry.ticket = Some(ticket);
    }
    Ok(())
}

/// The nearest lease, from `under` outwards, that has GPUs and is not the requester's own.
fn default_outer(ledger: &Ledger, under: Option<LeaseId>, owner: &Process) -> Option<LeaseId> {
    std::iter::successors(ledger.get(under?), |entry| ledger.get(entry.within?))
        .find(|outer| outer.owner != *owner && outer.held_slots().count() > 0)
        .map(|outer| outer.id)
}

/// Gives an inner lease its outer lease's grace, queue and user. It is charged to those if the outer
/// lease is ended by force.
fn inherit_from_outer(ledger: &Ledger, inner: &mut Entry) {
    let Some(outer) = inner.within.and_then(|id| ledger.get(id)) else {
        return;
    };
    inner.terms.grace = inner.terms.grace.or(outer.terms.grace);
    let Some(payer) = ledger
        .source(inner.within, Kind::Gpus)
        .and_then(|id| ledger.get(id))
    else {
        return;
    };
    inner.terms.queue = payer.terms.queue.clone();
    if inner.user.is_none() && inner.uid == payer.uid {
        inner.user = payer.user.clone();
    }
}

fn find_outer(ledger: &Ledger, wanted: &str, uid: u32) -> Result<LeaseId> {
    let as_id = wanted.to_lowercase().parse().ok();
    let outer = match as_id.and_then(|id| ledger.get(id)) {
        Some(outer) => outer,
        None => look_up_one(ledger, wanted, uid).map_err(|error| match (error.kind(), as_id) {
            (ErrorKind::NotFound, Some(id)) => {
                Error::impossible(format!("within: lease {id} has ended or never was"))
            }
            (ErrorKind::NotFound, None) => Error::invalid(format!("within: {error}")),
            (kind, _) => Error::new(kind, format!("within: {error}")),
        })?,
    };
    if outer.hold.is_none() {
        let message = format!("within: lease {} has not been granted yet", outer.id);
        return Err(Error::impossible(message));
    }
    outer.check_user(uid).map(|()| outer.id)
}

impl Admission<'_> {
    fn charged_user(
        &self,
        uid: u32,
        delegation: Option<(Account, String)>,
    ) -> Result<Option<Account>> {
        match delegation.filter(|(user, _)| *user != Account::Uid(uid)) {
            Some((_, own_name)) if uid != 0 && !self.config.delegates.contains(&own_name) => {
                let message = format!(
                    "user: only root and the delegates in config.toml may set it, and {own_name} is neither"
                );
                Err(Error::new(ErrorKind::PermissionDenied, message))
            }
            delegation => Ok(delegation.map(|(user, _)| user)),
        }
    }

    fn check_queue(&self, entry: &Entry) -> Result<()> {
        let known = self
            .config
            .queues
            .keys()
            .map(String::as_str)
            .chain([DEFAULT_QUEUE]);
        if known.clone().any(|queue| queue == entry.terms.queue()) {
            return Ok(());
        }
        Err(Error::invalid(text::unknown(
            "queue",
            entry.terms.queue(),
            known,
        )))
    }
}
