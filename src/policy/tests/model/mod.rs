//! A model check of wake-ups and hand-overs: every interleaving of a few processes on two GPUs, with
//! kills and stops between any two steps.
//!
//! stateright's `eventually` misses counterexamples with cycles, so "a waiter is served eventually" is
//! checked in two halves. The processes always come to rest, and they do not rest beside a waiter that
//! could be served for more than a few timeouts.

mod decisions;
mod host;
mod livelock;

use std::sync::Mutex;

use stateright::{Checker, HasDiscoveries, Model, Property};

use decisions::Decisions;
use decisions::Role::{self, *};
use host::{Action, Host, Sabotage};
use livelock::Steps;

const GRANTED_ONCE: &str = "nothing is granted twice";
const NO_REQUEST_LOST: &str = "a request ends only by its owner";
const WOKEN: &str = "with nobody stopped, a waiter is served without any timer";
const SERVED: &str = "a waiter is served in a few timeouts, whoever is stopped";
const COMES_TO_REST: &str = "the processes come to rest";

/// Two timeouts are the time that a waiter has to respond. Waking a stopped waiter and passing it over
/// takes three, so two stopped waiters must share that delay.
const MOST_TIMEOUTS: u8 = 4;

#[derive(Clone, Debug)]
struct Bound {
    /// What the processes do, in order of arrival.
    mixes: Vec<Vec<Role>>,
    kills: u8,
    stops: u8,
}

fn every_mix(roles: &[Role], processes: usize) -> Vec<Vec<Role>> {
    (0..processes).fold(vec![Vec::new()], |mixes, _| {
        let longer = |mix: Vec<Role>| roles.iter().map(move |&role| [&mix[..], &[role]].concat());
        mixes.into_iter().flat_map(longer).collect()
    })
}

struct Protocol {
    start: Host,
    sabotage: Option<Sabotage>,
    decisions: Mutex<Decisions>,
    steps: Mutex<Steps>,
}

impl Protocol {
    fn rests_beside_waiter(&self, host: &Host) -> bool {
        host.is_at_rest(self.sabotage) && host.could_serve(&mut self.decisions.lock().unwrap())
    }
}

impl Model for Protocol {
    type State = Host;
    type Action = Action;

    fn init_states(&self) -> Vec<Host> {
        vec![self.start.clone()]
    }

    fn actions(&self, host: &Host, actions: &mut Vec<Action>) {
        host.actions(self.sabotage, actions);
    }

    fn next_state(&self, host: &Host, action: Action) -> Option<Host> {
        let mut next = host.clone();
        next.apply(action, self.sabotage, &mut self.decisions.lock().unwrap());
        if let Action::Step(_) = action {
            self.steps.lock().unwrap().add(host, &next);
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::<Self>::always(GRANTED_ONCE, |_, host| {
                host.load().iter().all(|&percent| percent <= 100)
            }),
            Property::<Self>::always(NO_REQUEST_LOST, |_, host| !host.has_lost_a_request),
            Property::<Self>::always(WOKEN, |model, host| {
                host.has_stopped_process() || !model.rests_beside_waiter(host)
            }),
            Property::<Self>::always(SERVED, |model, host| {
                !model.rests_beside_waiter(host)
                    || (host.timeouts < MOST_TIMEOUTS
                        && host.timers(model.sabotage).next().is_some())
            }),
        ]
    }
}

/// Gives the properties that fail, and prints a way to each failure.
fn check(bound: &Bound, sabotage: Option<Sabotage>, until: HasDiscoveries) -> Vec<&'static str> {
    let (mut states, mut transitions, mut ledgers, mut depth) = (0, 0, 0, 0);
    for mix in &bound.mixes {
        let protocol = Protocol {
            start: Host::new(mix, bound.kills, bound.stops),
            sabotage,
            decisions: Mutex::new(Decisions::new()),
            steps: Mutex::default(),
        };
        let checker = protocol.checker().finish_when(until.clone());
        let checker = checker.spawn_bfs().join();
        let mut failed = Vec::new();
        for (property, path) in checker.discoveries() {
            let decisions = checker.model().decisions.lock().unwrap();
            let last = path.last_state().clone();
            println!("{mix:?} breaks \"{property}\": {:?}", path.into_actions());
            println!("{last:?}\n{}", decisions.json(last.ledger));
            failed.push(property);
        }
        if checker.model().steps.lock().unwrap().have_cycle() {
            println!("{mix:?} breaks \"{COMES_TO_REST}\"");
            failed.push(COMES_TO_REST);
        }
        if !failed.is_empty() {
            return failed;
        }
        states += checker.unique_state_count();
        transitions += checker.state_count();
        ledgers += checker.model().decisions.lock().unwrap().ledger_count();
        depth = depth.max(checker.max_depth());
    }
    let Bound { kills, stops, .. } = bound;
    let (processes, mixes) = (bound.mixes[0].len(), bound.mixes.len());
    println!(
        "{processes} processes in {mixes} mixes, {kills} killed, {stops} stopped: {states} states, \
         {transitions} transitions, {ledgers} ledgers, depth {depth}"
    );
    Vec::new()
}

fn assert_holds(mixes: Vec<Vec<Role>>, kills: u8, stops: u8) {
    let bound = Bound {
        mixes,
        kills,
        stops,
    };
    assert_eq!(check(&bound, None, HasDiscoveries::AnyFailures), [""; 0]);
}

fn assert_breaks(sabotage: Sabotage, property: &'static str, mix: &[Role], kills: u8, stops: u8) {
    let bound = Bound {
        mixes: vec![mix.to_vec()],
        kills,
        stops,
    };
    let until = HasDiscoveries::AnyOf([property].into());
    assert!(check(&bound, Some(sabotage), until).contains(&property));
}

#[test]
fn protocol_holds_at_a_small_bound() {
    assert_holds(
        vec![
            vec![Two, One, One],
            vec![One, Two, Half],
            vec![Operator, Two, One],
        ],
        1,
        1,
    );
}

#[test]
#[ignore = "takes minutes; `make model-check` runs it"]
fn protocol_holds_at_a_large_bound() {
    assert_holds(vec![vec![Two, One, Two, One]], 1, 1);
    assert_holds(every_mix(&[Half, One, Two, Operator], 3), 1, 1);
    assert_holds(every_mix(&[One, Two], 3), 2, 2);
}

#[test]
fn gpu_is_granted_twice_without_the_lock() {
    assert_breaks(Sabotage::NoLock, GRANTED_ONCE, &[Two, One], 0, 0);
}

#[test]
fn request_is_lost_without_the_lock() {
    assert_breaks(Sabotage::NoLock, NO_REQUEST_LOST, &[Two, One, One], 0, 0);
}

#[test]
fn wake_up_is_lost_if_the_commit_comes_first() {
    assert_breaks(Sabotage::WakeAfterCommit, WOKEN, &[Operator, Two], 1, 0);
}

#[test]
fn death_goes_unnoticed_without_watches() {
    assert_breaks(Sabotage::NoWatch, WOKEN, &[Two, One], 1, 0);
}

#[test]
fn stopped_lead_hangs_the_queue_without_standby_timers() {
    assert_breaks(Sabotage::NoStandby, SERVED, &[Two, Two, Two], 0, 1);
}

#[test]
fn waiter_never_rests_if_it_leaves_its_wake_up_unread() {
    assert_breaks(
        Sabotage::NoTakeWakeups,
        COMES_TO_REST,
        &[One, One, Two],
        0,
        0,
    );
}
