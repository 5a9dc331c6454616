//! One run of the command, as `run` follows it: signals and stops go to the keeper, events come back.

use std::os::fd::AsFd;
use std::time::Instant;

use gpudibs::{Grant, format_duration};

use super::hang_up::{self, HangUp};
use super::keeper::{KeeperCommand, KeeperEvent, RunConfig};
use super::launch::launch;
use super::{Mode, survivors};
use crate::commands::retry::Retry;
use crate::failure::Result;
use crate::supervisor::{
    AttemptWatch, ChildJob, Event, LeaseWatch, Listener, NoJob, Outcome, Sources, StopRequest,
    Supervisor, record_exit,
};
use crate::sys::process;
use crate::sys::signals::Received;
use crate::ui::leases::in_whole_seconds;
use crate::ui::output::{leave_prompt, say};

pub struct Attempt<'a> {
    config: RunConfig<'a>,
    pub stop: Option<StopRequest>,
    /// Our caller has asked, by a signal, that the job end for good.
    pub is_cancelled: bool,
    /// The command got the stop's TERM, and was not ignoring it.
    pub was_cut_short: bool,
    pub keeper_died: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(config: RunConfig<'a>) -> Self {
        Self {
            config,
            stop: None,
            is_cancelled: false,
            was_cut_short: false,
            keeper_died: false,
        }
    }

    /// `None` if the lease was asked to stop before the command could start.
    pub fn run(&mut self, grant: &Grant, start_by: Option<Instant>) -> Result<Option<Outcome>> {
        let mut lease = LeaseWatch::new(self.config.pool, self.config.lease)?;
        let notice = (!self.config.run.quiet)
            .then(|| "the command will start once this is put right".to_owned());
        let mut retry = Retry::new(self.config.signals, notice, start_by);
        let keeper = loop {
            if let Some(Event::StopRequested(stop)) = lease.poll() {
                self.stop = Some(stop);
                return Ok(None);
            }
            match launch(self.config, grant) {
                Ok(keeper) => break keeper,
                Err(failure) => retry.after(failure)?,
            }
        };
        let sources = Sources {
            signals: Some(self.config.signals),
            peer: Some(keeper.channel.as_fd()),
            lease: Some(lease),
            ..Sources::default()
        };
        let mut relay = Supervisor::new(NoJob, sources);
        let (mut exit, mut term_sent) = (None, false);
        let mut hang_up = (self.config.run.mode == Mode::Shell).then(|| HangUp::new(&keeper));
        let outcome = loop {
            let next_check = hang_up
                .as_ref()
                .filter(|_| term_sent)
                .map(HangUp::next_check);
            match relay.next(next_check)? {
                Event::Signal(signal) if self.must_relay(signal) => {
                    keeper
                        .channel
                        .send(&KeeperCommand::Signal(self.relayed_as(signal)));
                }
                Event::Timeout if hang_up.take_if(HangUp::is_due).is_some() => {
                    keeper.channel.send(&KeeperCommand::Signal(libc::SIGHUP));
                }
                Event::LeaseEnded if self.config.run.mode == Mode::Shell => {
                    keeper
                        .channel
                        .send(&KeeperCommand::Stop(hang_up::lease_ended()));
                }
                Event::StopRequested(stop) => {
                    keeper.channel.send(&KeeperCommand::Stop(stop.clone()));
                    self.announce(stop);
                }
                Event::LeaseEnded => keeper.channel.send(&KeeperCommand::ListenAlone),
                Event::Message => match keeper.channel.receive() {
                    Some(KeeperEvent::Forked(_)) => {}
                    Some(KeeperEvent::TermSent { stop, is_ignored }) => {
                        (term_sent, self.was_cut_short) = (true, !is_ignored);
                        self.announce(stop);
                    }
                    Some(KeeperEvent::CommandExited(how)) => exit = Some(how),
                    Some(KeeperEvent::Finished(outcome)) => break Some(outcome),
                    None => break None,
                },
                _ => {}
            }
        };
        if !matches!(outcome, Some(Outcome::Outlived(..))) {
            // Reaping adds the job's resource usage to ours, for time(1).
            process::reap(keeper.pid);
        }
        if outcome.is_some() {
            return Ok(outcome);
        }
        relay.sources.peer = None;
        relay.sources.attempt = AttemptWatch::new(self.config.lease, Listener::Here);
        let job = ChildJob::adopt(keeper.command, exit, keeper.unrelated);
        self.take_over(Supervisor::new(job, relay.sources), term_sent)
            .map(Some)
    }

    /// Does the work of a keeper that died, whose children are now ours.
    fn take_over(&mut self, mut own: Supervisor<ChildJob>, term_sent: bool) -> Result<Outcome> {
        self.keeper_died = true;
        match &self.stop {
            Some(stop) if term_sent => own.resume_stop(stop.kill_at),
            Some(stop) => _ = own.stop_command(stop.kill_at),
            None => {}
        }
        let outcome = own.run_to_end(self.config.run.survivors, |own, event| match event {
            Event::Signal(signal) if self.must_relay(signal) => {
                own.job.signal_command(self.relayed_as(signal));
            }
            Event::StopRequested(stop) if own.stop_command(stop.kill_at) => self.announce(stop),
            Event::LeaseEnded if self.config.run.mode == Mode::Shell => {
                own.stop_command(hang_up::lease_ended().kill_at);
            }
            _ => {}
        })?;
        self.was_cut_short |= !term_sent && own.is_stopping() && !own.job.ignored_term;
        if let Outcome::Outlived(exit, left) = &outcome {
            record_exit(self.config.lease, *exit);
            survivors::attach(self.config.pool, self.config.lease, left);
        }
        Ok(outcome)
    }

    /// Notes whether the signal cancels the job, and returns whether the command has yet to get it.
    fn must_relay(&mut self, signal: Received) -> bool {
        self.is_cancelled |= match signal.number {
            libc::SIGTERM => true,
            // A program may have its own use for these, so they count only during a stop.
            libc::SIGINT | libc::SIGQUIT | libc::SIGHUP => self.stop.is_some(),
            _ => false,
        };
        !signal.reached_the_group()
    }

    fn relayed_as(&self, signal: Received) -> i32 {
        match (signal.number, self.config.run.mode) {
            (libc::SIGTERM, Mode::Shell) => libc::SIGHUP,
            (number, _) => number,
        }
    }

    /// The pool and the keeper may both tell of the same stop.
    fn announce(&mut self, stop: StopRequest) {
        if self.stop.is_some() {
            return;
        }
        if !self.config.run.quiet {
            let action = match self.config.run.mode {
                Mode::Shell => "closing this shell. What runs in it gets",
                _ => "stopping the command with",
            };
            if self.config.run.mode == Mode::Shell {
                leave_prompt();
            }
            say(format_args!(
                "lease {} {}; {action} TERM, and KILL in {}",
                self.config.lease.id(),
                stop.why,
                format_duration(in_whole_seconds(stop.grace_left()))
            ));
        }
        self.stop = Some(stop);
    }
}
