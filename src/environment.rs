//! The environment variables that a pool reads, and those that a payload is given.

use std::env;
use std::fmt::{Display, Write};
use std::path::{Path, PathBuf};

use crate::inventory::{Device, Machine, mask};
use crate::ledger::LeaseId;
use crate::units::format_decimal;
use crate::{Error, Grant, Result, text};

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
const MASK: &str = "CUDA_VISIBLE_DEVICES";
const ORDER: &str = "CUDA_DEVICE_ORDER";
const PCI_ORDER: &str = "PCI_BUS_ID";
/// Stands for an unset mask.
const ALL: &str = "all";

/// The variables as they were when the pool was opened.
#[derive(Debug)]
pub(crate) struct Environment {
    pub dir: Option<PathBuf>,
    pub simulate: Option<String>,
    pub lease: Option<LeaseId>,
    pub app: Option<String>,
    mask: Option<String>,
    pci_order: bool,
    /// Where CUDA looks for an MPS control daemon, which starts its server only for a client.
    mps_pipe: PathBuf,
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
        let text = |name| env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        Self {
            dir: env::var_os(DIR)
                .filter(|dir| !dir.is_empty())
                .map(PathBuf::from),
            simulate: text(SIMULATE).filter(|name| !name.is_empty()),
            lease: text(LEASE).and_then(|id| id.parse().ok()),
            app: [APP, "SPARK_APPLICATION_ID"]
                .into_iter()
                .find_map(|name| text::label(&text(name)?).ok()),
            mask: text(MASK),
            pci_order: text(ORDER).as_deref() == Some(PCI_ORDER),
            mps_pipe: Path::new(
                &env::var_os("CUDA_MPS_PIPE_DIRECTORY").unwrap_or("/tmp/nvidia-mps".into()),
            )
            .join("control"),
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

    pub fn has_mask(&self) -> bool {
        self.mask.is_some()
    }

    fn order_is_unknown(&self, machine: &Machine) -> bool {
        let by_uuid = self
            .mask
            .as_deref()
            .is_some_and(|mask| mask::is_uuid(mask.trim_start()));
        !by_uuid && !self.pci_order && machine.has_mixed_models()
    }

    /// The positions in `Machine::list` that this process may be given, or None for all.
    ///
    /// A mask that a lease exported is seen past: a request within that lease is held to its devices
    /// anyway. A mask that the user has set since is respected.
    pub fn allowed(&self, machine: &Machine) -> Result<Option<Vec<usize>>> {
        let Some(mask) = &self.mask else {
            return Ok(None);
        };
        let devices = machine.list();
        let visible = mask::visible(mask, machine, &devices);
        let was_exported =
            self.leased_uuids == Some(uuid_list(visible.iter().map(|&at| &devices[at])));
        if let Some(outer) = self.outer_devices.as_deref().filter(|_| was_exported) {
            let find = |uuid| devices.iter().position(|device| device.uuid() == uuid);
            return Ok((outer != ALL).then(|| outer.split(',').filter_map(find).collect()));
        }
        if self.order_is_unknown(machine) && (1..machine.devices.len()).contains(&visible.len()) {
            return Err(Error::invalid(format!(
                "{MASK}={} is ambiguous: this host mixes GPU models, so CUDA may number them \
                 differently from nvidia-smi. Set {ORDER}={PCI_ORDER}, or list UUIDs.",
                text::quoted(mask)
            )));
        }
        Ok(Some(visible))
    }

    /// What CUDA calls each position in this process. None if it is hidden or cannot be known.
    pub fn ordinals(&self, machine: &Machine) -> Vec<Option<u32>> {
        let devices = machine.list();
        let visible = match &self.mask {
            _ if self.order_is_unknown(machine) => Vec::new(),
            Some(mask) => mask::visible(mask, machine, &devices),
            None if machine.numbering_may_differ() => Vec::new(),
            None => (0..machine.devices.len()).collect(),
        };
        let mut ordinals = vec![None; devices.len()];
        (0..)
            .zip(visible)
            .for_each(|(ordinal, at)| ordinals[at] = Some(ordinal));
        ordinals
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
        // Indices by default, since vLLM, DeepSpeed and others have failed on UUIDs.
        let devices = self.machine.list();
        // An MPS server has numbers of its own.
        let has_mps = devices.iter().any(Device::has_mps)
            || (self.simulated.is_none() && self.environment.mps_pipe.exists());
        let mask = if self.export_uuids || has_mps || self.machine.numbering_may_differ() {
            list(grant.devices.iter().map(|it| mask::entry(&it.uuid)))
        } else {
            list(grant.devices.iter().map(|device| device.index))
        };
        let outer = self.allowed.map_or(ALL.to_owned(), |allowed| {
            uuid_list(allowed.iter().map(|&at| &devices[at]))
        });
        let always = [
            (MASK, mask),
            (ORDER, PCI_ORDER.to_owned()),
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
        let fixed = always
            .into_iter()
            .chain(when_asked)
            .map(|(name, value)| (name.to_owned(), value));
        let resources = grant.resources.iter().map(|(name, addresses)| {
            (
                format!("{RESOURCE}{}", name.to_ascii_uppercase()),
                list(addresses),
            )
        });
        fixed.chain(resources).collect()
    }
}
