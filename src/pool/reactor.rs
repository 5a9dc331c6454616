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
use crate::sys::fork::Birth;
use crate::{Error, LeaseId, Result};

pub(super) struct Reactor {
    epoll: OwnedFd,
    /// Runs out when a lease is due, or at once while there is news.
    timer: OwnedFd,
    birth: Birth,
    agenda: Mutex<Agenda>,
}

#[derive(Default)]
struct Agenda {
    handles: BTreeMap<LeaseId, Weak<Handle>>,
    due: BTreeMap<LeaseId, Instant>,
    news: BTreeSet<LeaseId>,
    /// Until the descriptor has been handed out, nobody can notice the timer.
    is_polled: bool,
    /// What the timer was last set for: whether there was news, and the first lease due.
    armed: (bool, Option<Instant>),
}

/// A descriptor that stirs its lease when it is ready.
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
        if self.reactor.birth.is_current() {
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
            birth: Birth::current(),
            agenda: Mutex::default(),
        })
    }

    pub fn fd(&self) -> Result<RawFd> {
        self.update(|agenda| agenda.is_polled = true);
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

    pub fn enrol(&self, handle: &Arc<Handle>) {
        self.update(|agenda| agenda.handles.insert(handle.id, Arc::downgrade(handle)));
    }

    /// A newer handle on the same lease, after a detach, is left alone.
    pub fn forget(&self, handle: &Arc<Handle>) {
        let id = handle.id;
        self.update(|agenda| {
            if agenda
                .handles
                .get(&id)
                .is_some_and(|known| known.as_ptr() != Arc::as_ptr(handle))
            {
                return;
            }
            agenda.handles.remove(&id);
            agenda.due.remove(&id);
            agenda.news.remove(&id);
        });
    }

    pub fn set_due(&self, id: LeaseId, due: Option<Instant>) {
        self.update(|agenda| match due {
            Some(due) => agenda.due.insert(id, due),
            None => agenda.due.remove(&id),
        });
    }

    pub fn set_news(&self, id: LeaseId, news: bool) {
        self.update(|agenda| {
            if news {
                agenda.news.insert(id)
            } else {
                agenda.news.remove(&id)
            }
        });
    }

    pub fn has_news(&self) -> bool {
        !lock(&self.agenda).news.is_empty()
    }

    pub fn take_news(&self) -> Option<LeaseId> {
        self.update(|agenda| agenda.news.pop_first())
    }

    /// The leases with a ready descriptor or a timer that has run out, oldest first.
    pub fn stirred(&self) -> Result<Vec<Arc<Handle>>> {
        let mut events = Vec::with_capacity(64);
        match epoll::wait(
            &self.epoll,
            spare_capacity(&mut events),
            Some(&Timespec::default()),
        ) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(cause) => return Err(failed(cause)),
        }
        let (agenda, now) = (lock(&self.agenda), Instant::now());
        let due = agenda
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
            .filter_map(|id| agenda.handles.get(id)?.upgrade())
            .collect())
    }

    fn update<R>(&self, change: impl FnOnce(&mut Agenda) -> R) -> R {
        let mut agenda = lock(&self.agenda);
        let result = change(&mut agenda);
        if !agenda.is_polled {
            return result;
        }
        let wanted = (!agenda.news.is_empty(), agenda.due.values().min().copied());
        if std::mem::replace(&mut agenda.armed, wanted) != wanted {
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
