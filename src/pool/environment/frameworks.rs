//! The variables through which frameworks learn of a lease's port and share.
//!
//! A value that the caller set is left alone. To tell it from one that an earlier lease set,
//! `GPUDIBS_EXPORTS` lists the latter, as in `MASTER_PORT=29600,PET_MASTER_PORT=29600`.

use super::{Grant, list};

const EXPORTS: &str = "GPUDIBS_EXPORTS";
/// torchrun's default. It fails on an empty port.
const DEFAULT_PORT: &str = "29500";

#[derive(Debug)]
struct Variable {
    name: &'static str,
    value: fn(&Grant) -> Option<String>,
    /// Replaces an earlier lease's value if this lease has none, since `Grant::env` cannot unset.
    default: &'static str,
    /// Another name for the same setting. The two must not both have a value.
    alias: Option<&'static str>,
}

const MASTER_PORT: &str = "MASTER_PORT";
static VARIABLES: [Variable; 4] = [
    // Read by torch.distributed's `env://`.
    Variable {
        name: MASTER_PORT,
        value: port,
        default: DEFAULT_PORT,
        alias: None,
    },
    // The default of torchrun's `--master-port`.
    Variable {
        name: "PET_MASTER_PORT",
        value: port,
        default: DEFAULT_PORT,
        alias: None,
    },
    // JAX fails if it has both names, and the manual of 0.1.0 told jobs to set this one.
    Variable {
        name: "XLA_CLIENT_MEM_FRACTION",
        value: |grant| Some(grant.gpu_mem_fraction?.to_string()),
        default: "",
        alias: Some("XLA_PYTHON_CLIENT_MEM_FRACTION"),
    },
    // PyTorch knows the option from 2.10. Earlier versions ignore it here, but fail on it in the alias.
    Variable {
        name: "PYTORCH_ALLOC_CONF",
        value: |grant| {
            Some(format!(
                "per_process_memory_fraction:{}",
                grant.gpu_mem_fraction?
            ))
        },
        default: "",
        alias: Some("PYTORCH_CUDA_ALLOC_CONF"),
    },
];

fn port(grant: &Grant) -> Option<String> {
    grant.ports.first().map(u16::to_string)
}

/// The variables that the caller has not set.
#[derive(Debug)]
pub(super) struct Frameworks {
    available: Vec<Available>,
    has_exports: bool,
}

#[derive(Debug)]
struct Available {
    variable: &'static Variable,
    /// The value that an earlier lease set.
    inherited: Option<String>,
    has_alias: bool,
}

impl Frameworks {
    pub fn read(get: impl Fn(&str) -> Option<String>) -> Self {
        let exports = get(EXPORTS).unwrap_or_default();
        // A launcher gives its ranks the port on which they meet, which may well be the leased one.
        let is_rank = get("WORLD_SIZE").is_some();
        let was_exported = |name, value| {
            let pair = format!("{name}={value}");
            exports.split(',').any(|it| it == pair) && !(is_rank && name == MASTER_PORT)
        };
        let available = VARIABLES.iter().filter_map(|variable| {
            let inherited = get(variable.name);
            let alias = variable.alias.and_then(&get);
            inherited
                .clone()
                .is_none_or(|value| was_exported(variable.name, value))
                .then_some(Available {
                    variable,
                    inherited,
                    has_alias: alias.is_some_and(|value| !value.is_empty()),
                })
        });
        Self {
            available: available.collect(),
            has_exports: !exports.is_empty(),
        }
    }

    /// An inner lease keeps its outer lease's port or share, unless it has its own.
    pub fn variables(&self, grant: &Grant) -> Vec<(String, String)> {
        let export = |it: &Available| {
            let outer = it.inherited.clone().filter(|_| grant.within.is_some());
            let leased = (it.variable.value)(grant).or(outer);
            let default = it
                .inherited
                .as_ref()
                .map(|_| it.variable.default.to_owned());
            let value = leased.filter(|_| !it.has_alias).or(default)?;
            Some((it.variable.name.to_owned(), value))
        };
        let mut variables: Vec<_> = self.available.iter().filter_map(export).collect();
        if self.has_exports || !variables.is_empty() {
            let pairs = variables.iter().map(|(name, it)| format!("{name}={it}"));
            variables.push((EXPORTS.to_owned(), list(pairs)));
        }
        variables
    }
}

/// Whether the grant has this variable only to undo an earlier lease's value.
pub(super) fn is_reset(grant: &Grant, name: &str, value: &str) -> bool {
    let is_leased = |it: &Variable| (it.value)(grant).as_deref() == Some(value);
    let is_default = |it: &&Variable| (it.name, it.default) == (name, value);
    VARIABLES.iter().filter(is_default).any(|it| !is_leased(it))
}
