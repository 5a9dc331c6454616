//! The supervisor: it starts the actors, kills some of them, and notices when nobody gets on.
//!
//! Any transaction wakes the waiters again, so steady traffic would hide a lost wake-up. Work is
//! therefore given out in short rounds, and each must drain by itself before the next begins.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, kill_process_group};

use crate::actor::{BOARD, ROLE, any_size};
use crate::board::{Board, Count};
use crate::common::{DEADLINE, Identity, LEDGER_FILES, Signal, TestPool, compile_c};

const WORKERS: usize = 4;
const VICTIM_SEATS: [usize; 2] = [WORKERS, WORKERS + 1];
const RUN_SEAT: usize = WORKERS + 2;
const VICTIMS_PER_SEAT: u64 = 2;
pub const KILLS_PER_ROUND: u64 = VICTIMS_PER_SEAT * VICTIM_SEATS.len() as u64;
const ONLY_THE_ACTOR: [&str; 4] = ["--exact", "soak", "--nocapture", "--test-threads=1"];

/// A way to break gpudibs on purpose.
#[derive(Clone, Copy, PartialEq)]
pub enum Sabotage {
    /// Victims take every other process's lease for dead.
    Blind,
    /// Nobody is woken.
    Mute,
}

/// A child in a process group of its own, with a socket to the supervisor for stdin.
pub struct Player {
    child: Child,
    socket: UnixStream,
    seat: usize,
    tenant: u32,
    board: &'static Board,
}

impl Player {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    fn kill_group(&self) {
        self.board.seats[self.seat].evict();
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
    }

    /// Reaps it, after which its id may be a stranger's.
    fn finish(mut self) -> std::process::ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.kill_group();
            let _ = self.child.wait();
        }
    }
}

pub struct Arena {
    pub workers: Vec<Player>,
    pub pool: TestPool,
    pub board: &'static Board,
    pub has_containers: bool,
    sabotage: Option<Sabotage>,
}

impl Arena {
    pub fn new(sabotage: Option<Sabotage>, random: &mut Rng) -> Self {
        let pool = TestPool::new();
        let mute = (sabotage == Some(Sabotage::Mute)).then_some("-DMUTE");
        let flags: Vec<_> = ["-shared", "-fPIC"].into_iter().chain(mute).collect();
        compile_c("tests/soak/timeless.c", &pool.path("timeless"), &flags);
        if sabotage == Some(Sabotage::Blind) {
            compile_c("tests/faults/blind.c", &pool.path("blind"), &flags);
        }
        let mut arena = Self {
            workers: Vec::new(),
            board: Board::map(&pool.path(BOARD)),
            has_containers: rustix::process::geteuid().is_root(),
            pool,
            sabotage,
        };
        for seat in 0..WORKERS {
            let command = arena.pool.command(this_program());
            let worker = arena.start(command, "worker", seat, 0, random);
            assert!(arena.hear(&worker));
            arena.workers.push(worker);
        }
        arena
    }

    /// Each worker takes `leases` on average, while victims come and go.
    pub fn round(&self, leases: u64, random: &mut Rng) {
        let per_worker = (2 * leases / WORKERS as u64).clamp(2, 255) as u8;
        thread::scope(|scope| {
            for seat in VICTIM_SEATS {
                let mut random = random.fork();
                scope.spawn(move || {
                    (0..VICTIMS_PER_SEAT).for_each(|_| self.one_victim(seat, &mut random));
                });
            }
            for worker in &self.workers {
                let order = [random.u8(1..=per_worker)];
                (&worker.socket).write_all(&order).unwrap();
            }
            if random.u8(..3) == 0 {
                self.one_run(random);
            }
            for worker in &self.workers {
                self.expect(self.hear(worker), "a worker did not finish its round");
            }
        });
    }

