//! Reads what a request needs to know of the host. NVML may be slow or hang, so none of this
//! happens under the pool's lock.

use std::sync::{Arc, Mutex, Weak};

use super::{Shared, lock};
use crate::inventory::{Detail, Driver, FixedFactsCache, LinkCheck, Machine, Query, Reader};
use crate::ledger::PORTS;
use crate::liveness::process;
use crate::policy::HostFacts;
use crate::sys::{files, host};
use crate::{Error, Request, Result, limits};

const FIXED_FACTS: &str = "fixed-facts.json";

/// Reads the GPUs step by step, as a request turns out to need more facts.
pub(super) struct HostReader<'a> {
    pool: &'a Shared,
    links: LinkCheck,
    /// None until the driver is needed.
    reader: Option<Reader<'a>>,
    pub machine: Arc<Machine>,
}

impl<'a> HostReader<'a> {
    /// Lists the GPUs with as few driver calls as possible.
    pub fn new(pool: &'a Shared, links: LinkCheck) -> Result<Self> {
        let mut host = Self::resume(pool, links, &Machine::default())?;
        host.read(&Query::nothing()).map(|()| host)
    }

    /// Starts from an earlier reading, and leaves the driver closed.
    pub fn resume(pool: &'a Shared, links: LinkCheck, earlier: &Machine) -> Result<Self> {
        let simulated = pool.inventory.simulated_machine().transpose();
        let simulated = simulated.map_err(explain)?;
        Ok(Self {
            pool,
            links,
            reader: None,
            machine: simulated.unwrap_or_else(|| Arc::new(earlier.remembered())),
        })
    }

    pub fn for_request(pool: &'a Shared, request: &Request) -> Result<Self> {
        let without_driver = || Self::resume(pool, LinkCheck::None, &Machine::default());
        if request.needs_devices() {
            Self::new(pool, request.link_check())
        } else if pool.environment.cuda.has_mask() {
            // The GPUs are listed only to tell nested requests what the mask allows.
            Self::new(pool, LinkCheck::None).or_else(|_| without_driver())
        } else {
            without_driver()
        }
    }

    pub fn read(&mut self, query: &Query) -> Result<()> {
        if self.pool.inventory.simulated().is_some() {
            return Ok(());
        }
        let session = &self.pool.local().session;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            None => {
                let reader =
                    Reader::new(self.pool.driver()?, self.pool, self.links).map_err(explain);
                self.reader
                    .insert(reader.inspect_err(|_| session.let_go())?)
            }
        };
        reader.read(query);
        let mut machine = reader.machine();
        machine.recall(&self.machine);
        if machine.has_fault() {
            // The GPU may need a reset, or this process a new session.
            session.let_go();
        }
        self.machine = Arc::new(machine);
        Ok(())
    }

    /// The facts so far, with those of the rest of the host that bear on the request.
    pub fn facts(&self, request: &Request) -> Result<HostFacts> {
        let pool = self.pool;
        let mut facts = HostFacts {
            allowed: pool.environment.allowed(&self.machine)?,
            machine: Arc::clone(&self.machine),
            requester: pool.owner()?.0,
            ..HostFacts::default()
        };
        if request.may_need(|need| need.share().is_some()) {
            let devices = facts.machine.list();
            let processes = devices.iter().flat_map(|device| device.processes());
            facts.lineage = processes
                .map(|it| (it.pid, process::lineage(it.pid)))
                .filter(|(_, line)| !line.is_empty())
                .collect();
        }
        if request.may_need(|need| !need.amounts.is_empty()) {
            facts.capacity = host::capacity(pool.location.path())?;
        }
        // This takes milliseconds, so a member waits until it knows that its group has ports.
        if request.names(|need| need.counts.contains_key(PORTS)) {
            facts.listening = host::listening_ports()?;
        }
        Ok(facts)
    }
}

/// At a limit on open files, the driver or the machine file only seems to be missing.
fn explain(error: Error) -> Error {
    files::check_descriptors("list the GPUs")
        .err()
        .unwrap_or(error)
}

/// A pool's NVML session in one process. It stays open while any reader or waiter uses it.
#[derive(Default)]
pub(crate) struct Session {
    open: Mutex<Weak<Driver>>,
    /// Keeps it open between calls.
    kept: Mutex<Option<Arc<Driver>>>,
    /// The fixed facts, if the state directory would not take them.
    unsaved: Mutex<Option<Vec<u8>>>,
}

impl Session {
    pub fn let_go(&self) {
        let _closed_after_unlocking = lock(&self.kept).take();
    }
}

impl Shared {
    /// Opens NVML unless it is open. A failure is not remembered.
    pub fn driver(&self) -> Result<Arc<Driver>> {
        let session = &self.local().session;
        let mut open = lock(&session.open);
        let driver = open
            .upgrade()
            .map_or_else(Driver::open, Ok)
            .map_err(explain)?;
        *open = Arc::downgrade(&driver);
        let mut kept = lock(&session.kept);
        *kept = self.keeps_driver().then(|| Arc::clone(&driver));
        Ok(driver)
    }

    /// Every GPU, in this much detail.
    pub fn machine(&self, detail: Detail, links: LinkCheck) -> Result<Arc<Machine>> {
        let mut host = HostReader::new(self, links)?;
        host.read(&Query::all(detail)).map(|()| host.machine)
    }
}

impl FixedFactsCache for Shared {
    fn load(&self) -> Option<Vec<u8>> {
        let saved = || {
            let dir = self.location.open().ok()?;
            dir.read_file(FIXED_FACTS, limits::MACHINE_BYTES).ok()?
        };
        let unsaved = lock(&self.local().session.unsaved).clone();
        unsaved.or_else(saved)
    }

    fn save(&self, content: &[u8]) {
        let dir = self.location.open();
        let is_saved = dir.is_ok_and(|dir| dir.put_file(FIXED_FACTS, content).is_ok());
        *lock(&self.local().session.unsaved) = (!is_saved).then(|| content.to_vec());
    }
}
