//! `gpudibs run`: waits for a lease, then stands in for the command that its keeper runs.
//!
//! `run` owns the lease and faces the caller. Its child, the keeper, is the parent of the command
//! and of its orphans. The lease outlasts the death of either one.

mod affinity;
mod attempt;
mod crew;
mod descendants;
mod job;
mod keeper;
mod lookout;
mod outer;
mod program;

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use gpudibs::{Grant, Lease, Pool};

use self::attempt::{Attempt, Ending};
use self::crew::Crew;
use self::job::Survivors;
use self::keeper::Brief;
use self::lookout::{Lookout, Stop};
use crate::failure::{Exit, Failure, Result};
use crate::given::Given;
use crate::output::{say, warn};
use crate::sys::signals::Signals;
use crate::waiting::Wish;

pub fn run(given: &Given, words: &[OsString]) -> Result<Exit> {
    let mut options = given.pool_options()?;
    let survivors = match given.value("survivors").map(str::to_lowercase).as_deref() {
        Some("kill") => Survivors::Kill,
        _ => Survivors::Keep,
    };
    let mut wish = Wish::new(given)?;
    if let Some(warning) = program::check(words, &given.command)?.filter(|_| !wish.quiet) {
        warn(&[warning]);
    }
    options.set("command", &program_name(&given.command))?;

    let signals = Signals::block()?;
    let pool = Pool::open_with(&options)?;
    let brief = Brief {
        pool: &pool,
        is_named: wish.is_named,
        command: &given.command,
        survivors,
        signals: &signals,
    };
    let crew = Crew::hire(brief)?;
    wish.request.enlist(&crew.pids());
    let obtained = wish.obtain(&pool, &signals, [None, None]);
    let outcome = obtained.and_then(|(lease, grant)| {
        if let Some(signal) = signals.next_fatal() {
            // They would keep the lease past its release.
            drop(crew);
            return Err(Failure::interrupted(signal));
        }
        let binds_cpus = given.has("bind-cpus");
        Supervisor {
            lease,
            brief,
            binds_cpus,
            wish,
        }
        .see_through(grant, crew)
    });
    if outcome
        .as_ref()
        .is_err_and(|failure| !failure.is_interruption())
    {
        outer::wait_for_its_term(&pool, &signals);
    }
    outcome
}

/// What status shows of the command. Its arguments may hold secrets.
fn program_name(command: &[OsString]) -> String {
    const LONGEST: usize = 32;
    let name = command.first().and_then(|word| Path::new(word).file_name());
    let name = name.map_or("?".into(), |name| name.to_string_lossy());
    gpudibs::printable(&name).chars().take(LONGEST).collect()
}

/// Whether the command failed. Ctrl-C means that its user is done with it.
fn calls_for_restart(exit: Exit) -> bool {
    exit != Exit::SUCCESS && exit.shell_code() != Exit::Signal(libc::SIGINT).shell_code()
}

struct Supervisor<'a> {
    lease: Lease,
    brief: Brief<'a>,
    binds_cpus: bool,
    wish: Wish,
}

impl Supervisor<'_> {
    /// Runs attempts until one is the last.
    fn see_through(self, mut grant: Arc<Grant>, crew: Crew) -> Result<Exit> {
        let Brief {
            pool,
            signals,
            survivors,
            ..
        } = self.brief;
        let mut crew = Some(crew).filter(|crew| !crew.is_gone());
        loop {
            let mut attempt = Attempt {
                lease: &self.lease,
                lookout: Lookout::new(pool)?,
                signals,
                survivors,
                quiet: self.wish.quiet,
                is_dismissed: false,
            };
            let ending = self.launch(&mut attempt, &grant, crew.take())?;
            let awaits_term = attempt.lookout.stop.is_some() && !attempt.is_dismissed;
            let exit = match ending {
                Ending::Over { exit, by_keeper } => self.finish(exit, by_keeper),
                Ending::Outlived {
                    exit,
                    names,
                    by_keeper,
                } => self.leave_to(&names, exit, by_keeper),
                Ending::Stopped(stop, exit) => match self.next_grant(stop)? {
                    Some(next) => {
                        grant = next;
                        continue;
                    }
                    None => self.give_up(stop, exit)?,
                },
            };
            if awaits_term {
                outer::wait_for_its_term(pool, signals);
            }
            return Ok(exit);
        }
    }

    /// Runs the command once, under a keeper of its own, unless the lease is stopping already.
    fn launch(&self, attempt: &mut Attempt, grant: &Grant, crew: Option<Crew>) -> Result<Ending> {
        let fresh = || -> Result<Crew> {
            let crew = Crew::hire(self.brief)?;
            self.lease.enlist(&crew.pids())?;
            Ok(crew)
        };
        let crew = crew.map_or_else(fresh, Ok)?;
        if let Some(stop) = attempt.lookout.look(&self.lease) {
            return Ok(Ending::Stopped(stop, None));
        }
        if self.binds_cpus
            && let Err(why) = affinity::bind(crew.command, grant)
            && !self.wish.quiet
        {
            say(format_args!("--bind-cpus has no effect: {why}"));
        }
        attempt.follow(crew, grant)
    }

    /// `None` if there is to be no other attempt.
    fn next_grant(&self, stop: Stop) -> Result<Option<Arc<Grant>>> {
        if !stop.requeue {
            return Ok(None);
        }
        let grant = self
            .wish
            .obtain_again(self.brief.pool, &self.lease, self.brief.signals)?;
        if let (Some(grant), false) = (&grant, self.wish.quiet) {
            let id = self.lease.id();
            say(format_args!(
                "starting attempt {} of lease {id}",
                grant.attempt
            ));
        }
        Ok(grant)
    }

    fn give_up(self, stop: Stop, exit: Option<Exit>) -> Result<Exit> {
        self.release();
        let (id, why) = (self.lease.id(), stop.why());
        exit.ok_or_else(|| {
            Failure::busy(format!("lease {id} {why} before the command could start"))
        })
    }

    fn finish(self, exit: Exit, by_keeper: bool) -> Exit {
        if by_keeper && !self.wish.is_named {
            // Dropping it would spend a transaction on releasing it again.
            std::mem::forget(self.lease);
        } else {
            self.conclude(exit);
        }
        exit
    }

    /// Once nothing is left of the job.
    fn conclude(self, exit: Exit) {
        // A lease that was asked to stop is not kept for a restart.
        let is_stopping = || self.lease.info().is_ok_and(|info| info.stop.is_some());
        if self.wish.awaits_restart && calls_for_restart(exit) && !is_stopping() {
            let id = self.lease.id();
            self.leave(&format!(
                "the command failed, so lease {id} is reserved for a restart; `gpudibs release {id}` ends it"
            ));
        } else {
            self.release();
        }
    }

    fn release(&self) {
        if let Err(error) = self.lease.release() {
            say(format_args!("warning: {error}"));
        }
    }

    fn leave_to(self, survivors: &str, exit: Exit, by_keeper: bool) -> Exit {
        if by_keeper && self.wish.awaits_restart && !calls_for_restart(exit) {
            // The keeper is attached, so this only cancels the window.
            self.release();
        }
        let id = self.lease.id();
        self.leave(&format!(
            "the command has ended, but lease {id} lasts while these run: {survivors}"
        ));
        exit
    }

    fn leave(self, notice: &str) {
        if !self.wish.quiet {
            say(notice);
        }
        // If this fails, our exit has the same effect; dropping the lease would release it.
        let _ = self.lease.detach();
        std::mem::forget(self.lease);
    }
}
