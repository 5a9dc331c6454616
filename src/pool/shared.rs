//! What a pool and its leases have in common.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::environment::Environment;
use super::host::Session;
use super::reactor::Reactor;
use super::{Options, lock};
use crate::config::{self, Config};
use crate::inventory::Inventory;
use crate::ledger::{OwnerToken, Process};
use crate::liveness::process;
use crate::policy::Departure;
use crate::store::{ADMIN_DIR, Committed, Dir, Location};
use crate::sys::fork::PerProcess;
use crate::{Error, Result, limits, program, text};

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Shared {
    pub location: Location,
    pub inventory: Inventory,
    pub environment: Environment,
    pub lock_timeout: Duration,
    pub command: Option<String>,
    script: Option<String>,
    on_behalf_of: Option<(Process, String)>,
    keeps_driver: AtomicBool,
    local: PerProcess<Local>,
}

/// What a forked child must not take over.
#[derive(Default)]
pub(crate) struct Local {
    /// The file's content, and what it means.
    config: Mutex<Option<(Vec<u8>, Arc<Config>)>>,
    pub committed: Mutex<Option<Committed>>,
    /// The ledger's generation when this process last read it. It falls only if state was lost.
    pub generation: AtomicU64,
    pub session: Session,
    reactor: OnceLock<Arc<Reactor>>,
    /// Releases that could not be committed, which the next transaction makes up for.
    pub owed_releases: Mutex<Vec<(OwnerToken, Departure)>>,
}

impl Shared {
    pub fn open(options: &Options) -> Result<Self> {
        let environment = Environment::read();
        let inventory = Self::inventory(options, &environment)?;
        let identify = |pid| {
            process::try_identify(pid)?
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
            script: match options.command {
                Some(_) => options.script.clone(),
                None => program::script(&process::command_line(options.owner)),
            },
            on_behalf_of,
            keeps_driver: options.keep_driver.unwrap_or(true).into(),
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

    pub(super) fn reactor(&self) -> Result<&Arc<Reactor>> {
        let cell = &self.local().reactor;
        if let Some(reactor) = cell.get() {
            return Ok(reactor);
        }
        let fresh = Reactor::new()?;
        Ok(cell.get_or_init(|| Arc::new(fresh)))
    }

    /// Who owns this pool's leases, and its name.
    pub fn owner(&self) -> Result<(Process, &str)> {
        match &self.on_behalf_of {
            Some((owner, name)) => Ok((*owner, name)),
            None => process::identify_self(),
        }
    }

    /// The script that `program` runs. One that was started by its own name is the program.
    pub fn script(&self, program: &str) -> Option<String> {
        const LONGEST_PROCESS_NAME: usize = 15;
        let is_program = |script: &&String| match program.len() {
            LONGEST_PROCESS_NAME => script.starts_with(program),
            _ => *script == program,
        };
        self.script.iter().find(|it| !is_program(it)).cloned()
    }

    pub fn keeps_driver(&self) -> bool {
        self.keeps_driver.load(Ordering::Relaxed)
    }

    /// Leases may outlive their pool's handles, but no longer keep NVML open between calls.
    pub fn close(&self) {
        self.keeps_driver.store(false, Ordering::Relaxed);
        self.local().session.let_go();
    }
}

impl Local {
    pub fn remember(&self, committed: Committed) {
        let own_leases = self.reactor.get().map_or(0, |it| it.lease_count());
        *lock(&self.committed) = Some(committed).filter(|it| it.is_worth_keeping(own_leases));
    }

    /// Reads the file, and parses it if it has changed.
    pub fn config(&self, dir: &Dir<'_>) -> Result<Arc<Config>> {
        let path = || dir.path().join(config::FILE_NAME).display().to_string();
        let unreadable = |cause| match dir.failed("read", config::FILE_NAME, cause) {
            error if error.lacks_descriptors() => error,
            error => Config::refusal(&error.to_string()),
        };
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
            // Nothing ages out of /var/lib, and the file there may be under an admin's tools.
            if dir.path() != Path::new(ADMIN_DIR) {
                dir.keep_from_ageing(config::FILE_NAME);
            }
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
