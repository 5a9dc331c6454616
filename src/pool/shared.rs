//! What a pool and its leases have in common.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::reactor::Reactor;
use super::{Options, lock};
use crate::config::{self, Config};
use crate::environment::Environment;
use crate::inventory::{Detail, FixedFactsCache, Inventory, Machine};
use crate::ledger::{Entry, PORTS, Process, Title};
use crate::liveness::process;
use crate::policy::Sight;
use crate::store::{Committed, Dir, Location};
use crate::sys::fork::PerProcess;
use crate::sys::host;
use crate::{Error, Request, Result, limits, text};

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
const FIXED_FACTS: &str = "fixed-facts.json";

pub(super) struct Shared {
    pub location: Location,
    pub inventory: Inventory,
    pub environment: Environment,
    pub lock_timeout: Duration,
    pub command: Option<String>,
    on_behalf_of: Option<(Process, String)>,
    local: PerProcess<Local>,
}

/// What a forked child must not take over.
#[derive(Default)]
pub(super) struct Local {
    /// The file's content, and what it means.
    config: Mutex<Option<(Vec<u8>, Arc<Config>)>>,
    pub committed: Mutex<Option<Committed>>,
    reactor: OnceLock<Arc<Reactor>>,
    /// Releases that could not be committed, which the next transaction makes up for.
    pub owed_releases: Mutex<Vec<Departure>>,
}

/// A lease, and how its owner left it.
pub(super) type Departure = (Title, fn(&mut Entry));

impl Shared {
    pub fn open(options: &Options) -> Result<Self> {
        let environment = Environment::read();
        let inventory = Self::inventory(options, &environment)?;
        let identify = |pid| {
            process::identify(pid)
                .ok_or_else(|| Error::invalid(format!("owner: no process has pid {pid}")))
        };
        let on_behalf_of = options.owner.map(identify).transpose()?;
        let dir = options.dir.as_deref().or(environment.dir.as_deref());
        Ok(Self {
            location: Location::find(dir, inventory.simulation_tag().as_deref())?,
            inventory,
            environment,
            lock_timeout: options.lock_timeout.unwrap_or(LOCK_TIMEOUT),
            command: options.command.clone(),
            on_behalf_of,
            local: PerProcess::new(),
        })
    }

    pub fn inventory(options: &Options, environment: &Environment) -> Result<Inventory> {
        let simulate = options.simulate.as_ref().or(environment.simulate.as_ref());
        simulate.map_or(Ok(Inventory::Nvml), |name| Inventory::simulate(name))
    }

    pub fn local(&self) -> &Local {
        self.local.get(Local::default)
    }

    pub fn reactor(&self) -> Result<&Arc<Reactor>> {
        let cell = &self.local().reactor;
        if let Some(reactor) = cell.get() {
            return Ok(reactor);
        }
        let fresh = Reactor::new()?;
        Ok(cell.get_or_init(|| Arc::new(fresh)))
    }

    /// Who owns this pool's leases, and its name.
    pub fn owner(&self) -> (Process, String) {
        self.on_behalf_of.clone().unwrap_or_else(process::current)
    }

    /// This may be slow or hang, so it is never called under the lock.
    pub fn machine(&self, detail: Detail) -> Result<Arc<Machine>> {
        self.inventory.read(&self.location, detail)
    }

    /// The fresh facts that bear on a request.
    pub fn sight(&self, request: &Request) -> Result<Sight> {
        let machine = self.machine(Detail::Granting)?;
        let mut sight = Sight {
            allowed: self.environment.allowed(&machine)?,
            machine,
            requester: self.owner().0,
            ..Sight::default()
        };
        if request.may_need(|need| need.share.is_some()) {
            let devices = sight.machine.list();
            let pids = devices
                .iter()
                .flat_map(|device| device.processes())
                .map(|process| process.pid);
            sight.lineage = pids
                .map(|pid| (pid, process::lineage(pid)))
                .filter(|(_, line)| !line.is_empty())
                .collect();
        }
        if request.may_need(|need| !need.amounts.is_empty()) {
            sight.capacity = host::capacity(self.location.path());
        }
        // This takes milliseconds, so a member waits until it knows that its group has ports.
        if request.names(|need| need.counts.contains_key(PORTS)) {
            sight.listening = host::listening_ports();
        }
        Ok(sight)
    }
}

impl Local {
    /// Reads the file, and parses it if it has changed.
    pub fn config(&self, dir: &Dir<'_>) -> Result<Arc<Config>> {
        let path = || dir.path().join(config::FILE_NAME).display().to_string();
        let unreadable = |cause| Config::refusal(&format!("cannot read {}: {cause}", path()));
        let content = dir
            .read_file(config::FILE_NAME, limits::CONFIG_BYTES)
            .map_err(unreadable)?;
        let content = content.unwrap_or_default();
        let mut cached = lock(&self.config);
        if let Some((_, config)) = cached.as_ref().filter(|(known, _)| *known == content) {
            return Ok(Arc::clone(config));
        }
        let config = Arc::new(if content.is_empty() {
            Config::default()
        } else {
            Config::parse(&text::decode(&content).map_err(unreadable)?, &path())?
        });
        *cached = Some((content, Arc::clone(&config)));
        Ok(config)
    }

    pub fn last_config(&self) -> Option<Arc<Config>> {
        lock(&self.config)
            .as_ref()
            .map(|(_, config)| Arc::clone(config))
    }
}

impl FixedFactsCache for Location {
    fn load(&self) -> Option<Vec<u8>> {
        self.open()
            .ok()?
            .read_file(FIXED_FACTS, limits::MACHINE_BYTES)
            .ok()?
    }

    fn save(&self, content: &[u8]) {
        if let Ok(dir) = self.open() {
            let _ = dir.put_file(FIXED_FACTS, content);
        }
    }
}
