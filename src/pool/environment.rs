//! The environment variables that a pool reads, and those that a payload is given.

mod frameworks;

use std::env;
use std::fmt::{Display, Write};
use std::path::{Path, PathBuf};

use self::frameworks::Frameworks;
use super::Grant;
use crate::inventory::{Device, Machine, cuda};
use crate::ledger::LeaseId;
use crate::units::format_decimal;
use crate::{Result, text};

const DIR: &str = "GPUDIBS_DIR";
const SIMULATE: &str = "GPUDIBS_SIMULATE";
const LEASE: &str = "GPUDIBS_LEASE";
const APP: &str = "GPUDIBS_APP";
const ATTEMPT: &str = "GPUDIBS_ATTEMPT";
const UUIDS: &str = "GPUDIBS_UUIDS";
const OUTER_DEVICES: &str = "GPUDIBS_OUTER_DEVICES";
const GPU_MEM_BYTES: &str = "GPUDIBS_GPU_MEM_BYTES";
const GPU_MEM_FRACTION: &str = "GPUDIBS_GPU_MEM_FRACTION";
const CPUS: &str = "GPUDIBS_CPUS";
const HOST_MEM_BYTES: &str = "GPUDIBS_HOST_MEM_BYTES";
const DISK_BYTES: &str = "GPUDIBS_DISK_BYTES";
const PORTS: &str = "GPUDIBS_PORTS";
const SIZES: [&str; 6] = [
    GPU_MEM_BYTES,
    GPU_MEM_FRACTION,
    CPUS,
    HOST_MEM_BYTES,
    DISK_BYTES,
    PORTS,
];
const RESOURCE: &str = "GPUDIBS_RESOURCE_";
/// Stands for an unset mask.
const ALL: &str = "all";

/// The variables as they were when the pool was opened.
#[derive(Debug)]
pub(crate) struct Environment {
    pub dir: Option<PathBuf>,
    pub simulate: Option<String>,
    pub lease: Option<LeaseId>,
    pub app: Option<String>,
    pub cuda: cuda::Settings,
    frameworks: Frameworks,
    leased_uuids: Option<String>,
    outer_devices: Option<String>,
    /// The variables that told this process of a lease's sizes.
    inherited_sizes: Vec<String>,
}

/// A lease, as far as its payload is told of it.
pub(crate) struct Payload<'a> {
    pub environment: &'a Environment,
    pub id: LeaseId,
    pub grant: &'a Grant,
    pub machine: &'a Machine,
    /// What the requester was allowed.
    pub allowed: Option<&'a [usize]>,
    pub export_uuids: bool,
    pub dir: &'a Path,
    pub simulated: Option<&'a str>,
}

impl Environment {
    pub fn read() -> Self {
        let text = |name: &str| env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        Self {
            dir: env::var_os(DIR)
                .filter(|dir| !dir.is_empty())
                .map(PathBuf::from),
            simulate: text(SIMULATE).filter(|name| !name.is_empty()),
            lease: text(LEASE).and_then(|id| id.parse().ok()),
            app: [APP, "SPARK_APPLICATION_ID"]
                .into_iter()
                .find_map(|name| text::label(&text(name)?).ok()),
            cuda: cuda::Settings::read(),
            frameworks: Frameworks::read(text),
            leased_uuids: text(UUIDS),
            outer_devices: text(OUTER_DEVICES),
            inherited_sizes: text(LEASE).map(|_| inherited_sizes()).unwrap_or_default(),
        }
    }

    /// Empties the variables that would tell a lease's payload of another lease's sizes.
    pub fn blank_inherited_sizes(&self, variables: &mut Vec<(String, String)>) {
        for name in &self.inherited_sizes {
            if variables.iter().all(|(set, _)| set != name) {
                variables.push((name.clone(), String::new()));
            }
        }
    }

