//! The transactions that a lease's owner makes while it waits or holds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::host::HostReader;
use super::lease::{Granted, Handle, Phase, State};
use super::transaction::{Outcome, Transaction};
use crate::inventory::{Detail, LinkCheck, Query};
use crate::ledger::{self, Entry};
use crate::policy::{self, Admission, HostFacts, Plan};
use crate::store::heartbeat;
use crate::{Error, Grant, Request, Result};

impl Handle {
    /// The owner's transaction. It reads no devices, so it confirms no offer.
    pub fn check_in(&self, state: &mut State) -> Result<Outcome> {
        let mut transaction = self.open_transaction(state)?;
        transaction.reap();
        self.mark_responsive(state, &mut transaction)?;
        let plan = transaction.schedule(None);
        self.conclude(state, transaction, plan, None)
    }

    /// Records that this waiter responds. False if the lease is not waiting.
    fn mark_responsive(&self, state: &State, transaction: &mut Transaction<'_>) -> Result<bool> {
        if state.phase != Phase::Waiting || transaction.ledger.owned(self.token()).is_none() {
            return Ok(false);
        }
        transaction.require_known_features()?;
        heartbeat::beat(transaction.dir());
        policy::answer(&mut transaction.ledger, self.id, transaction.now);
        Ok(true)
    }

    /// Checks in, and asks the driver only if the outcome depends on it. Most wake-ups leave NVML
    /// closed.
    pub fn check_in_with_facts(&self, state: &mut State) -> Result<()> {
        self.check_in_with(state, self.host_reader(state))
    }

    /// Checks in with a fresh list of the devices, which tells the other waiters of any change.
    pub fn check_in_with_device_list(&self, state: &mut State) -> Result<()> {
        self.check_in_with(state, self.host_reader(state).and_then(list_devices))
    }

    /// False if the driver does not answer. A waiter finds that out when it needs to.
    pub fn devices_have_changed(&self, state: &State) -> bool {
        let host = HostReader::resume(&self.pool, LinkCheck::None, &state.machine);
        host.and_then(list_devices)
            .is_ok_and(|host| host.machine.digest() != state.machine.digest())
    }

    fn check_in_with(&self, state: &mut State, mut host: Result<HostReader<'_>>) -> Result<()> {
        loop {
            let facts = host.as_ref().map_err(Error::clone);
            let facts = facts.and_then(|host| host.facts(&self.request));
            let Some(query) = self.try_check_in(state, facts.as_ref())? else {
                return Ok(());
            };
            host = host.and_then(|mut host| host.read(&query).map(|()| host));
        }
    }

    /// Returns a query if facts must be read first, in which case nothing was changed.
    fn try_check_in(
        &self,
        state: &mut State,
        facts: Result<&HostFacts, &Error>,
    ) -> Result<Option<Query>> {
        let mut transaction = self.open_transaction(state)?;
        // The lead's timer probes the rest of a long queue.
        transaction.reap_front(&state.watching.assignment.watch);
        let is_waiting = self.mark_responsive(state, &mut transaction)?;
        if is_waiting {
            state.take_wakeups();
        }
        let now = transaction.now;
        let trouble = match (facts, transaction.config.clone()) {
            _ if !is_waiting => None,
            (_, Err(_)) => None,
            (Err(error), _) => Some(error.clone()),
            (Ok(facts), Ok(config)) => {
                let (machine, ledger) = (&facts.machine, &mut transaction.ledger);
                let recheck = policy::outage::recheck(ledger, self.id);
                let slots = policy::observe(ledger, facts, &config, now)?;
                let admission = Admission {
                    request: &self.request,
                    facts,
                    slots: &slots,
                    config: &config,
                };
                let health = Query::all(Detail::Health);
                match policy::refresh(ledger, &admission, self.id, now) {
                    Ok(()) => {
                        if !machine.answers(&recheck) {
                            return Ok(Some(recheck));
                        }
                        return match transaction.serve(self.id, &admission, false) {
                            Ok(plan) => self
                                .conclude(state, transaction, plan, Some(facts))
                                .map(|_| None),
                            Err(query) => Ok(Some(query)),
                        };
                    }
                    Err(_) if !machine.answers(&health) => return Ok(Some(health)),
                    Err(refusal) => {
                        policy::outage::stall_unfit(ledger, &admission, self.id, &refusal, now);
                        None
                    }
                }
            }
        };
        if let Some(error) = trouble {
            policy::outage::stall(&mut transaction.ledger, self.id, &error, now);
        }
        let plan = transaction.schedule(None);
        self.conclude(state, transaction, plan, None).map(|_| None)
    }

