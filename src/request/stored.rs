//! A request as the ledger keeps it, so that a lease's next owner asks for the same.

use super::{Count, GroupRequest, Request, Selector};
use crate::Result;
use crate::ledger::{Entry, Filters, Group, Need};

impl Request {
    /// `uuids` finds the devices that a list names.
    pub(crate) fn filters(
        &self,
        uuids: impl Fn(&[Selector]) -> Result<Vec<String>>,
    ) -> Result<Filters> {
        Ok(Filters {
            devices: self.devices.as_deref().map(&uuids).transpose()?,
            prefer: uuids(&self.prefer)?,
            model: self.model.clone(),
            min_gpu_mem: self.min_gpu_mem,
            ignore_unmanaged: self.ignore_unmanaged,
            ..Filters::default()
        })
    }

    /// All that the lease's next attempt depends on.
    pub(crate) fn of(entry: &Entry) -> Self {
        let group = |group: &Group| GroupRequest {
            name: group.name.clone(),
            members: group.members,
            request: Self::restore(&group.need, &group.filters),
        };
        Self {
            gang: entry.gang.iter().map(group).collect(),
            ..Self::restore(&entry.need, &entry.filters)
        }
    }

    fn restore(need: &Need, filters: &Filters) -> Self {
        let list = |uuids: &Vec<String>| uuids.iter().cloned().map(Selector::Uuid).collect();
        Self {
            gpus: Some(Count::Exactly(need.gpus)),
            need: need.clone(),
            devices: filters.devices.as_ref().map(list),
            prefer: list(&filters.prefer),
            model: filters.model.clone(),
            min_gpu_mem: filters.min_gpu_mem,
            ignore_unmanaged: filters.ignore_unmanaged,
            ..Self::new()
        }
    }
}
