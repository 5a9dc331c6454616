//! Where a lease stands. The stored fields stay as every version reads them, and the state is
//! derived from them here.

use super::{Entry, Hold, Stop, Ticket};

#[derive(Clone, Copy)]
pub(crate) enum State<'a> {
    /// In the queue, with nothing booked.
    Waiting(&'a Ticket),
    /// Queued for a new attempt, while the processes of the `previous` one still have resources.
    Restarting {
        ticket: &'a Ticket,
        previous: &'a Hold,
    },
    /// A request that is out of the queue until it is resumed.
    Suspended {
        previous: Option<&'a Hold>,
    },
    Running(&'a Hold),
    /// Asked to stop, and charged until its processes are gone.
    Stopping(&'a Hold, &'a Stop),
    /// Its owner has gone, and other processes or inner leases keep it.
    Orphaned(&'a Hold),
    /// Its processes have all gone, and its resources wait for a restart.
    Reserved(&'a Hold),
    /// Withdrawn before its grant. The same transaction removes it.
    Withdrawn,
}

impl<'a> State<'a> {
    pub(super) fn of(entry: &'a Entry) -> Self {
        match (&entry.ticket, &entry.hold) {
            (Some(_), previous) if entry.suspended => Self::Suspended {
                previous: previous.as_ref(),
            },
            (Some(ticket), None) => Self::Waiting(ticket),
            (Some(ticket), Some(previous)) => Self::Restarting { ticket, previous },
            (None, Some(hold)) => match &hold.stop {
                Some(stop) => Self::Stopping(hold, stop),
                None if entry.reserved_until().is_some() => Self::Reserved(hold),
                None if entry.owner_gone => Self::Orphaned(hold),
                None => Self::Running(hold),
            },
            (None, None) => Self::Withdrawn,
        }
    }

    /// Whether it asks for a grant, in the queue or suspended.
    pub fn is_pending(self) -> bool {
        matches!(
            self,
            Self::Waiting(_) | Self::Restarting { .. } | Self::Suspended { .. }
        )
    }

    /// Its ticket, if it is in the queue.
    pub fn queued(self) -> Option<&'a Ticket> {
        match self {
            Self::Waiting(ticket) | Self::Restarting { ticket, .. } => Some(ticket),
            _ => None,
        }
    }

    /// What its current attempt was granted.
    pub fn granted(self) -> Option<&'a Hold> {
        match self {
            Self::Running(hold)
            | Self::Stopping(hold, _)
            | Self::Orphaned(hold)
            | Self::Reserved(hold) => Some(hold),
            _ => None,
        }
    }

    /// What an earlier attempt still has, while the next one is pending.
    pub fn previous(self) -> Option<&'a Hold> {
        match self {
            Self::Restarting { previous, .. } => Some(previous),
            Self::Suspended { previous } => previous,
            _ => None,
        }
    }
}