    /// Commits, and brings the handle in line with the ledger. Only a call with `facts` can be granted.
    pub fn conclude(
        &self,
        state: &mut State,
        mut transaction: Transaction<'_>,
        plan: Plan,
        facts: Option<&HostFacts>,
    ) -> Result<Outcome> {
        let hold = transaction
            .ledger
            .get(self.id)
            .and_then(|it| it.state().granted());
        let new_hold = hold.filter(|_| facts.is_some() && state.phase == Phase::Waiting);
        let keep_fifo = new_hold.map(|hold| (self.id, Some(hold.attempt)));
        let keep = keep_fifo
            .map(|fifo| transaction.hold_fifo(fifo))
            .transpose()?;
        let mark = keep_fifo.map_or(Ok(None), |_| transaction.mark(self.id))?;
        // A grant makes the lease's record longer, and must leave room for its release.
        transaction.grows |= keep.is_some();
        if keep.is_some() && !state.enlisted.is_empty() {
            policy::attach(&mut transaction.ledger, self.id, state.enlisted.clone())?;
        }
        let outcome = transaction.commit(plan, Some(self.id))?;
        if let Some(facts) = facts {
            state.machine = Arc::clone(&facts.machine);
        }
        self.back_up(state, &outcome);
        let before = state.phase.clone();
        let entry = outcome
            .ledger
            .owned(self.token())
            .filter(|it| !it.owner_gone);
        match entry.map(|entry| (entry, entry.state())) {
            _ if matches!(before, Phase::Over(_)) => {}
            None => self.close(state, self.id.ended(), Some(&outcome.ledger)),
            Some((entry, stored)) if stored.is_pending() => {
                // A new outage counts as a wake-up, so that the caller reads the reason again.
                let outage = entry.ticket.as_ref().and_then(|it| it.outage.as_ref());
                state.wakeups += u64::from(outage.is_some_and(|it| it.since == outcome.now.millis));
                if std::mem::replace(&mut state.phase, Phase::Waiting) != Phase::Waiting {
                    self.close_keep_fd();
                }
                self.start_watching(state, &outcome);
            }
            Some((entry, stored)) => {
                if let Some((keep, facts)) = keep.zip(facts) {
                    state.enlisted.clear();
                    let (grant, keep) = (Some(self.grant_of(&outcome, entry, facts)), Some(keep));
                    self.with_granted(|granted| *granted = Granted { grant, keep, mark });
                }
                self.shrink_grant(state, &outcome, entry);
                state.phase = match stored {
                    ledger::State::Stopping(..) => Phase::Stopping,
                    _ => Phase::Held,
                };
                let left = entry
                    .next_deadline()
                    .map(|at| at.saturating_sub(outcome.now.millis));
                let due = left.map(|left| Instant::now() + Duration::from_millis(left.max(1)));
                self.stop_watching(state, due);
            }
        }
        if state.phase != before {
            self.reactor
                .set_news(self.id, state.phase != Phase::Waiting);
        }
        Ok(outcome)
    }

    /// Drops from the grant the devices that were given back. It does not ask the driver.
    fn shrink_grant(&self, state: &State, outcome: &Outcome, entry: &Entry) {
        let known = self.with_granted(|granted| granted.grant.clone());
        if known.is_none_or(|grant| grant.devices.len() <= entry.held_slots().count()) {
            return;
        }
        let facts = self
            .host_reader(state)
            .and_then(|host| host.facts(&Request::new()));
        if let Ok(facts) = facts {
            let grant = self.grant_of(outcome, entry, &facts);
            self.with_granted(|granted| granted.grant = Some(grant));
        }
    }

    fn grant_of(&self, outcome: &Outcome, entry: &Entry, facts: &HostFacts) -> Arc<Grant> {
        let config = outcome.config.clone().unwrap_or_default();
        Arc::new(Grant::of(
            &self.pool,
            &outcome.ledger,
            entry,
            facts,
            &config,
        ))
    }
}

fn list_devices(mut host: HostReader<'_>) -> Result<HostReader<'_>> {
    host.read(&Query::all(Detail::Identity)).map(|()| host)
}
