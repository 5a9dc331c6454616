//! Runs the engine's client in the caller's terminal, and passes on what the keeper says.

use std::io::{Write, stderr};
use std::os::fd::AsFd;
use std::process::Command;
use std::time::{Duration, Instant};

use gpudibs::format_duration;

use super::arguments::Arguments;
use super::commands;
use super::engine::{Engine, Session};
use super::keeper::{ClientGone, Keeper, KeeperEvent, Task, ToKeeper};
use crate::failure::{Exit, FAILED, Failure, Result};
use crate::supervisor::{ChildJob, Event, NoJob, Sources, Supervisor};
use crate::ui::leases::in_whole_seconds;
use crate::ui::output::say;

/// How long an interrupted caller waits for the keeper to clear up. The keeper goes on regardless.
const PATIENCE: Duration = Duration::from_secs(5);

/// Runs one of the engine's commands to its end, and passes our signals on to it.
pub fn run_in_foreground(engine: &Engine, command: &mut Command) -> Result<Exit> {
    let job = ChildJob::new(engine.spawn(command, Session::Ours)?);
    let mut supervisor = Supervisor::new(job, signals_of(engine));
    loop {
        match supervisor.next(None)? {
            Event::Signal(signal) if !signal.reached_the_group() => {
                supervisor.job.signal_command(signal.number);
            }
            Event::CommandExited(exit) => return Ok(exit),
            _ => {}
        }
    }
}

fn signals_of<'a>(engine: &'a Engine) -> Sources<'a> {
    Sources {
        signals: Some(engine.signals),
        ..Sources::default()
    }
}

/// The caller's side of one container.
pub struct Client<'a> {
    keeper: Keeper<'a>,
    arguments: &'a Arguments,
    quiet: bool,
    /// `None` once the keeper has said its last.
    channel: Option<ToKeeper>,
    id: Option<String>,
    is_stopping: bool,
    verdict: Option<KeeperEvent>,
    /// INT or TERM, if this process has had one while the client ran.
    interruption: Option<Exit>,
    is_client_gone: bool,
    keepers_lost: u32,
}

impl<'a> Client<'a> {
    pub fn new(
        keeper: Keeper<'a>,
        arguments: &'a Arguments,
        quiet: bool,
        channel: ToKeeper,
    ) -> Self {
        Self {
            keeper,
            arguments,
            quiet,
            channel: Some(channel),
            id: None,
            is_stopping: false,
            verdict: None,
            interruption: None,
            is_client_gone: false,
            keepers_lost: 0,
        }
    }

    pub fn run(mut self) -> Result<Exit> {
        let exit = self.start();
        self.is_client_gone = true;
        self.channel.iter().for_each(|it| it.send(&ClientGone));
        let deadline = exit.is_err().then(|| Instant::now() + PATIENCE);
        self.listen_until(deadline, |_| false)?;
        self.conclude(exit?)
    }

    /// Our own exit, from the keeper's last word and the client's exit.
    fn conclude(mut self, client: Option<Exit>) -> Result<Exit> {
        let lease = self.keeper.lease.id();
        let is_detached = self.arguments.is_on("detach");
        let exit = match client {
            // A signal to every process of a job or a service reaches the client too.
            Some(Exit::SUCCESS) => self.interruption.unwrap_or(Exit::SUCCESS),
            Some(exit @ Exit::Signal(_)) => exit,
            Some(exit) if !is_detached => exit,
            _ => Exit::Code(FAILED),
        };
        match self.verdict.take() {
            Some(KeeperEvent::Failed(failure)) => Err(failure),
            Some(KeeperEvent::NeverStarted) if self.is_stopping => Err(Failure::busy(format!(
                "lease {lease} was stopped before the container could start"
            ))),
            // The client has said why, unless it was interrupted.
            Some(KeeperEvent::NeverStarted) => Ok(self.interruption.unwrap_or(Exit::Code(FAILED))),
            Some(KeeperEvent::Ended(Some(own))) if !is_detached => Ok(own),
            Some(KeeperEvent::RunsOn) => {
                let id = self.id.as_deref().unwrap_or_default();
                self.tell(format!("lease {lease} lasts as long as container {id:.12}"));
                Ok(exit)
            }
            _ => Ok(exit),
        }
    }

