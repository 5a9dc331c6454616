//! Working out a request's ticket, or refusing one that can never fit.

use super::eligible::{Eligible, resolve};
use crate::config::Config;
use crate::inventory::FaultKind;
use crate::ledger::{
    Amount, Entry, Filters, Group, Kind, LeaseId, Ledger, Need, Now, PORTS, Part, Share, Slot,
    Ticket,
};
use crate::policy::HostFacts;
use crate::policy::Usage;
use crate::policy::resources::affinity;
use crate::policy::resources::allocator::Allocator;
use crate::policy::resources::devices::Horizon;
use crate::policy::scheduler::quota::{Limit, QuotaUsage};
use crate::request::Selector;
use crate::text::quoted;
use crate::units::format_gpus;
use crate::{Error, Request, Result, format_size, text};

/// A request, with the facts and the config that it is judged by.
pub(crate) struct Admission<'a> {
    pub request: &'a Request,
    pub facts: &'a HostFacts,
    /// The ledger's slot for each device in `facts`.
    pub slots: &'a [Slot],
    pub config: &'a Config,
}

impl Admission<'_> {
    fn eligible(
        &self,
        ledger: &Ledger,
        entry: &Entry,
        request: &Request,
        waits_out: FaultKind,
    ) -> Result<Eligible> {
        let outer = ledger.outer_booking(entry.within, Kind::Gpus);
        Eligible::sort(self, request, outer, waits_out)
    }

    /// Fixes how much the entry needs, so that `all` keeps the meaning that it had on arrival.
    pub fn fix_size(&self, ledger: &Ledger, entry: &mut Entry) -> Result<()> {
        let need = |request: &Request| -> Result<Need> {
            let sort = || self.eligible(ledger, entry, request, FaultKind::Starting);
            let gpus = Eligible::count(request, sort)?;
            Ok(Need {
                gpus,
                ..request.need.clone()
            })
        };
        let devices = self.facts.machine.list();
        let uuids = |selectors: &[Selector]| -> Result<Vec<String>> {
            let found = resolve(selectors, &devices)?.into_iter();
            Ok(found.map(|at| devices[at].uuid().to_owned()).collect())
        };
        let filters = |request: &Request| match entry.terms.requeue {
            true => request.filters(uuids),
            false => Ok(Filters::default()),
        };
        let groups = self.request.gang.iter().map(|group| {
            Ok(Group {
                filters: filters(&group.request)?,
                name: group.name.clone(),
                members: group.members,
                need: need(&group.request)?,
                ..Group::default()
            })
        });
        let (own, groups) = (need(self.request)?, groups.collect::<Result<_>>()?);
        (entry.need, entry.gang, entry.filters) = (own, groups, filters(self.request)?);
        Ok(())
    }

    /// A new request must be able to fit on the GPUs that are healthy, or that are still starting.
    pub fn first_ticket(&self, ledger: &Ledger, entry: &Entry, now: Now) -> Result<Ticket> {
        if self.facts.machine.has_fault() {
            self.ticket_despite(FaultKind::Starting, ledger, entry)?;
        }
        self.ticket(ledger, entry, now)
    }

    /// A request that is queued waits out any fault.
    pub fn ticket(&self, ledger: &Ledger, entry: &Entry, now: Now) -> Result<Ticket> {
        let mut ticket = self.ticket_despite(FaultKind::Lasting, ledger, entry)?;
        ticket.withhold_faulty(self, now);
        ticket.mark_current(self);
        Ok(Ticket {
            last_had: affinity::last_had(ledger, entry),
            rules: Ticket::RULES,
            seen_at: now.millis,
            ..ticket
        })
    }

    fn ticket_despite(&self, faults: FaultKind, ledger: &Ledger, entry: &Entry) -> Result<Ticket> {
        let devices = self.facts.machine.list();
        let mut tolerates = Vec::new();
        let mut candidates = |filters: &Request, need: &Need| -> Result<Vec<Slot>> {
            self.check_overhead(need)?;
            let eligible = self.eligible(
                ledger,
                entry,
                &Request {
                    need: need.clone(),
                    ..filters.clone()
                },
                faults,
            )?;
            eligible.require(need)?;
            let is_tolerated = |&&at: &&usize| {
                let in_the_way = |except| {
                    let usage = Usage::of(devices[at], ledger, except, self.config);
                    if need.share().is_some() {
                        usage.is_any()
                    } else {
                        usage.unmanaged
                    }
                };
                self.request.ignore_unmanaged
                    || (in_the_way(None) && !in_the_way(Some(self.facts.requester.pid)))
            };
            tolerates.extend(
                eligible
                    .usable
                    .iter()
                    .filter(is_tolerated)
                    .map(|&at| self.slots[at]),
            );
            Ok(eligible.usable.iter().map(|&at| self.slots[at]).collect())
        };
        let groups = entry.gang.iter().map(|group| {
            let found = candidates(&self.request.filters_of(&group.name), &group.need);
            found.map_err(|error| {
                Error::new(
                    error.kind(),
                    format!("group {}: {error}", quoted(&group.name)),
                )
            })
        });
        let mut ticket = Ticket {
            groups: groups.collect::<Result<_>>()?,
            candidates: candidates(self.request, &entry.need)?,
            prefer: resolve(&self.request.prefer, &devices)?
                .into_iter()
                .map(|at| self.slots[at])
                .collect(),
            tolerates,
            ..Ticket::default()
        };
        let idle = Allocator::empty(ledger, self.config, entry.within, Horizon::Unlimited);
        // Links are trained while the GPUs start, so what they allow is not known yet.
        let is_settled = !self.facts.machine.has_fault_of(FaultKind::Starting);
        for part in entry.parts(&ticket) {
            self.check_capacity(&idle, part)?;
            if is_settled {
                check_devices(&idle, part)?;
            }
        }
        if is_settled && !entry.gang.is_empty() && idle.fit_all(entry, &ticket).is_none() {
            return Err(Error::impossible(format!(
                "{} could not all fit even if nothing else ran",
                entry.size_in_words()
            )));
        }
        self.check_limits(ledger, entry, &ticket)?;
        ticket.busy_ports = self.busy_ports(ledger, entry.within);
        Ok(ticket)
    }

    fn check_limits(&self, ledger: &Ledger, entry: &Entry, ticket: &Ticket) -> Result<()> {
        if !self.config.has_limits() {
            return Ok(());
        }
        let usage = QuotaUsage::empty(ledger, self.config);
        let ask = usage.ask(entry, ticket);
        let bound = match usage.limit(entry, ask) {
            None => return Ok(()),
            Some(Limit::User) => format!(
                "max-gpus-per-user is {}",
                format_gpus(self.config.max_gpus_per_user.unwrap_or(0))
            ),
            Some(Limit::Queue | Limit::Lent) => format!(
                "queue {} can have {} with all that it may borrow",
                quoted(entry.terms.queue()),
                format_gpus(usage.ceiling(entry).unwrap_or(0))
            ),
        };
        Err(Error::impossible(format!(
            "{} requested, but {bound}",
            format_gpus(ask)
        )))
    }

    /// Refuses a size that leaves the payload nothing after the overhead.
    fn check_overhead(&self, need: &Need) -> Result<()> {
        let overhead = &self.config.overhead;
        let small_amount = need
            .amounts
            .iter()
            .find(|&(&amount, &size)| size <= overhead.of(amount));
        let small_share =
            matches!(need.share(), Some(Share::Bytes(bytes)) if bytes <= overhead.gpu_mem);
        let Some(key) = small_amount
            .map(|(amount, _)| amount.key())
            .or(small_share.then_some("gpu-mem"))
        else {
            return Ok(());
        };
        let least = Amount::ALL
            .map(|amount| format!("{} {}", amount.show(overhead.of(amount)), amount.key()));
        Err(Error::invalid(format!(
            "{key} is too small, as overhead comes out of the size asked; ask for more than {} or {} gpu-mem",
            least.join(", "),
            format_size(overhead.gpu_mem)
        )))
    }

    fn check_capacity(&self, empty: &Allocator<'_>, part: Part<'_>) -> Result<()> {
        let Some(kind) = part
            .need
            .kinds()
            .find(|&kind| kind != Kind::Gpus && empty.lacks(part, kind))
        else {
            return Ok(());
        };
        let (name, asked, there) = match kind {
            Kind::Amount(amount) => (
                amount.key(),
                amount.show(part.need.amounts[&amount]),
                amount.show(empty.free_amount(amount)),
            ),
            Kind::Addresses(name) if name == PORTS || self.config.resources.contains_key(name) => (
                name,
                part.need.counts[name].to_string(),
                empty
                    .free_addresses(name, &[], usize::MAX)
                    .len()
                    .to_string(),
            ),
            Kind::Addresses(name) => {
                let unknown = text::unknown(
                    "resource",
                    name,
                    self.config.resources.keys().map(String::as_str),
                );
                return Err(Error::impossible(format!(
                    "{unknown} (resources are listed in config.toml)"
                )));
            }
            Kind::Gpus => return Ok(()),
        };
        let source = empty
            .source(kind)
            .map_or("the pool".to_owned(), |outer| format!("lease {outer}"));
        Err(Error::impossible(format!(
            "{asked} {name} requested, but {source} has only {there}"
        )))
    }

    /// The ports that something listens on, leaving out those whose lease will give them back.
    fn busy_ports(&self, ledger: &Ledger, within: Option<LeaseId>) -> Vec<u16> {
        if self.facts.listening.is_empty() {
            return Vec::new();
        }
        let unbooked =
            Allocator::of(ledger, self.config, within).free_addresses(PORTS, &[], usize::MAX);
        let ports = unbooked.iter().filter_map(|port| port.parse().ok());
        ports
            .filter(|port| self.facts.listening.contains(port))
            .collect()
    }
}

/// Refuses a part whose devices are enough in number, but not linked or not of enough memory together.
fn check_devices(empty: &Allocator<'_>, part: Part<'_>) -> Result<()> {
    let Need { gpus, nvlink, .. } = *part.need;
    let shares_memory = part.need.share().is_some() && empty.devices.has_shared_memory(part);
    if !(nvlink || shares_memory) || !empty.lacks(part, Kind::Gpus) {
        return Ok(());
    }
    Err(Error::impossible(if nvlink {
        format!(
            "no {gpus} of the GPUs that this request could have are all joined by NVLink; `gpudibs devices` shows the links"
        )
    } else {
        format!(
            "{} cannot fit, as the compute instances of one GPU instance share its memory",
            part.need.gpus_in_words()
        )
    }))
}
