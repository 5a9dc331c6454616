//! One round for each thing that can happen to a host: jobs queue, it happens, and all must be served.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::{Value, json};

use super::disk::{self, Ballast};
use super::host::{GPUS, Host, Size, new_uuid};
use super::tally::{Checked, Count, Violation};
use crate::common::{LEDGER_FILES, Run, compile_c};

/// The GPU that things happen to.
const LAST: usize = GPUS - 1;
const BUSY: i32 = 75;
const FAILED: i32 = 125;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Disturbance {
    StoppedWaiters,
    StoppedWithTheLock,
    FullDisk,
    DeletedFifos,
    DeletedLedger,
    LostDirectory,
    GpuFault,
    DriverFault,
    UnmanagedUse,
    MissingGpu,
    MigRecut,
    Daemon,
    Housekeeping,
}

use Disturbance::*;

impl Disturbance {
    pub fn all() -> Vec<Self> {
        let mut all = vec![
            StoppedWaiters,
            StoppedWithTheLock,
            DeletedFifos,
            DeletedLedger,
            LostDirectory,
            GpuFault,
            DriverFault,
            UnmanagedUse,
            MissingGpu,
            MigRecut,
            Daemon,
            Housekeeping,
        ];
        match disk::can_fill() {
            true => all.push(FullDisk),
            false => crate::report_skipped("the soak's full disk"),
        }
        all
    }

    /// Whether the released version's holders, and its waiters, can be expected to come through.
    fn spares_released(self) -> (bool, bool) {
        match self {
            LostDirectory | DeletedLedger => (false, false),
            FullDisk | DeletedFifos | DriverFault | Housekeeping => (true, false),
            // A released waiter never learns of a GPU that comes after it has queued.
            MissingGpu => (true, false),
            _ => (true, true),
        }
    }
}

struct Round<'a, 'b> {
    host: &'a mut Host<'b>,
    kind: Disturbance,
}

pub fn play(host: &mut Host, kind: Disturbance) -> Checked {
    let mut round = Round { host, kind };
    match kind {
        StoppedWaiters => round.stopped_waiters(),
        StoppedWithTheLock => round.stopped_with_the_lock(),
        FullDisk => round.full_disk(),
        DeletedFifos | DeletedLedger | LostDirectory => round.lost_state(),
        GpuFault | UnmanagedUse | MissingGpu => round.unusable_gpu(),
        DriverFault => round.driver_fault(),
        MigRecut => round.mig_recut(),
        Daemon => round.daemon(),
        Housekeeping => round.housekeeping(),
    }?;
    host.drain()?;
    host.tally.add(Count::Rounds(kind));
    Ok(())
}

impl Round<'_, '_> {
    /// Gives each of the first `gpus` a holder.
    fn fill(&mut self, gpus: usize) -> Checked {
        let (released, _) = self.kind.spares_released();
        for gpu in 0..gpus {
            self.host
                .submit(Size::ONE, &format!("--devices {gpu}"), released)?;
            self.host.wait(Violation::Hangs, "a free GPU", |host| {
                host.waiters().is_empty()
            })?;
        }
        Ok(())
    }

    /// Queues a few requests, of which one may be killed. At least one that is left is of this version.
    fn queue(&mut self) -> Checked {
        let (host, (_, released)) = (&mut *self.host, self.kind.spares_released());
        let share = Size {
            gpus: 1,
            percent: 40,
        };
        // Where all are small, any idle GPU is a violation.
        let sizes = [Size::ONE, share, Size::whole(2), Size::whole(3)];
        let kinds = if host.random.bool() { 2 } else { sizes.len() };
        for _ in 0..host.random.u8(3..7) {
            let size = sizes[host.random.usize(..kinds)];
            host.submit(size, "", released)?;
        }
        if let Some(at) = host.random.choice(host.waiters())
            && host.random.bool()
        {
            host.end(at)?;
        }
        host.submit(Size::ONE, "", false)
    }

    /// Stops the oldest waiters, which have the duties, but never the last.
    fn stop_front(&mut self, most: usize) {
        let mut waiters = self.host.waiters();
        waiters.pop();
        waiters.truncate(self.host.random.usize(1..=most));
        waiters.into_iter().for_each(|at| self.host.stop(at));
    }

    fn wait_for_reason(&mut self, reason: &str) -> Checked {
        self.host.wait(Violation::Silences, reason, |host| {
            let mut tenants = host.tenants.iter();
            tenants.any(|tenant| tenant.job.stderr().contains(reason))
        })
    }

    fn stopped_waiters(&mut self) -> Checked {
        self.fill(GPUS)?;
        self.queue()?;
        self.stop_front(4);
        Ok(())
    }

