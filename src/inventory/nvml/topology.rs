//! Reads the fixed facts: names, affinity, and how each pair of GPUs is joined.

use nvml_wrapper_sys::bindings as sys;

use super::Found;
use super::failure::Answer;
use super::fixed::FixedGpu;
use super::raw::Device;
use crate::format_indices;
use crate::inventory::{BusId, Link};

/// `NVML_NVLINK_MAX_LINKS` of CUDA 13.5. The bindings still say 18.
pub(super) const MOST_LINKS: u32 = 36;

pub(super) struct Survey {
    pub gpus: Vec<FixedGpu>,
    /// False if some call failed in a way that may pass, so that the result must not be kept.
    pub is_complete: bool,
}

/// Where one GPU's active NVLinks lead.
#[derive(Default)]
struct Ports {
    bus_id: Option<BusId>,
    /// A bus id for each link that is not known to end at a switch.
    peers: Vec<BusId>,
    to_switches: usize,
}

impl Ports {
    fn links_to(&self, other: &Self) -> usize {
        let is_other = |&&peer: &&BusId| Some(peer) == other.bus_id;
        self.peers.iter().filter(is_other).count()
    }
}

impl Survey {
    /// A GPU that does not answer keeps what an `earlier` survey has of it, apart from its links.
    pub fn of(found: &[Option<&Found>], earlier: Vec<FixedGpu>) -> Self {
        let mut survey = Self {
            gpus: Vec::new(),
            is_complete: true,
        };
        let mut ports = Vec::new();
        for (index, found) in found.iter().enumerate() {
            let remembered = || earlier.get(index).cloned().unwrap_or_default();
            let gpu = found.map_or_else(remembered, |found| survey.describe(found));
            let of_gpu = found.map(|found| survey.ports(&found.device, &gpu));
            ports.push(of_gpu.unwrap_or_default());
            survey.gpus.push(gpu);
        }
        // A pair of which nothing is known counts as far apart.
        for (index, gpu) in survey.gpus.iter_mut().enumerate() {
            gpu.links = vec![Link::Sys; found.len()];
            gpu.links[index] = Link::Itself;
        }
        for second in 0..found.len() {
            for first in 0..second {
                let link = nvlink(&ports[first], &ports[second])
                    .or_else(|| survey.pcie_level(found[first]?, found[second]?));
                if let Some(link) = link {
                    survey.gpus[first].links[second] = link;
                    survey.gpus[second].links[first] = link;
                }
            }
        }
        survey
    }

    /// An earlier survey, with each GPU's CPUs as this process is told them.
    pub fn of_cpus(found: &[Option<&Found>], earlier: Vec<FixedGpu>) -> Self {
        let mut survey = Self {
            gpus: earlier,
            is_complete: true,
        };
        for (index, found) in found.iter().enumerate() {
            survey.gpus[index].cpus = found.and_then(|found| survey.cpus(&found.device));
        }
        survey
    }

    fn cpus(&mut self, device: &Device) -> Option<String> {
        let cpus = self.answer(device.cpus())?;
        (!cpus.is_empty()).then(|| format_indices(&cpus))
    }

    fn answer<T>(&mut self, answer: Answer<T>) -> Option<T> {
        answer
            .inspect_err(|code| self.is_complete &= code.is_unsupported())
            .ok()
    }

    fn describe(&mut self, found: &Found) -> FixedGpu {
        let device = &found.device;
        FixedGpu {
            identity: Some(found.identity.clone()),
            name: self.answer(device.name()),
            bus_id: self.answer(device.bus_id()).filter(|id| !id.is_empty()),
            numa_nodes: self.answer(device.numa_nodes()).unwrap_or_default(),
            cpus: self.cpus(device),
            links: Vec::new(),
            nvlinks: (0..MOST_LINKS)
                .filter_map(|link| Some((link, self.answer(device.link_is_active(link))?)))
                .collect(),
        }
    }

    /// A switch is never told by its address, which may be real, all ones or missing.
    fn ports(&mut self, device: &Device, gpu: &FixedGpu) -> Ports {
        let mut ports = Ports {
            bus_id: gpu.bus_id.as_deref().and_then(BusId::parse),
            ..Ports::default()
        };
        let mut some_end_is_unknown = false;
        for &(link, _) in gpu.nvlinks.iter().filter(|(_, is_active)| *is_active) {
            if self.answer(device.link_ends_at_switch(link)) == Some(true) {
                ports.to_switches += 1;
            } else {
                some_end_is_unknown = true;
                let peer = self.answer(device.remote_bus_id(link));
                ports.peers.extend(peer.as_deref().and_then(BusId::parse));
            }
        }
        // Old drivers cannot say what is at the end of a link, but do count those to switches.
        if some_end_is_unknown {
            let field = sys::field_id::NVML_FI_DEV_NVSWITCH_CONNECTED_LINK_COUNT;
            if let Some([Some(count)]) = self.answer(device.fields([field])) {
                ports.to_switches = ports.to_switches.max(count as usize);
            }
        }
        ports
    }

    fn pcie_level(&mut self, first: &Found, second: &Found) -> Option<Link> {
        let level = self.answer(first.device.common_ancestor(&second.device))?;
        Some(match level {
            ..=sys::nvmlGpuLevel_enum_NVML_TOPOLOGY_SINGLE => Link::Pix,
            sys::nvmlGpuLevel_enum_NVML_TOPOLOGY_MULTIPLE => Link::Pxb,
            sys::nvmlGpuLevel_enum_NVML_TOPOLOGY_HOSTBRIDGE => Link::Phb,
            sys::nvmlGpuLevel_enum_NVML_TOPOLOGY_NODE => Link::Node,
            _ => Link::Sys,
        })
    }
}

fn nvlink(first: &Ports, second: &Ports) -> Option<Link> {
    // Either end will do, as one of the two may have no PCI data.
    let direct = first.links_to(second).max(second.links_to(first));
    let switched = first.to_switches.min(second.to_switches);
    let count = u8::try_from(direct + switched).unwrap_or(u8::MAX);
    (count > 0).then_some(Link::Nv(count))
}
