//! The processes on a host, and the steps that `pool` has each of them take.

use super::decisions::{
    Call, DRAINED, Decision, Decisions, GPUS, Input, Pid, Pids, Role, Standing, Version,
};

/// A way to break the protocol on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    NoLock,
    WakeAfterCommit,
    NoWatch,
    /// Only the lead has a timer.
    NoStandby,
    /// A woken waiter leaves the wake-up in its FIFO.
    NoTakeWakeups,
}

/// What a process does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    Arrive,
    Lock(Call),
    Read(Call),
    /// Reap, admit, schedule and assign watches, on what was read.
    Decide(Input),
    /// Wake one more waiter, or commit once all are woken.
    WakeOrCommit(Decision),
    /// There is nobody left to wake, unless the order is sabotaged.
    Unlock(Pids, Standing),
    Watch(Standing),
    Rest(Standing),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Process {
    role: Role,
    step: Step,
    has_fifo: bool,
    /// The GPUs that it believes it holds.
    gpus: [bool; GPUS],
    is_woken: bool,
    is_stopped: bool,
    /// Time has passed since its transaction read the clock.
    is_late: bool,
}

const GONE: Process = Process {
    role: Role::One,
    step: Step::Rest(Standing::Gone),
    has_fifo: false,
    gpus: [false; GPUS],
    is_woken: false,
    is_stopped: false,
    is_late: false,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// The only action that is sure to happen.
    Step(Pid),
    Arrive(Pid),
    /// A holder releases, a waiter gives up, or an operator undrains.
    Leave(Pid),
    Kill(Pid),
    Stop(Pid),
    Continue(Pid),
    /// Nobody has anything to do, so time passes until this waiter's timer fires.
    Timeout(Pid),
    /// A long time passes while this process is stopped with the lock.
    Stall(Pid),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host {
    pub ledger: Version,
    processes: Vec<Process>,
    kills_left: u8,
    stops_left: u8,
    /// How many timeouts in a row have found a waiter that could be served.
    pub timeouts: u8,
    /// A request has ended though its owner lives and has not left.
    pub has_lost_a_request: bool,
}

impl Process {
    fn is_in_transaction(&self) -> bool {
        use Step::*;
        matches!(
            self.step,
            Read(_) | Decide(_) | WakeOrCommit(_) | Unlock(..)
        )
    }

    fn is_waiting(&self) -> bool {
        matches!(self.step, Step::Rest(Standing::Waiting { .. })) && !self.is_stopped
    }

    fn is_lead(&self) -> bool {
        let is_lead = matches!(
            self.step,
            Step::Rest(Standing::Waiting { is_lead: true, .. })
        );
        is_lead && !self.is_stopped
    }
}

impl Host {
    pub fn new(roles: &[Role], kills: u8, stops: u8) -> Self {
        let step = Step::Arrive;
        Self {
            ledger: Version::default(),
            processes: Vec::from_iter(roles.iter().map(|&role| Process { role, step, ..GONE })),
            kills_left: kills,
            stops_left: stops,
            timeouts: 0,
            has_lost_a_request: false,
        }
    }

    fn alive(&self) -> Pids {
        let pids = 0..self.processes.len();
        pids.filter(|&pid| self.processes[pid].has_fifo).collect()
    }

    fn is_locked(&self) -> bool {
        self.processes.iter().any(Process::is_in_transaction)
    }

    pub fn has_stopped_process(&self) -> bool {
        self.processes.iter().any(|process| process.is_stopped)
    }

    fn can_step(&self, process: &Process, sabotage: Option<Sabotage>) -> bool {
        let is_dead = |pid: Pid| !self.processes[pid].has_fifo;
        !process.is_stopped
            && match process.step {
                Step::Lock(_) => !self.is_locked() || sabotage == Some(Sabotage::NoLock),
                Step::Rest(Standing::Waiting { watch, .. }) => {
                    process.is_woken
                        || (sabotage != Some(Sabotage::NoWatch) && watch.iter().any(is_dead))
                }
                Step::Arrive | Step::Rest(_) => false,
                _ => true,
            }
    }

    /// Whether nothing more happens unless time passes. A process that is stopped with the lock is a
    /// documented limit, so that does not count as rest.
    pub fn is_at_rest(&self, sabotage: Option<Sabotage>) -> bool {
        !self.is_locked() && !self.processes.iter().any(|it| self.can_step(it, sabotage))
    }

    /// How many percent of each GPU the processes believe that they hold.
    pub fn load(&self) -> [u32; GPUS] {
        std::array::from_fn(|gpu| {
            let users = self.processes.iter().filter(|process| process.gpus[gpu]);
            users.map(|user| u32::from(user.role.parts().1)).sum()
        })
    }

    /// Whether a waiter would be granted if it checked in. Apart from the policy's word, that must be
    /// so if each running waiter fits beside the holders, since one of them is first.
    pub fn could_serve(&self, decisions: &mut Decisions) -> bool {
        let waiters = || (0..self.processes.len()).filter(|&pid| self.processes[pid].is_waiting());
        let mut load = self.load();
        load[DRAINED] += 100 * u32::from(decisions.has_drain(self.ledger));
        let fits = |pid: Pid| {
            let (count, percent) = self.processes[pid].role.parts();
            let has_room = |load: &u32| load + u32::from(percent) <= 100;
            load.into_iter().filter(has_room).count() >= count
        };
        let has_offer = |pid: Pid| {
            let decision = decisions.decide(self.input(pid, Call::CheckInWithFacts));
            matches!(decision.standing, Standing::Holding { .. })
        };
        waiters().next().is_some() && (waiters().all(fits) || waiters().any(has_offer))
    }

    /// The waiters whose timer may be the next to cause a check-in. The lead's heartbeat keeps the
    /// others asleep.
    pub fn timers(&self, sabotage: Option<Sabotage>) -> impl Iterator<Item = Pid> {
        let has_lead = self.processes.iter().any(Process::is_lead);
        let standbys_sleep = has_lead || sabotage == Some(Sabotage::NoStandby);
        (0..self.processes.len()).filter(move |&pid| match standbys_sleep {
            true => self.processes[pid].is_lead(),
            false => self.processes[pid].is_waiting(),
        })
    }

    pub fn actions(&self, sabotage: Option<Sabotage>, actions: &mut Vec<Action>) {
        // Every order of roles is tried, so the processes may as well arrive by number.
        let mut is_next = true;
        for (pid, process) in self.processes.iter().enumerate() {
            if self.can_step(process, sabotage) {
                actions.push(Action::Step(pid));
            }
            match process.step {
                Step::Arrive if is_next => actions.push(Action::Arrive(pid)),
                Step::Arrive | Step::Rest(Standing::Gone) => {}
                step => {
                    actions.extend((self.kills_left > 0).then_some(Action::Kill(pid)));
                    if process.is_stopped {
                        actions.push(Action::Continue(pid));
                        actions.extend(process.is_in_transaction().then_some(Action::Stall(pid)));
                    } else {
                        actions.extend((self.stops_left > 0).then_some(Action::Stop(pid)));
                        actions.extend(matches!(step, Step::Rest(_)).then_some(Action::Leave(pid)));
                    }
                }
            }
            is_next &= !matches!(
                process.step,
                Step::Arrive | Step::Lock(Call::Submit) | Step::Read(Call::Submit)
            );
        }
        if self.is_at_rest(sabotage) {
            actions.extend(self.timers(sabotage).map(Action::Timeout));
        }
    }

    pub fn apply(&mut self, action: Action, sabotage: Option<Sabotage>, decisions: &mut Decisions) {
        let timeouts = std::mem::take(&mut self.timeouts);
        match action {
            Action::Step(pid) => {
                self.timeouts = timeouts;
                self.processes[pid].step = self.step(pid, sabotage, decisions);
                if self.processes[pid].step == GONE.step {
                    self.processes[pid] = GONE;
                }
            }
            Action::Arrive(pid) => {
                let process = &mut self.processes[pid];
                process.step = Step::Lock(match process.role {
                    Role::Operator => Call::Drain,
                    _ => Call::Submit,
                });
            }
            Action::Leave(pid) => {
                let process = &mut self.processes[pid];
                process.step = Step::Lock(match process.step {
                    Step::Rest(Standing::Holding { .. }) => Call::Release,
                    Step::Rest(Standing::Draining) => Call::Undrain,
                    _ => Call::Cancel,
                });
            }
            Action::Kill(pid) => {
                self.kills_left -= 1;
                self.processes[pid] = GONE;
            }
            Action::Stop(pid) => {
                self.stops_left -= 1;
                self.processes[pid].is_stopped = true;
            }
            Action::Continue(pid) => self.processes[pid].is_stopped = false,
            Action::Timeout(pid) => {
                self.timeouts = u8::from(self.could_serve(decisions)) * (timeouts + 1);
                self.ledger = decisions.age(self.ledger);
                self.processes[pid].step = Step::Lock(Call::CheckIn);
            }
            Action::Stall(pid) => {
                self.ledger = decisions.age_fully(self.ledger);
                let process = &mut self.processes[pid];
                process.is_late = matches!(process.step, Step::Decide(_) | Step::WakeOrCommit(_));
            }
        }
    }

    fn input(&self, caller: Pid, call: Call) -> Input {
        Input {
            ledger: self.ledger,
            alive: self.alive(),
            caller,
            role: self.processes[caller].role,
            call,
        }
    }

    /// Takes one step, and gives the next.
    fn step(&mut self, pid: Pid, sabotage: Option<Sabotage>, decisions: &mut Decisions) -> Step {
        let process = &mut self.processes[pid];
        match process.step {
            Step::Arrive => unreachable!("arrival is an action of its own"),
            Step::Rest(_) => Step::Lock(Call::CheckInWithFacts),
            Step::Lock(call) => Step::Read(call),
            Step::Read(call) => {
                process.has_fifo = call.is_by_owner();
                process.gpus = [false; GPUS];
                process.is_woken &=
                    call == Call::CheckIn || sabotage == Some(Sabotage::NoTakeWakeups);
                Step::Decide(self.input(pid, call))
            }
            Step::Decide(input) => {
                let decision = decisions.decide(input);
                self.has_lost_a_request |= process.has_fifo && decision.standing == Standing::Gone;
                Step::WakeOrCommit(decision)
            }
            Step::WakeOrCommit(decision)
                if decision.to_wake != Pids::default()
                    && sabotage != Some(Sabotage::WakeAfterCommit) =>
            {
                let to_wake = self.wake_first(decision.to_wake);
                Step::WakeOrCommit(Decision {
                    to_wake,
                    ..decision
                })
            }
            Step::WakeOrCommit(decision) => {
                self.ledger = match std::mem::take(&mut process.is_late) {
                    true => decisions.age_fully(decision.ledger),
                    false => decision.ledger,
                };
                if let Standing::Holding { gpus } = decision.standing {
                    (process.gpus, self.timeouts) = (gpus, 0);
                }
                Step::Unlock(decision.to_wake, decision.standing)
            }
            Step::Unlock(to_wake, standing) if to_wake != Pids::default() => {
                Step::Unlock(self.wake_first(to_wake), standing)
            }
            Step::Unlock(_, standing) => Step::Watch(standing),
            Step::Watch(standing) => Step::Rest(standing),
        }
    }

    /// Gives those that remain to be woken.
    fn wake_first(&mut self, to_wake: Pids) -> Pids {
        let mut pids = to_wake.iter();
        if let Some(first) = pids.next() {
            self.processes[first].is_woken = self.processes[first].has_fifo;
        }
        pids.collect()
    }
}
