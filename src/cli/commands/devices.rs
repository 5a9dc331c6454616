//! `gpudibs devices`: the inventory, and the links as `nvidia-smi topo -m` shows them.

use gpudibs::{Options, Pool, format_indices, format_size};
use serde::Deserialize;

use crate::failure::{Context, Exit, Result};
use crate::ui::output::{inert_json, print};
use crate::ui::screen::Screen;
use crate::ui::table::{Table, or_nothing};

const LEGEND: &str = "\
NV<n>: n NVLinks. PCIe, nearest first: PIX one bridge, PXB several bridges,
PHB a host bridge, NODE within a NUMA node, SYS across NUMA nodes.
";

/// What is shown of a machine file.
#[derive(Deserialize)]
struct Machine {
    devices: Vec<Gpu>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Gpu {
    index: u32,
    uuid: String,
    name: String,
    memory_total: Option<u64>,
    numa_nodes: Vec<u32>,
    cpus: Option<String>,
    links: Vec<String>,
    mig: Option<Vec<MigInstance>>,
    exclusive: bool,
    fault: Option<String>,
    unreachable: Option<String>,
}

#[derive(Deserialize)]
struct MigInstance {
    uuid: String,
    profile: String,
}

pub fn show(options: &Options, json: bool) -> Result<Exit> {
    let file = Pool::open_with(options)?.machine_json()?;
    if json {
        print(&inert_json(&file))?;
    } else {
        let machine: Machine = serde_json::from_str(&file).cannot("read the inventory")?;
        print(&render(&machine.devices))?;
    }
    Ok(Exit::SUCCESS)
}

fn render(gpus: &[Gpu]) -> String {
    if gpus.is_empty() {
        return "No GPUs.\n".to_owned();
    }
    let mut parts = vec![inventory(gpus).render(Screen::PLAIN)];
    if gpus.iter().any(|gpu| !gpu.links.is_empty()) {
        parts.extend([links(gpus).render(Screen::PLAIN), LEGEND.to_owned()]);
    }
    parts.join("\n")
}

fn inventory(gpus: &[Gpu]) -> Table {
    let mut table = Table::new(["GPU", "NAME", "MEMORY", "NUMA", "CPUS", "UUID"]);
    for gpu in gpus {
        table.row([
            gpu.index.to_string(),
            gpu.name.clone(),
            or_nothing(gpu.memory_total.map(format_size)),
            or_nothing((!gpu.numa_nodes.is_empty()).then(|| format_indices(&gpu.numa_nodes))),
            or_nothing(gpu.cpus.as_ref()),
            gpu.uuid.clone(),
        ]);
        let remarks = [
            gpu.unreachable
                .as_ref()
                .map(|it| format!("unreachable: {it}")),
            gpu.fault.as_ref().map(|it| format!("unhealthy: {it}")),
            gpu.exclusive.then(|| "exclusive-process mode".to_owned()),
            gpu.mig.as_ref().map(|_| "MIG mode".to_owned()),
        ];
        for remark in remarks.iter().flatten() {
            table.remark(remark);
        }
        for instance in gpu.mig.iter().flatten() {
            table.remark(format!("  {:10}  {}", instance.profile, instance.uuid));
        }
    }
    table
}

fn links(gpus: &[Gpu]) -> Table {
    let indices = gpus.iter().map(|gpu| gpu.index.to_string());
    let mut table = Table::new(["GPU".to_owned()].into_iter().chain(indices));
    for gpu in gpus {
        table.row([&gpu.index.to_string()].into_iter().chain(&gpu.links));
    }
    table
}
