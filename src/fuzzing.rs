//! What the targets in fuzz/ call. Each function takes any input, and panics if a property fails.

// The store keeps this module to itself.
#[path = "store/document.rs"]
mod document;
mod ledger;
mod parsers;

pub use ledger::{ledger_body, ledger_file};
pub use parsers::{config, duration, history, keys, mask, selectors, size};

use std::sync::{Arc, LazyLock};

use crate::config::Config;
use crate::inventory::{Inventory, Machine};
use crate::ledger::{Entry, LeaseId, Ledger, Now};
use crate::policy::{self, Admission, Context, HostFacts};
use crate::{Request, Result};

/// The machine of tests/fixtures, which has both whole GPUs and MIG instances.
static MACHINE: LazyLock<Arc<Machine>> = LazyLock::new(|| match Inventory::simulate("a100-mig") {
    Ok(Inventory::BuiltIn(_, machine)) => machine,
    other => panic!("{other:?}"),
});

static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let source = include_str!("../tests/fixtures/format-1/config.toml");
    Config::parse(source, "config.toml").expect("the fixture is valid")
});

/// Takes a step as a request's owner would. A refusal changes nothing.
fn apply<T>(
    ledger: &mut Ledger,
    config: &Config,
    request: &Request,
    now: Now,
    step: impl FnOnce(&mut Ledger, &Admission<'_>) -> Result<T>,
) -> Result<T> {
    request.check()?;
    let facts = HostFacts {
        machine: Arc::clone(&MACHINE),
        ..HostFacts::default()
    };
    let mut changed = ledger.clone();
    let slots = policy::observe(&mut changed, &facts, config, now)?;
    let admission = Admission {
        request,
        facts: &facts,
        slots: &slots,
        config,
    };
    let result = step(&mut changed, &admission)?;
    *ledger = changed;
    Ok(result)
}

fn admit(ledger: &mut Ledger, config: &Config, request: &Request, now: Now) -> Result<LeaseId> {
    apply(ledger, config, request, now, |ledger, admission| {
        policy::admit(ledger, admission, Entry::default(), Context::default(), now)
    })
}

fn request(keys: &str) -> Request {
    let mut request = Request::new();
    for (key, value) in keys.split(' ').filter_map(|pair| pair.split_once('=')) {
        request.set(key, value).expect("a valid key");
    }
    request
}
