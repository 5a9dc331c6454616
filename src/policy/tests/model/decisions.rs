//! The real policy, called as `pool` calls it. Each answer is computed once.
//!
//! The clock stands still at `NOW`. When time passes, each stored time moves back to the next of a few
//! `AGES`, so there are only so many ledgers.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Request;
use crate::config::Config;
use crate::inventory::{Inventory, Machine};
use crate::ledger::{Drain, Entry, LeaseId, Ledger, Millis, Now, Process, Slot};
use crate::policy::scheduler::plan::ANSWER_MILLIS;
use crate::policy::{self, Admission, Context, Departure, HostFacts, Liveness};

pub const GPUS: usize = 2;
pub const DRAINED: Slot = 1;
const NOW: Millis = 1_000_000_007;
const AGES: [Millis; 4] = [0, ANSWER_MILLIS / 2, ANSWER_MILLIS, 2 * ANSWER_MILLIS];

/// A process, numbered by arrival. Each makes one request, or one drain.
pub type Pid = usize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pids(u8);

impl Pids {
    pub fn has(self, pid: Pid) -> bool {
        self.0 >> pid & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = Pid> {
        (0..u8::BITS as Pid).filter(move |&pid| self.has(pid))
    }
}

impl FromIterator<Pid> for Pids {
    fn from_iter<T: IntoIterator<Item = Pid>>(pids: T) -> Self {
        Self(pids.into_iter().fold(0, |bits, pid| bits | 1 << pid))
    }
}

fn lease_of(pid: Pid) -> LeaseId {
    LeaseId(pid as u64 + 1)
}

fn owner_of(id: LeaseId) -> Pid {
    id.0 as Pid - 1
}

/// How many GPUs a process asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Half,
    One,
    Two,
    /// Drains a GPU and undrains it. It has no lease, so nobody notices its death.
    Operator,
}

impl Role {
    /// How many GPUs, and how many percent of each.
    pub fn parts(self) -> (usize, u8) {
        match self {
            Self::Half => (1, 50),
            Self::One => (1, 100),
            Self::Two => (2, 100),
            Self::Operator => (0, 0),
        }
    }

    fn request(self) -> Request {
        let ((gpus, percent), mut request) = (self.parts(), Request::new());
        request.set("gpus", &gpus.to_string()).unwrap();
        if percent < 100 {
            request.set("gpu-mem", &format!("{percent}%")).unwrap();
        }
        request
    }
}

/// A ledger's content, as a number. The default is the empty ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Version(u32);

/// The kinds of transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Submit,
    /// A check-in on the timer, which reads no devices and so confirms no offer.
    CheckIn,
    CheckInWithFacts,
    Release,
    Cancel,
    Drain,
    Undrain,
}

impl Call {
    /// Whether the caller owns a lease afterwards.
    pub fn is_by_owner(self) -> bool {
        matches!(self, Self::Submit | Self::CheckIn | Self::CheckInWithFacts)
    }
}

/// All that a transaction's decision depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    pub ledger: Version,
    /// The processes whose FIFOs are open.
    pub alive: Pids,
    pub caller: Pid,
    pub role: Role,
    pub call: Call,
}

/// Where a transaction leaves its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    Waiting { watch: Pids, is_lead: bool },
    Holding { gpus: [bool; GPUS] },
    Draining,
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decision {
    pub ledger: Version,
    pub to_wake: Pids,
    pub standing: Standing,
}

pub struct Decisions {
    config: Config,
    facts: HostFacts,
    ledgers: Vec<String>,
    versions: HashMap<String, Version>,
    decided: HashMap<Input, Decision>,
    aged: HashMap<Version, Version>,
}

impl Decisions {
    pub fn new() -> Self {
        let inventory = Inventory::simulate("dgx-h100").unwrap();
        let mut machine = Machine::clone(&inventory.simulated_machine().unwrap().unwrap());
        machine.devices.truncate(GPUS);
        for gpu in &mut machine.devices {
            gpu.links.truncate(GPUS);
        }
        let mut decisions = Self {
            config: Config::default(),
            facts: HostFacts {
                machine: Arc::new(machine),
                ..HostFacts::default()
            },
            ledgers: Vec::new(),
            versions: HashMap::new(),
            decided: HashMap::new(),
            aged: HashMap::new(),
        };
        decisions.store(serde_json::to_string(&Ledger::default()).unwrap());
        decisions
    }

    pub fn ledger_count(&self) -> usize {
        self.ledgers.len()
    }

