//! Finds the handle that C holds for a lease id.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use super::lease::gpudibs_lease;
use crate::sys::fork::PerProcess;
use crate::{Lease, LeaseId, Result};

/// The live lease handles of one pool. Each process has a table of its own, because a child may
/// be forked while another thread has the parent's locked.
#[derive(Clone)]
pub(super) struct Registry {
    tables: Arc<PerProcess<Table>>,
    /// The address of the lease handle that holds this clone, or 0 in the pool's own.
    own_address: usize,
}

#[derive(Default)]
struct Table {
    addresses: Mutex<BTreeMap<LeaseId, usize>>,
    /// Read-locked from before a submission until its handle is listed.
    submitting: RwLock<()>,
}

impl Registry {
    pub(super) fn new() -> Self {
        Self {
            tables: Arc::new(PerProcess::new()),
            own_address: 0,
        }
    }

    fn table(&self) -> &Table {
        self.tables.get(Table::default)
    }

    fn addresses(&self) -> MutexGuard<'_, BTreeMap<LeaseId, usize>> {
        let addresses = &self.table().addresses;
        addresses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, lease: Lease) -> *mut gpudibs_lease {
        let id = lease.id();
        let place = Box::<gpudibs_lease>::new_uninit();
        let copy = Self {
            own_address: place.as_ptr().addr(),
            ..self.clone()
        };
        let handle = Box::into_raw(Box::write(place, gpudibs_lease::new(lease, copy)));
        self.addresses().insert(id, handle.expose_provenance());
        handle
    }

    /// Submits and adds a lease. Another thread may get its first event before `submit` returns,
    /// so `find` waits for this call.
    pub(super) fn add_submitted(
        &self,
        submit: impl FnOnce() -> Result<Lease>,
    ) -> Result<*mut gpudibs_lease> {
        let _submitting = self.table().submitting.read();
        Ok(self.add(submit()?))
    }

    /// Unlists this handle, but not a newer one that has adopted the same lease.
    pub(super) fn remove(&self, id: LeaseId) {
        let mut addresses = self.addresses();
        if addresses.get(&id) == Some(&self.own_address) {
            addresses.remove(&id);
        }
    }

    pub(super) fn find(&self, id: LeaseId) -> Option<*mut gpudibs_lease> {
        let listed = || self.addresses().get(&id).copied();
        let address = listed().or_else(|| {
            let _no_submission = self.table().submitting.write();
            listed()
        });
        address.map(ptr::with_exposed_provenance_mut)
    }
}
