//! Runs a workload through the policy, on eight GPUs and a simulated clock.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::{Config, Order};
use crate::inventory::Inventory;
use crate::ledger::{Entry, LeaseId, Ledger, Now, Slot};
use crate::policy::{self, Admission, Context, Departure, HostFacts, Liveness};
use crate::{Error, Request, Result};

const MACHINE: &str = "dgx-h100";
/// Time alone can let a job pass. A real waiter looks every few seconds. Here the queue is served
/// again after this long, or after a quarter of the time since the last arrival or end if that is more.
const TICK: u64 = 120_000;

/// One `gpudibs run`. Times are in milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub submit: u64,
    pub user: u32,
    pub gpus: u32,
    pub duration: u64,
    pub time_limit: Option<u64>,
}

/// At the same moment they happen in this order, and then by row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    End(usize, LeaseId),
    Arrival(usize),
    Tick,
}

struct Host<'a> {
    jobs: &'a [Job],
    config: Config,
    facts: HostFacts,
    slots: Vec<Slot>,
    ledger: Ledger,
    events: BTreeSet<(u64, Event)>,
    rows: BTreeMap<LeaseId, usize>,
    starts: Vec<Option<u64>>,
    last_change: u64,
    next_tick: u64,
}

/// When each job starts, under the text of a `config.toml`.
pub fn replay(jobs: &[Job], config: &str) -> Result<Vec<u64>> {
    let config = Config::parse(config, "the config")?;
    if let Some(warning) = config.warnings.first() {
        return Err(Error::invalid(warning.clone()));
    }
    let machine = Inventory::simulate(MACHINE)?
        .simulated_machine()
        .transpose()?;
    let facts = HostFacts {
        machine: machine.unwrap_or_default(),
        ..HostFacts::default()
    };
    let mut ledger = Ledger::default();
    let arrivals = jobs.iter().enumerate();
    let mut host = Host {
        slots: policy::observe(&mut ledger, &facts, &config, Now::default())?,
        events: arrivals
            .map(|(row, job)| (job.submit, Event::Arrival(row)))
            .collect(),
        rows: BTreeMap::new(),
        starts: vec![None; jobs.len()],
        last_change: 0,
        next_tick: 0,
        jobs,
        config,
        facts,
        ledger,
    };
    while let Some((millis, event)) = host.events.pop_first() {
        let unix_micros = millis.saturating_mul(1000);
        host.handle(
            event,
            Now {
                millis,
                unix_micros,
            },
        )?;
    }
    let starts = host.starts.into_iter().collect::<Option<_>>();
    starts.ok_or_else(|| Error::impossible("a job never started"))
}

impl Host<'_> {
    fn handle(&mut self, event: Event, now: Now) -> Result<()> {
        if event != Event::Tick {
            self.last_change = now.millis;
            self.events.remove(&(self.next_tick, Event::Tick));
        }
        match event {
            Event::Arrival(row) => self.submit(row, now)?,
            Event::End(_, id) => {
                policy::leave(&mut self.ledger, (id, 0), Departure::Release);
                let gone = Liveness {
                    owner_gone: true,
                    keepers_gone: true,
                };
                policy::reap(&mut self.ledger, &[(id, gone)], now);
            }
            Event::Tick => {}
        }
        let mut plan = policy::schedule(&mut self.ledger, &self.config, None, now);
        while let Some(offer) = plan.reservations.iter().find(|it| it.is_offer) {
            let (id, row) = (offer.by, self.rows[&offer.by]);
            plan = policy::schedule(&mut self.ledger, &self.config, Some(id), now);
            let job = self.jobs[row];
            let length = job.duration.min(job.time_limit.unwrap_or(u64::MAX));
            self.starts[row] = Some(now.millis);
            self.events
                .insert((now.millis.saturating_add(length), Event::End(row, id)));
        }
        if self.config.order == Order::Fair && self.a_waiter_would_fit() {
            self.next_tick = now.millis + TICK.max((now.millis - self.last_change) / 4);
            self.events.insert((self.next_tick, Event::Tick));
        }
        Ok(())
    }

    fn submit(&mut self, row: usize, now: Now) -> Result<()> {
        let job = self.jobs[row];
        let mut request = Request::new();
        request.set_u64("gpus", job.gpus.into())?;
        request.terms.time_limit = job.time_limit;
        let admission = Admission {
            request: &request,
            facts: &self.facts,
            slots: &self.slots,
            config: &self.config,
        };
        let entry = Entry {
            uid: job.user,
            supervised: true,
            ..Entry::default()
        };
        let id = policy::admit(&mut self.ledger, &admission, entry, Context::default(), now)?;
        self.rows.insert(id, row);
        Ok(())
    }

    fn a_waiter_would_fit(&self) -> bool {
        let held = self
            .ledger
            .holders()
            .flat_map(|(entry, _)| entry.held_slots());
        let free = self.slots.len() - held.count();
        self.ledger
            .waiters()
            .any(|(entry, _)| entry.need.gpus as usize <= free)
    }
}