    fn stopped_with_the_lock(&mut self) -> Checked {
        self.fill(GPUS)?;
        self.queue()?;
        let is_released = self.host.tenants[0].is_released;
        let ended = self.host.with_lock(|host| {
            let ended = host.dismiss(0)?;
            // Longer than the lock timeout.
            host.endure(Duration::from_secs(7)).map(|()| ended)
        })?;
        let Some(job) = ended else {
            return Ok(());
        };
        self.host.expect_success(&job)?;
        self.host.drain()?;
        let history = self.host.gpudibs("history --json").run().succeeds().stdout;
        match history.lines().rfind(|line| line.contains(&job.lease())) {
            Some(last) if is_released || last.contains(r#""event":"release""#) => Ok(()),
            last => Violation::Errors.because(format!("a job's end was recorded as {last:?}")),
        }
    }

    fn full_disk(&mut self) -> Checked {
        self.fill(GPUS)?;
        self.queue()?;
        let _ballast = self
            .host
            .with_lock(|host| Ballast::new(&host.pool, &host.dir()));
        (0..GPUS).try_for_each(|gpu| self.host.end_users_of(gpu))?;
        self.wait_for_reason("No space left")
    }

    fn lost_state(&mut self) -> Checked {
        self.fill(GPUS)?;
        self.queue()?;
        let (dir, host) = (self.host.dir(), &mut *self.host);
        // A holder that is stopped cannot restore its lease, which must be respected all the same.
        if host.random.bool() {
            host.stop(0);
        }
        let aside = dir.with_file_name("aside");
        let script = match self.kind {
            DeletedFifos => "find \"$1\" -type p -delete".to_owned(),
            DeletedLedger => format!("cd \"$1\" && rm {}", LEDGER_FILES.join(" ")),
            _ if host.random.bool() => "mv \"$1\" \"$2\"".to_owned(),
            _ => "rm -r \"$1\"".to_owned(),
        };
        let mut cleaner = host.pool.command("sh");
        cleaner.args(["-c", &script, "sh"]).args([&dir, &aside]);
        // It may find that files have gone, or come back, under its hands.
        cleaner.run();
        for _ in 0..3 {
            let status = host.try_newcomer(host.gpudibs("run"))?;
            if ![BUSY, FAILED].contains(&status) {
                return Violation::Errors.because(format!("a newcomer's status was {status}"));
            }
            let pause = Duration::from_millis(host.random.u64(..1500));
            host.endure(pause)?;
        }
        let _ = fs::remove_dir_all(aside);
        host.check_mode()?;
        host.continue_all();
        Ok(())
    }

    /// One GPU is out of use when the requests queue, or from just after, and then comes back.
    fn unusable_gpu(&mut self) -> Checked {
        let mut broken = self.host.healthy.clone();
        let gpu = &mut broken["devices"][LAST];
        match (self.kind, self.host.random.u8(..3)) {
            (UnmanagedUse, _) => gpu["memory_used"] = (20u64 << 30).into(),
            (GpuFault, 0) => gpu["unreachable"] = "lost".into(),
            (GpuFault, 1) => gpu["recovery_action"] = 1.into(),
            (GpuFault, _) => gpu["errors"] = json!({"*": 999}),
            (_, choice) => {
                remove_last_gpu(&mut broken);
                if choice == 0 {
                    let replacement = new_uuid("GPU", LAST, &mut self.host.random);
                    self.host.healthy["devices"][LAST]["uuid"] = replacement.into();
                }
            }
        }
        let is_early = self.host.random.bool();
        if is_early {
            self.host.nvml.play(&broken);
        }
        self.fill(if is_early { LAST } else { GPUS })?;
        self.queue()?;
        if !is_early {
            self.host.nvml.play(&broken);
            self.host.end_users_of(LAST)?;
        }
        let pause = Duration::from_millis(self.host.random.u64(..2000));
        self.host.endure(pause)?;
        if self.host.random.bool() {
            self.stop_front(2);
        }
        self.host.nvml.play(&self.host.healthy);
        self.host.settle()
    }

    fn driver_fault(&mut self) -> Checked {
        self.fill(GPUS)?;
        self.queue()?;
        let mut broken = self.host.healthy.clone();
        let not_loaded = 9;
        broken["errors"] = json!({"nvmlInit": not_loaded, "nvmlDeviceGetCount_v2": not_loaded});
        self.host.nvml.play(&broken);
        (0..GPUS).try_for_each(|gpu| self.host.end_users_of(gpu))?;
        self.wait_for_reason("not loaded")?;
        self.host.nvml.play(&self.host.healthy);
        Ok(())
    }

    fn mig_recut(&mut self) -> Checked {
        self.fill(LAST)?;
        let host = &mut *self.host;
        let cut = |host: &mut Host, profile: &str, count: u64| {
            let instance = |_| {
                let uuid = new_uuid("MIG", LAST, &mut host.random);
                json!({"uuid": uuid, "profile": profile, "memory_total": (24u64 << 30) / count})
            };
            let instances = Value::from_iter((0..count).map(instance));
            let mut scenario = host.healthy.clone();
            scenario["devices"][LAST]["mig"] = instances;
            host.nvml.play(&scenario);
        };
        cut(host, "7g.24gb", 1);
        host.submit(Size::ONE, "--mig 7g.24gb", true)?;
        host.wait(Violation::Hangs, "the instance", |host| {
            host.waiters().is_empty()
        })?;
        cut(host, "3g.12gb", 2);
        host.try_newcomer(host.gpudibs("run --mig 3g.12gb"))?;
        host.submit(Size::ONE, "--mig 3g.12gb", false)?;
        host.end_users_of(LAST)?;
        host.settle()?;
        host.end_users_of(LAST)?;
        host.nvml.play(&host.healthy);
        self.queue()
    }

    /// A command leaves a daemon behind that ignores TERM, as tmux might.
    fn daemon(&mut self) -> Checked {
        self.fill(LAST)?;
        let is_evicted = self.host.random.bool();
        let limit = if is_evicted { "" } else { "--time-limit 2s" };
        // The daemon lives until this pipe is closed, and the pipe has a reader until the daemon ends.
        let (reader, writer) = std::io::pipe().unwrap();
        let mut run = self.host.gpudibs(&format!(
            "run --name daemon --grace 1s {limit} -- setsid -f sh -c"
        ));
        run.arg("trap '' TERM; read line").process_group(0);
        run.stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut child = run.spawn().unwrap();
        drop(run);
        self.host.wait(Violation::Hangs, "`run` to return", |_| {
            child.try_wait().unwrap().is_some()
        })?;
        self.queue()?;
        if is_evicted {
            self.command(Violation::Errors, "evict daemon")?;
        }
        self.host
            .wait(Violation::Survivors, "the daemon to end", |_| {
                let mut pipe = [PollFd::new(&writer, PollFlags::empty())];
                poll(&mut pipe, Some(&Timespec::default())) == Ok(1)
            })
    }

    fn command(&self, otherwise: Violation, arguments: &str) -> Checked {
        match self.host.gpudibs(arguments).run() {
            ended if ended.code == Some(0) => Ok(()),
            ended => otherwise.because(format!("{ended:?}")),
        }
    }

    /// Backups, a snapshot by hard links, a config that is aged out and a change of the date.
    fn housekeeping(&mut self) -> Checked {
        let dir = self.host.dir();
        fs::write(dir.join("config.toml"), "order = 'fair'\n").unwrap();
        self.fill(LAST)?;
        self.command(Violation::Errors, &format!("drain {LAST}"))?;
        self.host.unusable = vec![LAST];
        self.queue()?;
        let chores = [
            "cp -a state copy",
            "cp -al state snapshot",
            "tar -cf /dev/zero state",
            "touch -c -d 'next year' state/*",
            "touch -c -d 'last year' state/*",
            "rm state/config.toml",
        ];
        let next_year = self.host.pool.path("next-year");
        if !next_year.exists() {
            compile_c(
                "tests/soak/overnight/next_year.c",
                &next_year,
                &["-shared", "-fPIC"],
            );
        }
        for chore in chores {
            let mut shell = self.host.pool.command("sh");
            let disk = disk::path(&self.host.pool);
            // A chore may complain of files that change as it reads them.
            shell.current_dir(disk).args(["-c", chore]).run();
            self.command(Violation::Harms, "status")?;
            let mut newcomer = self.host.gpudibs("run");
            if self.host.random.bool() {
                newcomer.env("LD_PRELOAD", &next_year);
            }
            match self.host.try_newcomer(newcomer)? {
                BUSY => {}
                status => {
                    return Violation::Harms.because(format!("status {status} after {chore}"));
                }
            }
        }
        // The snapshot stays while the queue moves.
        self.host.end(0)?;
        self.host.settle()?;
        if self.host.tenants.iter().any(|tenant| tenant.has(LAST)) {
            return Violation::Harms.because("a drained GPU was granted".into());
        }
        self.command(Violation::Harms, &format!("undrain {LAST}"))?;
        self.host.unusable.clear();
        for name in ["copy", "snapshot"] {
            fs::remove_dir_all(dir.with_file_name(name)).unwrap();
        }
        Ok(())
    }
}

fn remove_last_gpu(scenario: &mut Value) {
    let gpus = scenario["devices"].as_array_mut().unwrap();
    gpus.pop();
    for gpu in gpus {
        gpu["links"].as_array_mut().unwrap().pop();
    }
}
