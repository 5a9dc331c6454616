//! Checks of everything that a pool depends on.

mod contents;
mod directory;
mod rivals;

use std::sync::Arc;

use serde::Serialize;

use crate::inventory::{
    Detail, Driver, FixedFactsCache, Inventory, LinkCheck, Machine, Query, Reader,
};
use crate::pool::{Environment, Options, Shared};
use crate::sys::files;
use crate::text::counted;
use crate::{Error, printable};

/// The result of one check.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// `driver`, `directory`, `pools`, `config`, `lock`, `ledger`, `history`, `timings` or `cuda`.
    pub check: &'static str,
    /// How much it matters: `ok`, `warning` or `problem`.
    pub severity: Severity,
    /// What was found.
    pub message: String,
    /// What to do about it, unless all is well.
    pub remedy: Option<String>,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// All is well.
    Ok,
    /// Leasing works, but perhaps not as intended.
    Warning,
    /// Requests fail, or GPUs can be booked twice.
    Problem,
}

impl Severity {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Problem => "problem",
        }
    }
}

/// Checks the driver, the state directory and what is in it, and looks for a second pool.
/// It works where [`Pool::open_with`](crate::Pool::open_with) fails, and changes no lease.
pub fn diagnose(options: &Options) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Err(error) = files::check_descriptors("check the pool") {
        Check::new("directory", &mut findings).failed(&error, "raise `ulimit -n`");
        return findings;
    }
    let environment = Environment::read();
    let inventory = match Shared::inventory(options, &environment) {
        Ok(inventory) => inventory,
        Err(error) => {
            let remedy = "correct --simulate or GPUDIBS_SIMULATE, or unset it for real GPUs";
            Check::new("driver", &mut findings).failed(&error, remedy);
            return findings;
        }
    };
    let machine = driver(&inventory, &mut Check::new("driver", &mut findings));
    // Opening the pool would create it.
    let chosen = options.dir.as_deref().or(environment.dir.as_deref());
    if let Some(missing) = chosen.filter(|path| directory::is_missing(path)) {
        Check::new("directory", &mut findings).warning(
            &format!(
                "{} does not exist, so there is no pool to check",
                missing.display()
            ),
            "correct --dir or GPUDIBS_DIR; if it is right, the first request creates it",
        );
        return findings;
    }
    let pool = match Shared::open(options) {
        Ok(pool) => pool,
        Err(error) => {
            let remedy = "give every user of the GPUs one local directory that they can write";
            Check::new("directory", &mut findings).failed(&error, remedy);
            return findings;
        }
    };
    directory::check(&pool, &mut Check::new("directory", &mut findings));
    rivals::check(&pool, &machine, &mut Check::new("pools", &mut findings));
    contents::config(&pool, &machine, &mut Check::new("config", &mut findings));
    if contents::lock(&pool, &mut Check::new("lock", &mut findings)) {
        contents::ledger(&pool, &mut Check::new("ledger", &mut findings));
    }
    contents::history(&pool, &mut Check::new("history", &mut findings));
    findings
}

/// Collects the findings of one check.
struct Check<'a> {
    name: &'static str,
    findings: &'a mut Vec<Finding>,
}

impl<'a> Check<'a> {
    fn new(name: &'static str, findings: &'a mut Vec<Finding>) -> Self {
        Self { name, findings }
    }

    fn add(&mut self, severity: Severity, message: &str, remedy: Option<&str>) {
        self.findings.push(Finding {
            check: self.name,
            severity,
            message: printable(message).into_owned(),
            remedy: remedy.map(|remedy| printable(remedy).into_owned()),
        });
    }

    fn warning(&mut self, message: &str, remedy: &str) {
        self.add(Severity::Warning, message, Some(remedy));
    }

    fn problem(&mut self, message: &str, remedy: &str) {
        self.add(Severity::Problem, message, Some(remedy));
    }

    /// Many errors end with their own remedy, which then serves.
    fn failed(&mut self, error: &Error, remedy: &str) {
        let text = error.to_string();
        let own = ["\n", ". ", "; "]
            .iter()
            .find_map(|mark| text.split_once(mark));
        let (message, remedy) = own.unwrap_or((&text, remedy));
        self.problem(message, &remedy.replace('\n', " "));
    }

    /// Says that all is well, unless something was found.
    fn otherwise(&mut self, message: &str) {
        if self
            .findings
            .iter()
            .all(|finding| finding.check != self.name)
        {
            self.add(Severity::Ok, message, None);
        }
    }
}

/// Makes the driver answer every question itself.
struct NoCache;

impl FixedFactsCache for NoCache {
    fn load(&self) -> Option<Vec<u8>> {
        None
    }

    fn save(&self, _: &[u8]) {}
}

/// Gives an empty machine if the driver fails.
fn driver(inventory: &Inventory, check: &mut Check<'_>) -> Machine {
    let from_nvml = || {
        let mut reader = Reader::new(Driver::open()?, &NoCache, LinkCheck::None)?;
        reader.read(&Query::all(Detail::Health));
        Ok(Arc::new(reader.machine()))
    };
    let machine = match inventory.simulated_machine().unwrap_or_else(from_nvml) {
        Ok(machine) => Machine::clone(&machine),
        Err(error) => {
            check.failed(
                &error,
                "correct the machine file, or check that nvidia-smi works",
            );
            return Machine::default();
        }
    };
    if machine.devices.is_empty() {
        check.problem(
            "the driver lists no GPU",
            "check `nvidia-smi -L`; a container needs to be started with GPU access",
        );
    }
    for device in machine
        .list()
        .iter()
        .filter(|device| device.instance.is_none())
    {
        if let Some(fault) = device.fault() {
            let index = device.gpu.index;
            check.warning(
                &format!("GPU {index} is not granted: {fault}"),
                &format!("see `nvidia-smi -q -i {index}` and the kernel log; most faults need a reset or a reboot"),
            );
        }
    }
    let count = counted(machine.devices.len(), "GPU");
    check.otherwise(&match inventory.simulated() {
        Some(name) => format!("{count}, simulated ({name})"),
        None => format!("{count} through NVML"),
    });
    machine
}
