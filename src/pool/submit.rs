//! The transaction that makes this process a lease's owner.

use std::sync::Arc;

use super::lease::{Handle, Lease};
use super::transaction::Transaction;
use super::{Shared, attach};
use crate::ledger::{Attached, Entry, PORTS};
use crate::policy::{self, Applicant, Context, Plan, Sight};
use crate::report::Report;
use crate::sys::fork::PrivateFd;
use crate::sys::users;
use crate::{LeaseId, Request, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    Queue,
    NowOrNever,
}

pub(super) fn submit(pool: &Arc<Shared>, request: &Request, patience: Patience) -> Result<Lease> {
    let sight = pool.sight(request)?;
    let enlisted = attach::identify(&request.enlisted, true)?;
    attach::check_count(&enlisted)?;
    let entry = newcomer(pool);
    let context = Context {
        lease: pool.environment.lease,
        app: pool.environment.app.clone(),
        delegation: request
            .user
            .as_ref()
            .map(|user| (users::account(user), users::name(entry.uid))),
        tries_once: patience == Patience::NowOrNever,
    };
    let mut transaction = Transaction::begin(pool)?;
    transaction.require_understanding()?;
    transaction.adds = true;
    let (config, now) = (transaction.config.clone()?, transaction.now);
    let slots = policy::observe(&mut transaction.ledger, &sight, &config, now)?;
    let applicant = Applicant {
        request,
        sight: &sight,
        slots: &slots,
        config: &config,
    };
    let id = policy::admit(&mut transaction.ledger, &applicant, entry, context, now)?;
    if let Some(&ports) = transaction.entry(id)?.need.counts.get(PORTS)
        && !request.need.counts.contains_key(PORTS)
    {
        // They come from its group, so the sight lacks the listeners.
        drop(transaction);
        let mut request = request.clone();
        request.need.counts.insert(PORTS.to_owned(), ports);
        return submit(pool, &request, patience);
    }
    let plan = transaction.schedule(Some(id));
    if patience == Patience::NowOrNever && plan.queue.contains(&id) {
        let refused = transaction.ledger.clone();
        transaction.ledger.get_mut(id).map(policy::let_go);
        policy::reap(&mut transaction.ledger, &[], now);
        transaction.finish()?;
        return Err(
            Report::new(&refused, &plan, Ok(&config), now, Some(&sight.machine)).busy(id, None),
        );
    }
    own(pool, transaction, plan, id, request, enlisted, &sight)
}

pub(super) fn adopt(pool: &Arc<Shared>, lease: &str) -> Result<Lease> {
    let sight = pool.sight(&Request::new())?;
    let entry = newcomer(pool);
    let mut transaction = Transaction::begin(pool)?;
    transaction.require_understanding()?;
    transaction.adds = true;
    let id = policy::adopt(&mut transaction.ledger, lease, entry, &sight)?;
    let plan = transaction.schedule(None);
    own(
        pool,
        transaction,
        plan,
        id,
        &Request::new(),
        Vec::new(),
        &sight,
    )
}

/// An entry that says only who is asking.
fn newcomer(pool: &Shared) -> Entry {
    let (owner, name) = pool.owner();
    Entry {
        uid: users::current(),
        owner,
        program: pool.command.clone().unwrap_or(name),
        supervised: pool.command.is_some(),
        ..Entry::default()
    }
}

/// Commits, with this process holding the lease's doorbell.
fn own(
    pool: &Arc<Shared>,
    mut transaction: Transaction<'_>,
    plan: Plan,
    id: LeaseId,
    request: &Request,
    enlisted: Vec<Attached>,
    sight: &Sight,
) -> Result<Lease> {
    let reactor = pool.reactor()?;
    let doorbell = PrivateFd::new(transaction.hold_fifo((id, None))?, transaction.dir().gate());
    let doorbell = reactor.doorbell(id, doorbell)?;
    let title = (id, transaction.entry(id)?.tenure);
    let lease = Handle::new(Arc::clone(pool), title, request.clone(), enlisted, doorbell);
    lease.conclude(&mut lease.state(), transaction, plan, Some(sight))?;
    reactor.enrol(&lease);
    Ok(Lease(lease))
}
