//! The one descriptor that stands for all of a pool's leases in this process.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use super::lease::Handle;
use super::lock;
use crate::sys::fork::ForkEpoch;
use crate::{Error, LeaseId, Result};

pub(super) struct Reactor {
    epoll: OwnedFd,
    /// Runs out when a lease is due, or at once while there is news.
    timer: OwnedFd,
    epoch: ForkEpoch,
    registry: Mutex<Registry>,
}

#[derive(Default)]
struct Registry {
    handles: BTreeMap<LeaseId, Weak<Handle>>,
    due: BTreeMap<LeaseId, Instant>,
    news: BTreeSet<LeaseId>,
    /// The timer is set only once the descriptor has been handed out, as nobody could notice it before.
    is_polled: bool,
    /// What the timer was last set for: whether there was news, and the first lease due.
    armed: (bool, Option<Instant>),
}

/// A descriptor in the epoll set, which makes its lease ready.
pub(super) struct Source {
    fd: Box<dyn AsFd + Send + Sync>,
    pub reactor: Arc<Reactor>,
}

impl AsFd for Source {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        // Closing would not take it out while a forked child has a copy.
        if self.reactor.epoch.is_current() {
            let _ = epoll::delete(&self.reactor.epoll, self.fd.as_fd());
        }
    }
}

fn failed(cause: Errno) -> Error {
    Error::io("watch the pool", cause)
}

impl Reactor {
    pub fn new() -> Result<Self> {
        let epoll = epoll::create(CreateFlags::CLOEXEC).map_err(failed)?;
        let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)
            .map_err(failed)?;
        epoll::add(&epoll, &timer, EventData::new_u64(0), EventFlags::IN).map_err(failed)?;
        Ok(Self {
            epoll,
            timer,
            epoch: ForkEpoch::current(),
            registry: Mutex::default(),
        })
    }

    pub fn fd(&self) -> Result<RawFd> {
        self.update(|registry| registry.is_polled = true);
        Ok(self.epoll.as_raw_fd())
    }

    pub fn watch(
        self: &Arc<Self>,
        id: LeaseId,
        fd: impl AsFd + Send + Sync + 'static,
    ) -> Result<Arc<Source>> {
        epoll::add(&self.epoll, &fd, EventData::new_u64(id.0), EventFlags::IN).map_err(failed)?;
        Ok(Arc::new(Source {
            fd: Box::new(fd),
            reactor: Arc::clone(self),
        }))
    }

    pub fn register(&self, handle: &Arc<Handle>) {
        self.update(|registry| registry.handles.insert(handle.id, Arc::downgrade(handle)));
    }

    /// A newer handle on the same lease, after a detach, is left alone.
    pub fn forget(&self, handle: &Arc<Handle>) {
        let id = handle.id;
        self.update(|registry| {
            if registry
                .handles
                .get(&id)
                .is_some_and(|known| known.as_ptr() != Arc::as_ptr(handle))
            {
                return;
            }
            registry.handles.remove(&id);
            registry.due.remove(&id);
            registry.news.remove(&id);
        });
    }

    pub fn set_due(&self, id: LeaseId, due: Option<Instant>) {
        self.update(|registry| match due {
            Some(due) => registry.due.insert(id, due),
            None => registry.due.remove(&id),
        });
    }

    pub fn set_news(&self, id: LeaseId, news: bool) {
        self.update(|registry| {
            if news {
                registry.news.insert(id)
            } else {
                registry.news.remove(&id)
            }
        });
    }

    pub fn lease_count(&self) -> usize {
        lock(&self.registry).handles.len()
    }

    pub fn has_news(&self) -> bool {
        !lock(&self.registry).news.is_empty()
    }

    pub fn take_news(&self) -> Option<LeaseId> {
        self.update(|registry| registry.news.pop_first())
    }

    /// The leases with a ready descriptor or a timer that has run out, oldest first.
    pub fn ready(&self) -> Result<Vec<Arc<Handle>>> {
        let mut events = Vec::with_capacity(64);
        match epoll::wait(
            &self.epoll,
            spare_capacity(&mut events),
            Some(&Timespec::default()),
        ) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(cause) => return Err(failed(cause)),
        }
        let (registry, now) = (lock(&self.registry), Instant::now());
        let due = registry
            .due
            .iter()
            .filter(|&(_, &due)| due <= now)
            .map(|(&id, _)| id);
        let ids: BTreeSet<LeaseId> = events
            .iter()
            .map(|event| LeaseId(event.data.u64()))
            .chain(due)
            .collect();
        Ok(ids
            .iter()
            .filter_map(|id| registry.handles.get(id)?.upgrade())
            .collect())
    }

    fn update<R>(&self, change: impl FnOnce(&mut Registry) -> R) -> R {
        let mut registry = lock(&self.registry);
        let result = change(&mut registry);
        if !registry.is_polled {
            return result;
        }
        let wanted = (
            !registry.news.is_empty(),
            registry.due.values().min().copied(),
        );
        if std::mem::replace(&mut registry.armed, wanted) != wanted {
            // A delay of zero stops the timer.
            let soon = Duration::from_nanos(1);
            let delay = match wanted {
                (true, _) => soon,
                (false, Some(due)) => due.saturating_duration_since(Instant::now()).max(soon),
                (false, None) => Duration::ZERO,
            };
            let setting = Itimerspec {
                it_interval: Timespec::default(),
                it_value: delay.try_into().unwrap_or_default(),
            };
            let _ =
                rustix::time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting);
        }
        result
    }
}