    /// The positions in `Machine::list` that this process may be given, or None for all.
    ///
    /// A mask that a lease exported is ignored, since a request within that lease is limited to its
    /// devices anyway. So is the empty mask that a release leaves beside an empty `GPUDIBS_UUIDS`.
    /// A mask that the user has set since is respected.
    pub fn allowed(&self, machine: &Machine) -> Result<Option<Vec<usize>>> {
        let devices = machine.list();
        let Some(visible) = self.cuda.visible(machine) else {
            return Ok(None);
        };
        let was_exported =
            self.leased_uuids == Some(uuid_list(visible.iter().map(|&at| &devices[at])));
        if let Some(outer) = self.outer_devices.as_deref().filter(|_| was_exported) {
            let find = |uuid| devices.iter().position(|device| device.uuid() == uuid);
            return Ok((outer != ALL).then(|| outer.split(',').filter_map(find).collect()));
        }
        self.cuda.refuse_ambiguous(machine, &visible)?;
        Ok(Some(visible))
    }
}

fn inherited_sizes() -> Vec<String> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let is_plain = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    names
        .filter(|name| {
            SIZES.contains(&name.as_str()) || (name.starts_with(RESOURCE) && is_plain(name))
        })
        .collect()
}

fn uuid_list<'a>(devices: impl Iterator<Item = &'a Device<'a>>) -> String {
    list(devices.map(Device::uuid))
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for (at, item) in items.into_iter().enumerate() {
        let _ = write!(text, "{}{item}", if at == 0 { "" } else { "," });
    }
    text
}

impl Payload<'_> {
    pub fn variables(&self) -> Vec<(String, String)> {
        let grant = self.grant;
        let uuids = list(grant.devices.iter().map(|device| &device.uuid));
        let devices = self.machine.list();
        let cuda = &self.environment.cuda;
        let by_uuid = self.export_uuids || (self.simulated.is_none() && cuda.has_mps_daemon());
        let granted = grant.devices.iter().map(|it| (it.index, it.uuid.as_str()));
        let mask = cuda::exports(self.machine, granted, by_uuid);
        let outer = self.allowed.map_or(ALL.to_owned(), |allowed| {
            uuid_list(allowed.iter().map(|&at| &devices[at]))
        });
        let always = [
            (LEASE, self.id.to_string()),
            (ATTEMPT, grant.attempt.to_string()),
            (UUIDS, uuids),
            (OUTER_DEVICES, outer),
            (DIR, self.dir.to_string_lossy().into_owned()),
        ];
        let number = |value: Option<u64>| value.map(|value| value.to_string());
        let when_asked = [
            (SIMULATE, self.simulated.map(str::to_owned)),
            (APP, grant.app.clone()),
            (GPU_MEM_BYTES, number(grant.gpu_mem_bytes)),
            (
                GPU_MEM_FRACTION,
                grant.gpu_mem_fraction.map(|fraction| fraction.to_string()),
            ),
            (
                CPUS,
                grant
                    .millicpus
                    .map(|millicpus| format_decimal(millicpus, 3)),
            ),
            (HOST_MEM_BYTES, number(grant.host_mem_bytes)),
            (DISK_BYTES, number(grant.disk_bytes)),
            (PORTS, (!grant.ports.is_empty()).then(|| list(&grant.ports))),
        ];
        let when_asked = when_asked
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        let fixed = mask
            .into_iter()
            .chain(always)
            .chain(when_asked)
            .map(|(name, value)| (name.to_owned(), value));
        let resources = grant.resources.iter().map(|(name, addresses)| {
            (
                format!("{RESOURCE}{}", name.to_ascii_uppercase()),
                list(addresses),
            )
        });
        let frameworks = self.environment.frameworks.variables(grant);
        fixed.chain(resources).chain(frameworks).collect()
    }
}

impl Grant {
    /// `env`, for a caller that can also unset a variable, which `None` stands for.
    ///
    /// Those are the variables that were inherited from another lease and do not apply to this one.
    /// `env` has them empty, or at the default of the framework that reads them.
    pub fn env_changes(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.env.iter().map(|(name, value)| {
            // An empty list of devices is a real value.
            let is_blanked = value.is_empty()
                && name.starts_with("GPUDIBS_")
                && ![UUIDS, OUTER_DEVICES].contains(&name.as_str());
            let is_stale = is_blanked || frameworks::is_reset(self, name, value);
            (name.as_str(), (!is_stale).then_some(value.as_str()))
        })
    }
}
