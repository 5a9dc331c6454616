//! The transaction that makes this process a lease's owner.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::lease::{Handle, Lease};
use super::survey::Survey;
use super::transaction::Transaction;
use super::{Shared, attach};
use crate::inventory::{Detail, FaultKind, LinkCheck, Query};
use crate::ledger::{Attached, Entry, PORTS};
use crate::policy::{self, Applicant, Context, Plan, Sight};
use crate::report::Report;
use crate::request::Count;
use crate::sys::fork::PrivateFd;
use crate::sys::users;
use crate::{ErrorKind, LeaseId, Request, Result};

/// How long a driver's error may last before a new request takes it for a lasting fault.
const TRANSIENT_FAULT: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    Queue,
    NowOrNever,
}

/// What came of one transaction for a new request.
enum Step {
    Done(Lease),
    /// Nothing was changed, as these facts must be read first.
    Read(Query),
    /// Nothing was changed, as a GPU may answer again in a moment.
    Retry,
    /// Nothing was changed, as its group has this many ports and the listeners must be read first.
    AddPorts(u32),
}

pub(super) fn submit(pool: &Arc<Shared>, request: &Request, patience: Patience) -> Result<Lease> {
    request.check()?;
    let mut request = request.clone();
    let mut survey = Survey::for_request(pool, &request)?;
    let mut first_retry: Option<Instant> = None;
    loop {
        let may_retry = first_retry.is_none_or(|first| first.elapsed() < TRANSIENT_FAULT);
        match try_submit(
            pool,
            &request,
            &survey.sight(&request)?,
            patience,
            may_retry,
        )? {
            Step::Done(lease) => return Ok(lease),
            Step::Read(query) => survey.read(&query)?,
            Step::AddPorts(ports) => _ = request.need.counts.insert(PORTS.to_owned(), ports),
            Step::Retry => {
                first_retry.get_or_insert_with(Instant::now);
                drop(survey);
                std::thread::sleep(RETRY);
                survey = Survey::for_request(pool, &request)?;
            }
        }
    }
}

fn try_submit(
    pool: &Arc<Shared>,
    request: &Request,
    sight: &Sight,
    patience: Patience,
    may_retry: bool,
) -> Result<Step> {
    let may_retry = may_retry && sight.machine.has_fault_of(FaultKind::Transient);
    if may_retry && request.gpus == Some(Count::All) {
        return Ok(Step::Retry);
    }
    let enlisted = attach::identify(&request.enlisted, true)?;
    policy::check_attached(&enlisted)?;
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
    let slots = policy::observe(&mut transaction.ledger, sight, &config, now)?;
    let applicant = Applicant {
        request,
        sight,
        slots: &slots,
        config: &config,
    };
    let health = Query::all(Detail::Health);
    let id = match policy::admit(&mut transaction.ledger, &applicant, entry, context, now) {
        Err(_) if !sight.machine.answers(&health) => return Ok(Step::Read(health)),
        Err(error) if may_retry && error.kind() == ErrorKind::Impossible => return Ok(Step::Retry),
        admitted => admitted?,
    };
    if let Some(&ports) = transaction.entry(id)?.need.counts.get(PORTS)
        && !request.need.counts.contains_key(PORTS)
    {
        return Ok(Step::AddPorts(ports));
    }
    let plan = match transaction.serve(id, &applicant, true) {
        Ok(plan) => plan,
        Err(query) => return Ok(Step::Read(query)),
    };
    if patience == Patience::NowOrNever && plan.queue.contains(&id) {
        let refused = transaction.ledger.clone();
        policy::withdraw(&mut transaction.ledger, id, now);
        transaction.finish()?;
        return Err(Report::new(&refused, Ok(&config), now, Some(&sight.machine)).busy(id, None));
    }
    own(pool, transaction, plan, id, request, enlisted, sight).map(Step::Done)
}

pub(super) fn adopt(pool: &Arc<Shared>, lease: &str) -> Result<Lease> {
    let mut survey = Survey::resume(pool, LinkCheck::None, &Default::default())?;
    let driver = survey.read(&Query::all(Detail::Health));
    let sight = survey.sight(&Request::new())?;
    let entry = newcomer(pool);
    let mut transaction = Transaction::begin(pool)?;
    transaction.require_understanding()?;
    transaction.adds = true;
    let id = match policy::adopt(&mut transaction.ledger, lease, entry, &sight) {
        // Only a lease with GPUs needs the driver.
        Err(unseen) if unseen.kind() == ErrorKind::Impossible => driver.and(Err(unseen)),
        adopted => adopted,
    }?;
    let request = Request::of(transaction.entry(id)?);
    let plan = transaction.schedule(None);
    own(pool, transaction, plan, id, &request, Vec::new(), &sight)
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
    let doorbell = reactor.watch(id, doorbell)?;
    let title = (id, transaction.entry(id)?.tenure);
    let lease = Handle::new(Arc::clone(pool), title, request.clone(), enlisted, doorbell);
    lease.conclude(&mut lease.state(), transaction, plan, Some(sight))?;
    reactor.enrol(&lease);
    Ok(Lease(lease))
}