    pub fn json(&self, version: Version) -> &str {
        &self.ledgers[version.0 as usize]
    }

    pub fn has_drain(&self, version: Version) -> bool {
        self.json(version).contains("\"drain\"")
    }

    fn store(&mut self, json: String) -> Version {
        *self.versions.entry(json).or_insert_with_key(|json| {
            self.ledgers.push(json.clone());
            Version(self.ledgers.len() as u32 - 1)
        })
    }

    /// The same ledger, one timeout later.
    pub fn age(&mut self, version: Version) -> Version {
        if let Some(&aged) = self.aged.get(&version) {
            return aged;
        }
        let mut json = self.json(version).to_owned();
        for ages in AGES.windows(2).rev() {
            json = json.replace(&(NOW - ages[0]).to_string(), &(NOW - ages[1]).to_string());
        }
        let aged = self.store(json);
        self.aged.insert(version, aged);
        aged
    }

    /// The same ledger, much later.
    pub fn age_fully(&mut self, version: Version) -> Version {
        AGES.iter().fold(version, |version, _| self.age(version))
    }

    pub fn decide(&mut self, input: Input) -> Decision {
        if let Some(&decision) = self.decided.get(&input) {
            return decision;
        }
        let mut ledger = serde_json::from_str(self.json(input.ledger)).unwrap();
        let (to_wake, standing) = self.transact(&mut ledger, input);
        let decision = Decision {
            ledger: self.store(serde_json::to_string(&ledger).unwrap()),
            to_wake,
            standing,
        };
        self.decided.insert(input, decision);
        decision
    }

    fn transact(&self, ledger: &mut Ledger, input: Input) -> (Pids, Standing) {
        let Input { caller, call, .. } = input;
        let (id, config, facts) = (lease_of(caller), &self.config, &self.facts);
        let now = Now {
            millis: NOW,
            // A new lease's id is its time of arrival.
            unix_micros: id.0,
        };
        match call {
            Call::Release => policy::leave(ledger, (id, 0), Departure::Release),
            Call::Cancel => policy::leave(ledger, (id, 0), Departure::Detach),
            _ => {}
        }
        let probe = |entry: &Entry| {
            let is_gone = !input.alive.has(owner_of(entry.id));
            let liveness = Liveness {
                owner_gone: is_gone,
                keepers_gone: is_gone,
            };
            (entry.id, liveness)
        };
        let probed = Vec::from_iter(ledger.leases.iter().map(probe));
        policy::reap(ledger, &probed, now);

        match call {
            Call::CheckIn | Call::CheckInWithFacts => policy::answer(ledger, id, now),
            Call::Drain => {
                policy::observe(ledger, facts, config, now).unwrap();
                policy::drain(ledger, &[DRAINED], Drain::default());
            }
            Call::Undrain => policy::undrain(ledger, &[DRAINED]),
            _ => {}
        }
        let has_facts = matches!(call, Call::Submit | Call::CheckInWithFacts);
        if has_facts {
            let admission = Admission {
                request: &input.role.request(),
                facts,
                slots: &policy::observe(ledger, facts, config, now).unwrap(),
                config,
            };
            if call == Call::Submit {
                let entry = Entry {
                    // Two users, so that the order of service can differ from that of arrival.
                    uid: 1 + caller as u32 % 2,
                    owner: Process {
                        pid: caller as u32 + 1,
                        ..Process::default()
                    },
                    ..Entry::default()
                };
                let admitted = policy::admit(ledger, &admission, entry, Context::default(), now);
                assert_eq!(admitted, Ok(id));
            } else {
                policy::refresh(ledger, &admission, id, now).unwrap();
            }
        }
        let plan = policy::schedule(ledger, config, has_facts.then_some(id), now);
        let owner = call.is_by_owner().then_some(id);
        let (assignment, to_wake) = policy::assign_watches(ledger, &plan, owner, now);
        let standing = match ledger.get(id).filter(|entry| !entry.owner_gone) {
            None if call == Call::Drain => Standing::Draining,
            None => Standing::Gone,
            Some(entry) if entry.state().is_pending() => Standing::Waiting {
                watch: assignment.watch.into_iter().map(owner_of).collect(),
                is_lead: assignment.is_lead,
            },
            Some(entry) => Standing::Holding {
                gpus: std::array::from_fn(|gpu| entry.held_slots().any(|slot| slot == gpu)),
            },
        };
        (to_wake.into_iter().map(owner_of).collect(), standing)
    }
}
