//! A pool with no files and no processes, whose clock the test sets.

use std::sync::Arc;

use crate::config::Config;
use crate::inventory::{Inventory, Machine};
use crate::ledger::{Account, Drain, Entry, LeaseId, Ledger, Now, Process, Slot};
use crate::policy::{self, Admission, HostFacts, Liveness, Plan};
use crate::report::Report;
use crate::{LeaseStatus, Request, Result};

pub const HOUR: u64 = 3_600_000;

pub struct World {
    pub ledger: Ledger,
    pub config: Config,
    pub machine: Machine,
    pub now: Now,
    /// Waiters that do not answer.
    pub stopped: Vec<LeaseId>,
    /// The lease that new requests are made under.
    pub under: Option<LeaseId>,
    requests: Vec<(LeaseId, Request)>,
}

impl World {
    pub fn new(machine: &str, config: &str) -> Self {
        let machine = Inventory::simulate(machine).unwrap().simulated_machine();
        Self {
            ledger: Ledger::default(),
            config: Config::parse(config, "config.toml").unwrap(),
            machine: Machine::clone(&machine.unwrap().unwrap()),
            now: Now {
                millis: 1_000_000,
                unix_micros: 0,
            },
            stopped: Vec::new(),
            under: None,
            requests: Vec::new(),
        }
    }

