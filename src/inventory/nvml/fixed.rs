//! Keeps the facts that take hundreds of calls to read, for the next request.

use serde::{Deserialize, Serialize};

use super::Found;
use super::topology::{MOST_LINKS, Survey};
use crate::inventory::{FixedFactsCache, Link, LinkCheck};
use crate::sys::files::read_small;

/// Each container may see its own subset of the GPUs.
const MOST_VIEWS: usize = 16;
const LONGEST_TEXT: usize = 4096;

/// One view of the host.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FixedFacts {
    driver: String,
    /// A bridge can be fitted, or a card moved, while the host is off, with no UUID changing.
    boot: String,
    /// Inside a cpuset, NVML names only those of a GPU's CPUs that the caller may use.
    allowed_cpus: String,
    gpus: Vec<FixedGpu>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FixedGpu {
    /// Missing if the GPU did not answer.
    pub identity: Option<Identity>,
    pub name: Option<String>,
    pub bus_id: Option<String>,
    pub numa_nodes: Vec<u32>,
    pub cpus: Option<String>,
    pub links: Vec<Link>,
    /// The number of each NVLink, and whether it was active when `links` was worked out.
    pub nvlinks: Vec<(u32, bool)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    pub uuid: String,
    /// MIG mode can switch a GPU's NVLinks off.
    pub mig: bool,
}

impl FixedGpu {
    fn links_have_changed(&self, found: &Found, check: LinkCheck) -> bool {
        self.nvlinks.iter().any(|&(link, was_active)| {
            (check == LinkCheck::All || (check == LinkCheck::Inactive && !was_active))
                && found.device.link_is_active(link) == Ok(!was_active)
        })
    }
}

fn boot_id() -> String {
    let id = read_small("/proc/sys/kernel/random/boot_id");
    id.unwrap_or_default().trim().into()
}

fn allowed_cpus() -> String {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let list = status
        .lines()
        .find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    list.unwrap_or_default().trim().into()
}

/// The views in the pool, newest first.
fn load(cache: &dyn FixedFactsCache) -> Vec<FixedFacts> {
    let content = cache.load().unwrap_or_default();
    let mut views: Vec<FixedFacts> = serde_json::from_slice(&content).unwrap_or_default();
    views.retain(FixedFacts::is_well_formed);
    views
}

/// Loads again, because a survey is slow and others may have saved their views meanwhile.
fn save(cache: &dyn FixedFactsCache, facts: &FixedFacts) {
    let mut views = load(cache);
    views.retain(|view| !view.is_same_view(facts));
    views.insert(0, facts.clone());
    views.truncate(MOST_VIEWS);
    if let Ok(content) = serde_json::to_vec(&views) {
        cache.save(&content);
    }
}

impl FixedFacts {
    /// The newest view with this many GPUs, if all of them answered and none was in MIG mode.
    /// Nothing may be granted on it before the GPU has confirmed its identity.
    pub fn guess(cache: &dyn FixedFactsCache, driver: &str, count: u32) -> Option<Vec<FixedGpu>> {
        let view = Self::current(cache, driver).find(|view| view.gpus.len() == count as usize)?;
        let is_plain = view.identities().all(|it| it.is_some_and(|it| !it.mig));
        (is_plain && view.allowed_cpus == allowed_cpus()).then_some(view.gpus)
    }

    /// One entry for each of `found`. A GPU that no longer answers is described as it was last seen.
    pub fn find(
        cache: &dyn FixedFactsCache,
        driver: &str,
        found: &[Option<&Found>],
        links: LinkCheck,
    ) -> Vec<FixedGpu> {
        // With no GPU to recognise it by, any other container's view would seem to fit.
        let is_recognisable = found.iter().any(Option::is_some);
        let is_up_to_date = |view: &Self| {
            let mut gpus = view.gpus.iter().zip(found);
            !gpus.any(|(gpu, found)| found.is_some_and(|it| gpu.links_have_changed(it, links)))
        };
        let known = Self::current(cache, driver).find(|view| is_recognisable && view.fits(found));
        let allowed_cpus = allowed_cpus();
        let Survey { gpus, is_complete } = match known {
            Some(view) if !is_up_to_date(&view) => Survey::of(found, view.gpus),
            Some(view) if view.allowed_cpus == allowed_cpus => return view.gpus,
            Some(view) => Survey::of_cpus(found, view.gpus),
            None => Survey::of(found, Vec::new()),
        };
        let facts = Self {
            driver: driver.into(),
            boot: boot_id(),
            allowed_cpus,
            gpus,
        };
        if is_complete && is_recognisable {
            save(cache, &facts);
        }
        facts.gpus
    }

    /// The views of this boot and driver.
    fn current(cache: &dyn FixedFactsCache, driver: &str) -> impl Iterator<Item = Self> {
        let (views, boot) = (load(cache).into_iter(), boot_id());
        views.filter(move |view| view.driver == driver && view.boot == boot)
    }

    /// Whether every GPU that answers now is in the place where these facts have it.
    fn fits(&self, found: &[Option<&Found>]) -> bool {
        self.gpus.len() == found.len()
            && self.gpus.iter().zip(found).all(|(gpu, found)| {
                found.is_none_or(|found| gpu.identity.as_ref() == Some(&found.identity))
            })
    }

    fn is_same_view(&self, other: &Self) -> bool {
        (&self.driver, &self.boot) == (&other.driver, &other.boot)
            && self.identities().eq(other.identities())
    }

    fn identities(&self) -> impl Iterator<Item = Option<&Identity>> {
        self.gpus.iter().map(|gpu| gpu.identity.as_ref())
    }

    /// Anyone may have written the file, and the rest of the library indexes the matrix.
    fn is_well_formed(&self) -> bool {
        let is_plain = |text: &String| {
            text.len() <= LONGEST_TEXT && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        };
        let is_cpu_list = |text: &String| {
            is_plain(text) && text.split([',', '-']).all(|cpu| cpu.parse::<u16>().is_ok())
        };
        self.gpus.iter().enumerate().all(|(row, gpu)| {
            let is_mirrored = |(column, link): (usize, &Link)| {
                (*link == Link::Itself) == (row == column)
                    && self.gpus[column].links.get(row) == Some(link)
            };
            let repeats = |identity: &Identity| {
                let mut earlier = self.identities().take(row).flatten();
                earlier.any(|other| other.uuid == identity.uuid)
            };
            gpu.links.len() == self.gpus.len()
                && gpu.links.iter().enumerate().all(is_mirrored)
                && gpu.name.iter().chain(&gpu.bus_id).all(is_plain)
                && gpu.nvlinks.len() <= MOST_LINKS as usize
                && gpu.cpus.iter().all(is_cpu_list)
                && (gpu.identity.iter()).all(|it| is_plain(&it.uuid) && !repeats(it))
        })
    }
}
