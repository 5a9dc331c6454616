//! The keeper of a container: it creates the container, stops it when the lease is asked to stop,
//! and releases the lease when the container has ended. It needs neither its caller nor the client.

use std::os::fd::AsFd;
use std::process::Command;

use gpudibs::{Lease, Pool};
use serde::{Deserialize, Serialize};

use super::engine::{Engine, Kind};
use super::job::{ContainerJob, End};
use crate::failure::{Exit, Failure, Result};
use crate::supervisor::channel::{self, Channel};
use crate::supervisor::{
    AttemptWatch, Event, Job, Listener, Sources, StopRequest, Supervisor, has_failed, record_exit,
    release,
};
use crate::sys::{process, signals};

/// From the keeper to its caller. It has dealt with the lease before it sends one of the last three.
#[derive(Serialize, Deserialize)]
pub enum KeeperEvent {
    /// The container is ready to be started.
    Created {
        id: String,
        warnings: String,
    },
    Stopping(StopRequest),
    /// The answer to `ClientGone`, if the container has not ended.
    RunsOn,
    /// With the exit, if the engine told it.
    Ended(Option<Exit>),
    NeverStarted,
    Failed(Failure),
}

/// From the caller: the client has exited, or will not be started.
#[derive(Serialize, Deserialize)]
pub struct ClientGone;

pub type ToKeeper = Channel<ClientGone, KeeperEvent>;
type ToCaller = Channel<KeeperEvent, ClientGone>;

/// What a keeper starts from.
pub enum Task<'a> {
    Create(&'a mut Command),
    /// The container of a keeper that was killed.
    Adopt(&'a str),
}

#[derive(Clone, Copy)]
pub struct Keeper<'a> {
    pub engine: &'a Engine<'a>,
    pub pool: &'a Pool,
    pub lease: &'a Lease,
    pub has_window: bool,
}

impl Keeper<'_> {
    pub fn spawn(self, task: Task) -> Result<ToKeeper> {
        let (_, channel) = channel::fork(|caller| {
            signals::block_all();
            process::become_keeper();
            let last = self.keep(task, &caller).unwrap_or_else(|failure| {
                let _ = release(self.lease, None);
                KeeperEvent::Failed(failure)
            });
            caller.send(&last);
            Exit::SUCCESS
        })?;
        Ok(channel)
    }

    fn keep(self, task: Task, caller: &ToCaller) -> Result<KeeperEvent> {
        self.pool.attach(self.lease.id(), &[std::process::id()])?;
        let (id, warnings) = match task {
            Task::Create(create) => self.create(create).map(|(id, text)| (id, Some(text)))?,
            Task::Adopt(id) => (id.to_owned(), None),
        };
        let mut job = ContainerJob::new(self.engine, &id, self.pool, self.lease.id());
        if self.engine.kind == Kind::Podman {
            // This attaches the process that `init` made, before it runs anything.
            job.poll();
        }
        process::leave_caller();
        let sources = Sources {
            peer: Some(caller.as_fd()),
            attempt: AttemptWatch::new(self.lease, Listener::Nobody),
            ..Sources::default()
        };
        if let Some(warnings) = warnings {
            let id = id.clone();
            caller.send(&KeeperEvent::Created { id, warnings });
        }
        let mut supervisor = Supervisor::new(job, sources);
        while supervisor.job.end.is_none() {
            match supervisor.next(None)? {
                Event::StopRequested(stop) => {
                    supervisor.job.kill_at = stop.kill_at;
                    caller.send(&KeeperEvent::Stopping(stop.clone()));
                    supervisor.stop(stop.kill_at);
                    supervisor.job.abandon();
                }
                // A caller that was killed counts as having sent its one message.
                Event::Message => {
                    caller.receive();
                    supervisor.sources.peer = None;
                    supervisor.job.abandon();
                    if supervisor.job.end.is_none() {
                        caller.send(&KeeperEvent::RunsOn);
                    }
                }
                _ => {}
            }
        }
        let (exit, last) = match supervisor.job.end.take() {
            Some(End::Ran(exit)) => (exit, KeeperEvent::Ended(exit)),
            Some(End::Refused(failure)) => return Err(failure),
            _ => (None, KeeperEvent::NeverStarted),
        };
        match exit.filter(|&it| self.has_window && has_failed(it) && !supervisor.is_stopping()) {
            Some(exit) => record_exit(self.lease, exit),
            // If this fails, the lease still ends once the keeper and its caller have exited.
            None => _ = release(self.lease, exit),
        }
        Ok(last)
    }

    /// Returns the container's id and the engine's warnings. A failure leaves no container.
    fn create(self, create: &mut Command) -> Result<(String, String)> {
        let (id, warnings) = self.engine.call(create)?.finish()?;
        if self.engine.kind == Kind::Podman
            && let Err(failure) = self.engine.ask(&["init", &id])
        {
            let _ = self.engine.ask(&["rm", "--force", "--volumes", &id]);
            return Err(failure);
        }
        Ok((id, warnings))
    }
}
