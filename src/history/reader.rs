//! Reads the history one event at a time.

use super::summary::Tally;
use super::{Event, GpuHours, Line, parse_line};
use crate::Result;
use crate::store::history::HistoryFiles;
use crate::sys::users::Names;

/// A pool's recent past as it was at one moment. It can be read many times, in little memory.
pub struct HistoryReader {
    files: HistoryFiles,
    /// Unix seconds. Nothing before then counts.
    start: u64,
    /// For each running lease, the line that its end would have had just before the files were opened.
    running: Vec<Line>,
    names: Names,
}

/// What was held over a span of time, running leases included. The largest comes first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// For each user.
    pub users: Vec<GpuHours>,
    /// For each queue.
    pub queues: Vec<GpuHours>,
}

impl HistoryReader {
    pub(crate) fn new(files: HistoryFiles, start: u64, running: Vec<Line>) -> Self {
        let names = Names::default();
        Self {
            files,
            start,
            running,
            names,
        }
    }

    /// Oldest first.
    pub fn events(&self) -> impl Iterator<Item = Result<Event>> {
        self.files.lines().filter_map(|line| match line {
            Ok(bytes) => {
                let line = parse_line(&bytes).filter(|line| line.time >= self.start)?;
                Some(Ok(line.into_event(&self.names)))
            }
            Err(error) => Some(Err(error)),
        })
    }

    /// Adds up the events, and passes each on to `visit`.
    pub fn summarize(&self, mut visit: impl FnMut(Event)) -> Result<Summary> {
        let mut users = Tally::new(self.start, |event| &event.user);
        let mut queues = Tally::new(self.start, |event| {
            event.queue.as_deref().unwrap_or_default()
        });
        let mut running: Vec<&Line> = self.running.iter().collect();
        let looked_at = running.iter().map(|line| line.time).min();
        for event in self.events() {
            let event = event?;
            // A lease that has ended since the look must not count twice.
            let is_end = event.held_ms.is_some() && !event.partial;
            if is_end && looked_at.is_some_and(|at| event.time >= at) {
                running.retain(|it| (it.lease, it.attempt) != (event.lease, event.attempt));
            }
            users.add_ended(&event);
            queues.add_ended(&event);
            visit(event);
        }
        for line in running {
            let event = line.clone().into_event(&self.names);
            users.add_running(&event);
            queues.add_running(&event);
        }
        Ok(Summary {
            users: users.totals(),
            queues: queues.totals(),
        })
    }
}