    fn apply<T>(
        &mut self,
        request: &Request,
        step: impl FnOnce(&mut Ledger, &Admission<'_>) -> Result<T>,
    ) -> Result<T> {
        let facts = HostFacts {
            machine: Arc::new(self.machine.clone()),
            ..HostFacts::default()
        };
        let mut ledger = self.ledger.clone();
        let slots = policy::observe(&mut ledger, &facts, &self.config, self.now)?;
        let result = step(
            &mut ledger,
            &Admission {
                request,
                facts: &facts,
                slots: &slots,
                config: &self.config,
            },
        )?;
        self.ledger = ledger;
        Ok(result)
    }

    /// `keys` is as in "gpus=2 ignore-unmanaged". `run` and `for=2h` stand for those commands.
    pub fn try_ask(&mut self, uid: u32, keys: &str) -> Result<LeaseId> {
        let mut request = Request::new();
        for key in keys.split_whitespace() {
            let (key, value) = key.split_once('=').unwrap_or((key, "true"));
            match key {
                "run" => {}
                "for" => _ = request.release_after(crate::parse_duration(value)?),
                _ => _ = request.set(key, value)?,
            }
        }
        let owner = Process {
            pid: self.requests.len() as u32 + 1,
            ..Process::default()
        };
        let (entry, now) = (
            Entry {
                uid,
                owner,
                supervised: keys.split(' ').any(|key| key == "run"),
                ..Entry::default()
            },
            self.now,
        );
        let context = policy::Context {
            lease: self.under,
            delegation: request
                .user
                .clone()
                .map(|user| (Account::Name(user), uid.to_string())),
            ..policy::Context::default()
        };
        let id = self.apply(&request, |ledger, admission| {
            policy::admit(ledger, admission, entry, context, now)
        })?;
        self.requests.push((id, request));
        self.settle(Some(id));
        Ok(id)
    }

    pub fn ask(&mut self, uid: u32, keys: &str) -> LeaseId {
        self.try_ask(uid, keys).unwrap()
    }

    /// A blocked request that has waited long enough for every holder to be young beside it.
    pub fn ask_and_wait(&mut self, uid: u32, keys: &str) -> LeaseId {
        let id = self.ask(uid, keys);
        let ticket = self.ledger.get_mut(id).unwrap().ticket.as_mut().unwrap();
        *ticket.turn_since.as_mut().unwrap() -= 100_000;
        self.settle(None);
        id
    }

    /// One transaction, and then one for each waiter that it wakes, until nobody is woken.
    pub fn settle(&mut self, mut caller: Option<LeaseId>) {
        let mut woken = Vec::new();
        for _ in 0..10_000 {
            policy::reap(&mut self.ledger, &[], self.now);
            let plan = policy::schedule(&mut self.ledger, &self.config, caller, self.now);
            woken.extend(policy::assign_watches(&mut self.ledger, &plan, caller, self.now).1);
            woken.retain(|id| !self.stopped.contains(id) && self.is_waiting(*id));
            // The last first, so that nothing depends on waiters waking in order.
            let Some(&next) = woken.last() else {
                return;
            };
            woken.retain(|&id| id != next);
            caller = Some(next);
            self.call(next);
        }
        panic!("the waiters keep waking each other");
    }

    fn call(&mut self, id: LeaseId) {
        let (request, now) = (self.request(id), self.now);
        self.apply(&request, |ledger, admission| {
            if let Err(refusal) = policy::refresh(ledger, admission, id, now) {
                policy::outage::stall_unfit(ledger, admission, id, &refusal, now);
            }
            Ok(())
        })
        .unwrap();
        policy::answer(&mut self.ledger, id, self.now);
    }

    /// Moves the clock, and lets every waiter that is not stopped look again.
    pub fn pass(&mut self, millis: u64) {
        self.now.millis += millis;
        self.settle(None);
        for id in self.waiting() {
            if !self.stopped.contains(&id) && self.is_waiting(id) {
                self.call(id);
                self.settle(Some(id));
            }
        }
    }

    /// Every process of the lease dies.
    pub fn kill(&mut self, id: LeaseId) {
        self.probe(
            id,
            Liveness {
                owner_gone: true,
                keepers_gone: true,
            },
        );
    }

    pub fn probe(&mut self, id: LeaseId, liveness: Liveness) {
        policy::reap(&mut self.ledger, &[(id, liveness)], self.now);
        self.settle(None);
    }

    /// Its owner releases it, with nothing attached.
    pub fn release(&mut self, id: LeaseId) {
        policy::release(&mut self.ledger, id, &Process::default());
        self.kill(id);
    }

    /// Its owner queues it again while its processes still run.
    pub fn requeue_with_survivors(&mut self, id: LeaseId) {
        let (request, now) = (self.request(id), self.now);
        self.apply(&request, |ledger, admission| {
            policy::requeue(ledger, admission, id, now)
        })
        .unwrap();
    }

    /// Its processes have stopped, and its owner queues it again.
    pub fn requeue(&mut self, id: LeaseId) {
        self.requeue_with_survivors(id);
        self.probe(
            id,
            Liveness {
                owner_gone: false,
                keepers_gone: true,
            },
        );
    }

    fn request(&self, id: LeaseId) -> Request {
        self.requests
            .iter()
            .rfind(|(known, _)| *known == id)
            .unwrap()
            .1
            .clone()
    }

    pub fn stopping(&self) -> Vec<LeaseId> {
        self.ledger
            .leases
            .iter()
            .filter(|entry| entry.stop().is_some())
            .map(|entry| entry.id)
            .collect()
    }

    pub fn plan(&self) -> Plan {
        policy::schedule(&mut self.ledger.clone(), &self.config, None, self.now)
    }

    /// Who is woken by the next transaction. They then answer.
    pub fn woken(&mut self) -> Vec<LeaseId> {
        let plan = self.plan();
        let woken = policy::assign_watches(&mut self.ledger, &plan, None, self.now).1;
        self.pass(0);
        woken
    }

    pub fn status(&self, id: LeaseId) -> LeaseStatus {
        Report::new(
            &self.ledger,
            Ok(&self.config),
            self.now,
            Some(&self.machine),
        )
        .lease(self.ledger.get(id).unwrap(), Vec::new())
    }

    /// Like `undrain`, it leaves serving the queue to the next step.
    pub fn drain(&mut self, slots: &[Slot], reason: &str) {
        let drain = Drain {
            reason: Some(reason.to_owned()),
            ..Drain::default()
        };
        self.edit(|ledger| policy::drain(ledger, slots, drain));
    }

    pub fn undrain(&mut self, slots: &[Slot]) {
        self.edit(|ledger| policy::undrain(ledger, slots));
    }

    fn edit(&mut self, change: impl FnOnce(&mut Ledger)) {
        self.apply(&Request::new(), |ledger, _| {
            change(ledger);
            Ok(())
        })
        .unwrap();
    }

    pub fn waiting(&self) -> Vec<LeaseId> {
        self.ledger.waiters().map(|(entry, _)| entry.id).collect()
    }

    pub fn is_waiting(&self, id: LeaseId) -> bool {
        self.ledger
            .get(id)
            .is_some_and(|entry| entry.ticket.is_some())
    }

    pub fn is_held(&self, id: LeaseId) -> bool {
        self.ledger
            .get(id)
            .is_some_and(|entry| entry.hold.is_some() && entry.ticket.is_none())
    }

    /// Slots are indices here, since every process sees the one machine.
    pub fn gpus(&self, id: LeaseId) -> Vec<usize> {
        self.ledger.get(id).unwrap().held_slots().collect()
    }

    pub fn use_without_lease(&mut self, index: usize, gib: u64) {
        self.machine.devices[index].memory_used = Some(gib << 30);
    }
}
