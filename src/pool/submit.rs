//! The transaction that makes this process a lease's owner.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::host::HostReader;
use super::lease::{Handle, Lease};
use super::transaction::Transaction;
use super::{Shared, attach};
use crate::inventory::{Detail, FaultKind, LinkCheck, Query};
use crate::ledger::{Attached, Entry, PORTS};
use crate::policy::{self, Admission, Context, HostFacts, Plan};
use crate::report::Report;
use crate::request::Count;
use crate::sys::fork::PrivateFd;
use crate::sys::users;
use crate::{ErrorKind, LeaseId, Request, Result};

/// How long a driver's error may last before a new request takes it for a lasting fault.
const TRANSIENT_FAULT: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaitMode {
    Queue,
    TryOnce,
    /// Only finds out whether the request would be admitted.
    DryRun,
}

/// What came of one transaction for a new request.
enum Step {
    /// With no lease after a dry run.
    Done(Option<Lease>),
    /// Nothing was changed, as these facts must be read first.
    Read(Query),
    /// Nothing was changed, as a GPU may answer again in a moment.
    Retry,
    /// Nothing was changed, as its group has this many ports and the listeners must be read first.
    AddPorts(u32),
}

pub(super) fn submit(pool: &Arc<Shared>, request: &Request, mode: WaitMode) -> Result<Lease> {
    admit(pool, request, mode).map(|lease| lease.expect("only a dry run gives no lease"))
}

pub(super) fn admit(
    pool: &Arc<Shared>,
    request: &Request,
    mode: WaitMode,
) -> Result<Option<Lease>> {
    request.check()?;
    let mut request = request.clone();
    let mut host = HostReader::for_request(pool, &request)?;
    let mut first_retry: Option<Instant> = None;
    loop {
        let may_retry = first_retry.is_none_or(|first| first.elapsed() < TRANSIENT_FAULT);
        match try_submit(pool, &request, &host.facts(&request)?, mode, may_retry)? {
            Step::Done(lease) => return Ok(lease),
            Step::Read(query) => host.read(&query)?,
            Step::AddPorts(ports) => _ = request.need.counts.insert(PORTS.to_owned(), ports),
            Step::Retry => {
                first_retry.get_or_insert_with(Instant::now);
                drop(host);
                std::thread::sleep(RETRY);
                host = HostReader::for_request(pool, &request)?;
            }
        }
    }
}

fn try_submit(
    pool: &Arc<Shared>,
    request: &Request,
    facts: &HostFacts,
    mode: WaitMode,
    may_retry: bool,
) -> Result<Step> {
    let may_retry = may_retry && facts.machine.has_fault_of(FaultKind::Transient);
    if may_retry && request.gpus == Some(Count::All) {
        return Ok(Step::Retry);
    }
    let enlisted = attach::identify(&request.enlisted, true)?;
    policy::check_attached(&enlisted)?;
    let entry = new_entry(pool)?;
    let context = Context {
        lease: pool.environment.lease,
        app: pool.environment.app.clone(),
        delegation: request
            .user
            .as_ref()
            .map(|user| (users::account(user), users::name(entry.uid))),
        tries_once: mode == WaitMode::TryOnce,
    };

    let mut transaction = Transaction::open(pool, true)?;
    // A dead waiter could get any of these refused. Other requests only queue behind it.
    match mode == WaitMode::TryOnce || request.name.is_some() || !request.gang.is_empty() {
        true => transaction.reap(),
        false => transaction.reap_front(&[]),
    }
    transaction.require_known_features()?;
    transaction.grows = true;
    let (config, now) = (transaction.config.clone()?, transaction.now);
    let slots = policy::observe(&mut transaction.ledger, facts, &config, now)?;
    let admission = Admission {
        request,
        facts,
        slots: &slots,
        config: &config,
    };
    let health = Query::all(Detail::Health);
    let id = match policy::admit(&mut transaction.ledger, &admission, entry, context, now) {
        Err(_) if !facts.machine.answers(&health) => return Ok(Step::Read(health)),
        Err(error) if may_retry && error.kind() == ErrorKind::Impossible => return Ok(Step::Retry),
        admitted => admitted?,
    };
    if let Some(&ports) = transaction.entry(id)?.need.counts.get(PORTS)
        && !request.need.counts.contains_key(PORTS)
    {
        return Ok(Step::AddPorts(ports));
    }
    if mode == WaitMode::DryRun {
        return Ok(Step::Done(None));
    }
    let plan = match transaction.serve(id, &admission, true) {
        Ok(plan) => plan,
        Err(query) => return Ok(Step::Read(query)),
    };
    if mode == WaitMode::TryOnce && plan.queue.contains(&id) {
        let refused = transaction.ledger.clone();
        policy::withdraw(&mut transaction.ledger, id, now);
        transaction.finish()?;
        return Err(Report::new(&refused, Ok(&config), now, Some(&facts.machine)).busy(id, None));
    }
    own(pool, transaction, plan, id, request, enlisted, facts).map(|lease| Step::Done(Some(lease)))
}

pub(super) fn adopt(pool: &Arc<Shared>, lease: &str) -> Result<Lease> {
    let mut host = HostReader::resume(pool, LinkCheck::None, &Default::default())?;
    let driver = host.read(&Query::all(Detail::Health));
    let facts = host.facts(&Request::new())?;
    let entry = new_entry(pool)?;
    let mut transaction = Transaction::begin(pool)?;
    transaction.require_known_features()?;
    transaction.grows = true;
    let id = match policy::adopt(&mut transaction.ledger, lease, entry, &facts) {
        // Only a lease with GPUs needs the driver.
        Err(unseen) if unseen.kind() == ErrorKind::Impossible => driver.and(Err(unseen)),
        adopted => adopted,
    }?;
    let request = Request::of(transaction.entry(id)?);
    let plan = transaction.schedule(None);
    own(pool, transaction, plan, id, &request, Vec::new(), &facts)
}

/// An entry with only its owner filled in.
fn new_entry(pool: &Shared) -> Result<Entry> {
    let (owner, name) = pool.owner()?;
    let program = pool.command.as_deref().unwrap_or(name);
    Ok(Entry {
        uid: users::current(),
        owner,
        program: program.to_owned(),
        script: pool.script(program),
        supervised: pool.command.is_some(),
        ..Entry::default()
    })
}

/// Commits, with this process holding the lease's owner FIFO.
fn own(
    pool: &Arc<Shared>,
    mut transaction: Transaction<'_>,
    plan: Plan,
    id: LeaseId,
    request: &Request,
    enlisted: Vec<Attached>,
    facts: &HostFacts,
) -> Result<Lease> {
    let reactor = pool.reactor()?;
    let owner_fifo = PrivateFd::new(
        transaction.hold_fifo((id, None))?,
        transaction.dir().fork_guard(),
    );
    let owner_fifo = reactor.watch(id, owner_fifo)?;
    let token = (id, transaction.entry(id)?.tenure);
    let lease = Handle::new(
        Arc::clone(pool),
        token,
        request.clone(),
        enlisted,
        owner_fifo,
    );
    lease.conclude(&mut lease.state(), transaction, plan, Some(facts))?;
    reactor.register(&lease);
    Ok(Lease(lease))
}