    /// Starts the container once the keeper has created it, and returns how the client ended.
    fn start(&mut self) -> Result<Option<Exit>> {
        let engine = self.keeper.engine;
        self.listen_until(None, |it| it.id.is_some())?;
        let Some(id) = self.id.clone() else {
            return Ok(None);
        };
        // On a signal, recent versions of `docker start` exit with 0 and leave the container. So
        // signals go around the client, unless it makes the terminal raw and Ctrl-C is just input.
        let is_raw = self.arguments.is_on("interactive") && self.arguments.is_on("tty");
        let session = if is_raw { Session::Ours } else { Session::Own };
        let mut start = commands::start(engine, self.arguments, &id);
        let mut job = ChildJob::new(engine.spawn(&mut start, session)?);
        loop {
            let peer = self.channel.as_ref().map(AsFd::as_fd);
            let mut supervisor = Supervisor::new(
                job,
                Sources {
                    peer,
                    ..signals_of(engine)
                },
            );
            let event = supervisor.next(None)?;
            job = supervisor.job;
            match event {
                Event::Signal(signal) => {
                    if matches!(signal.number, libc::SIGINT | libc::SIGTERM) {
                        self.interruption = Some(Exit::Signal(signal.number));
                    }
                    let option = format!("--signal={}", signal.number);
                    // The client resizes the container's terminal, and gives up a start.
                    if !signal.is_fatal() || engine.ask(&["kill", &option, &id]).is_err() {
                        job.signal_command(signal.number);
                    }
                }
                Event::CommandExited(exit) => return Ok(Some(exit)),
                Event::Message => self.receive(),
                _ => {}
            }
        }
    }

    /// Also returns once the keeper has said its last, and fails on a fatal signal.
    fn listen_until(
        &mut self,
        deadline: Option<Instant>,
        is_done: fn(&Self) -> bool,
    ) -> Result<()> {
        while let Some(channel) = self.channel.as_ref().filter(|_| !is_done(self)) {
            let sources = Sources {
                peer: Some(channel.as_fd()),
                ..signals_of(self.keeper.engine)
            };
            match Supervisor::new(NoJob, sources).next(deadline)? {
                Event::Signal(signal) if signal.is_fatal() => {
                    return Err(Failure::interrupted(signal.number));
                }
                Event::Message => self.receive(),
                Event::Timeout => break,
                _ => {}
            }
        }
        Ok(())
    }

    fn receive(&mut self) {
        match self.channel.as_ref().and_then(ToKeeper::receive) {
            Some(KeeperEvent::Created { id, warnings }) => {
                if !warnings.is_empty() {
                    let _ = writeln!(stderr(), "{warnings}");
                }
                self.id = Some(id);
            }
            Some(KeeperEvent::Stopping(stop)) => {
                let grace = in_whole_seconds(stop.grace_left());
                self.tell(format!(
                    "lease {} {}; stopping the container, with KILL in {}",
                    self.keeper.lease.id(),
                    stop.why,
                    format_duration(grace)
                ));
                self.is_stopping = true;
            }
            Some(last) => (self.channel, self.verdict) = (None, Some(last)),
            None => match self.replace_keeper() {
                Ok(channel) => self.channel = Some(channel),
                Err(failure) => {
                    (self.channel, self.verdict) = (None, Some(KeeperEvent::Failed(failure)))
                }
            },
        }
    }

    fn replace_keeper(&mut self) -> Result<ToKeeper> {
        const MOST: u32 = 10;
        self.keepers_lost += 1;
        let id = self.id.as_deref().filter(|_| self.keepers_lost <= MOST);
        let id = id.ok_or(Failure::other("the container's keeper was killed"))?;
        let channel = self.keeper.spawn(Task::Adopt(id))?;
        if self.is_client_gone {
            channel.send(&ClientGone);
        }
        Ok(channel)
    }

    fn tell(&self, news: String) {
        if !self.quiet {
            say(news);
        }
    }
}