    fn one_victim(&self, seat: usize, random: &mut Rng) {
        // In the same PID namespace, pids would make up for a FIFO that is misjudged.
        let is_blind = self.sabotage == Some(Sabotage::Blind);
        let contained = self.has_containers && (is_blind || random.u8(..10) == 0);
        let command = match contained {
            true => self.pool.command_as(Identity::CONTAINER, this_program()),
            false => self.pool.command(this_program()),
        };
        let victim = self.start(command, "victim", seat, 0, random);
        self.hear(&victim);
        // A blind victim has to live long enough to be granted something.
        (0..if is_blind { 20 } else { 1 }).for_each(|_| pause(random));
        victim.kill_group();
        let tenant = victim.tenant;
        let was_killed = victim.finish().signal() == Some(libc::SIGKILL);
        self.expect(was_killed, "a victim ended by itself");
        self.board.add(Count::Kills);
        if contained {
            self.board.add(Count::KillsInContainers);
        } else if self.board.seats[seat].locker.load(SeqCst) == u64::from(tenant) {
            self.board.add(Count::KillsUnderLock);
        }
    }

    fn one_run(&self, random: &mut Rng) {
        let (keys, percent) = any_size(random);
        let flags = keys.replace(' ', " --");
        let mut command = self.pool.gpudibs(&format!("run --quiet --{flags} --"));
        command.arg(this_program());
        let mut run = self.start(command, "payload", RUN_SEAT, percent, random);
        let fate = random.u8(..4);
        match fate {
            0 => {}
            1 => pause(random),
            _ => _ = self.hear(&run),
        }
        match fate {
            0 => {}
            // Its command's booking still counts.
            1 | 2 => run.child.kill().unwrap(),
            _ => run.kill_group(),
        }
        // The socket closes with `run` and its command.
        while self.hear(&run) {}
        if self.board.get(Count::Hangs) > 0 {
            return;
        }
        let status = run.finish();
        if status.signal() == Some(libc::SIGKILL) {
            self.board.add(Count::Kills);
            self.board.add(Count::KillsOfRun);
        } else {
            self.expect(status.success(), "a `run` failed");
        }
    }

    fn start(
        &self,
        mut command: Command,
        kind: &str,
        seat: usize,
        percent: u8,
        random: &mut Rng,
    ) -> Player {
        let (socket, theirs) = UnixStream::pair().unwrap();
        // A muted pool only has to outwait the timers, should they still be running.
        let is_mute = self.sabotage == Some(Sabotage::Mute);
        let patience = if is_mute { DEADLINE / 15 } else { DEADLINE / 2 };
        socket.set_read_timeout(Some(patience)).unwrap();
        let shim = match self.sabotage {
            Some(Sabotage::Blind) => (kind == "victim").then_some("blind"),
            _ => Some("timeless"),
        };
        let (tenant, seed) = (self.board.seats[seat].evict(), random.u64(..));
        command
            .args(ONLY_THE_ACTOR)
            .env(ROLE, format!("{kind} {seat} {tenant} {seed} {percent}"))
            .envs(shim.map(|name| ("LD_PRELOAD", self.pool.path(name))))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .process_group(0);
        Player {
            child: command.spawn().unwrap(),
            socket,
            seat,
            tenant,
            board: self.board,
        }
    }

    /// Waits for its next report. False if it has ended, or the pool hangs.
    fn hear(&self, player: &Player) -> bool {
        while self.board.get(Count::Hangs) == 0 {
            let grants = self.board.get(Count::Grants);
            match (&player.socket).read(&mut [0]) {
                Ok(count) => return count == 1,
                Err(error) if error.kind() != ErrorKind::WouldBlock => {}
                Err(_) if self.board.get(Count::Grants) > grants => {}
                Err(_) => {
                    let ledger = std::fs::read_to_string(self.pool.dir().join(LEDGER_FILES[0]));
                    let ledger = ledger.unwrap_or_default();
                    eprintln!("a wake-up was lost; the ledger is {}", ledger.trim_end());
                    self.board.add(Count::Hangs);
                }
            }
        }
        false
    }

    fn expect(&self, holds: bool, otherwise: &str) {
        if !holds && self.board.get(Count::Hangs) == 0 {
            eprintln!("{otherwise}");
            self.board.add(Count::Errors);
        }
    }
}

fn this_program() -> PathBuf {
    std::env::current_exe().unwrap()
}

/// Short pauses end in a process's first transactions, and long ones among its later ones.
fn pause(random: &mut Rng) {
    let scale = random.choice([500, 2_000, 5_000]).unwrap();
    thread::sleep(Duration::from_micros(random.u64(..scale)));
}
