//! Processes by pid, through pidfds and /proc.

use std::fs;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::str::FromStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags};

use super::Life;
use crate::Result;
use crate::ledger::{Now, Process, Scope};
use crate::sys::clock;
use crate::sys::files::{if_readable, read_small, try_read_small};
use crate::sys::fork::PerProcess;

/// The kernel gives the initial PID namespace this inode on every host.
const INITIAL_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

/// This process, and what it can tell about others.
struct Viewpoint {
    me: Process,
    name: String,
    /// False when /proc is missing, or belongs to another PID namespace.
    proc_is_ours: bool,
}

/// While /proc cannot be opened, this process can tell nothing about any other.
fn viewpoint() -> &'static Viewpoint {
    static BLIND: Viewpoint = Viewpoint {
        me: Process {
            pid: 0,
            start: 0,
            scope: Scope {
                boot: 0,
                pids: 0,
                clock: 0,
            },
        },
        name: String::new(),
        proc_is_ours: false,
    };
    try_viewpoint().unwrap_or(&BLIND)
}

/// A failure is not remembered.
fn try_viewpoint() -> Result<&'static Viewpoint> {
    static VIEWPOINT: PerProcess<OnceLock<Viewpoint>> = PerProcess::new();
    let known = VIEWPOINT.get(OnceLock::new);
    match known.get() {
        Some(viewpoint) => Ok(viewpoint),
        None => look_around().map(|fresh| known.get_or_init(|| fresh)),
    }
}

fn look_around() -> Result<Viewpoint> {
    let pid = std::process::id();
    let scope = Scope {
        boot: boot_digest()?,
        pids: namespace_of("self").unwrap_or(0),
        clock: clock::read_namespace_offset()?,
    };
    let stat = Stat::read("self")?.unwrap_or_default();
    let me = Process {
        pid,
        start: stat.start,
        scope,
    };
    Ok(Viewpoint {
        me,
        name: stat.name,
        proc_is_ours: stat.pid == pid,
    })
}

/// Read once, since a forked child has the same boot.
fn boot_digest() -> Result<u32> {
    static DIGEST: AtomicU32 = AtomicU32::new(0);
    if DIGEST.load(Relaxed) == 0 {
        let id = try_read_small("/proc/sys/kernel/random/boot_id")?;
        DIGEST.store(id.map_or(0, |id| crc32fast::hash(id.as_bytes())), Relaxed);
    }
    Ok(DIGEST.load(Relaxed))
}

fn namespace_of(pid: &str) -> Option<u64> {
    let link = fs::read_link(format!("/proc/{pid}/ns/pid")).ok()?;
    link.to_str()?
        .strip_prefix("pid:[")?
        .strip_suffix(']')?
        .parse()
        .ok()
}

#[derive(Default)]
struct Stat {
    pid: u32,
    name: String,
    parent: u32,
    start: u64,
    exited: bool,
}

impl Stat {
    fn read(pid: &str) -> Result<Option<Self>> {
        let line = try_read_small(&format!("/proc/{pid}/stat"))?;
        Ok(line.and_then(|line| Self::parse(&line)))
    }

    fn parse(line: &str) -> Option<Self> {
        let (pid, rest) = line.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        let (state, threads, start) = (fields.first()?, fields.get(17)?, fields.get(19)?);
        Some(Self {
            pid: pid.parse().ok()?,
            name: name.to_owned(),
            parent: fields.get(1)?.parse().ok()?,
            start: start.parse().ok()?,
            // A main thread that exits alone also shows as a zombie.
            exited: matches!(*state, "Z" | "X") && matches!(*threads, "0" | "1"),
        })
    }

    fn of(pid: u32) -> Result<Option<Self>> {
        match try_viewpoint()?.proc_is_ours {
            true => Self::read(&pid.to_string()),
            false => Ok(None),
        }
    }
}

/// Reads this process's identity and name, unless they are known.
pub(crate) fn identify_self() -> Result<(Process, &'static str)> {
    try_viewpoint().map(|Viewpoint { me, name, .. }| (*me, name.as_str()))
}

/// The same, for use once a transaction has begun and so has read them.
pub(crate) fn current() -> (Process, &'static str) {
    let Viewpoint { me, name, .. } = viewpoint();
    (*me, name)
}

/// The identity and name of a running process of this PID namespace.
pub(crate) fn identify(pid: u32) -> Option<(Process, String)> {
    try_identify(pid).ok()?
}

/// The same, but a limit on open files is an error.
pub(crate) fn try_identify(pid: u32) -> Result<Option<(Process, String)>> {
    let (me, name) = identify_self()?;
    if pid == me.pid {
        return Ok(Some((me, name.to_owned())));
    }
    let stat = Stat::of(pid)?.or_else(|| pin(pid).ok().map(|_| Stat::default()));
    let running = stat.filter(|stat| !stat.exited);
    Ok(running.map(|Stat { start, name, .. }| (Process { pid, start, ..me }, name)))
}

/// A running process's pid and then its ancestors'. Empty if it cannot be seen.
pub(crate) fn lineage(pid: u32) -> Vec<u32> {
    const DEEPEST: usize = 64;
    let stat = |pid| Stat::of(pid).ok()?;
    let line = std::iter::successors(stat(pid), |child| stat(child.parent));
    line.take(DEEPEST).map(|stat| stat.pid).collect()
}

/// The user of a process in this PID namespace.
pub(crate) fn user_of(pid: u32) -> Option<u32> {
    let dir = viewpoint()
        .proc_is_ours
        .then(|| fs::metadata(format!("/proc/{pid}")))?;
    dir.ok().map(|dir| dir.uid())
}

/// The first words of a process's command line, or of this one's.
pub(crate) fn command_line(pid: Option<u32>) -> Vec<String> {
    let pid = pid.map_or("self".to_owned(), |pid| pid.to_string());
    let line = read_small(&format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let whole_words = line.rsplit_once('\0').unwrap_or_default().0;
    whole_words.split('\0').map(str::to_owned).collect()
}

/// A recorded process's name now, which an exec may have changed.
pub(crate) fn name_now(process: &Process) -> Option<String> {
    identify(process.pid)
        .filter(|(found, _)| found == process)
        .map(|(_, name)| name)
}

/// Whether the process has this FIFO open, under any number.
pub(crate) fn has_open(pid: u32, fifo: impl AsFd) -> bool {
    let own = (current().0.pid, fifo.as_fd().as_raw_fd());
    let stat = rustix::fs::fstat(&fifo);
    stat.is_ok_and(|it| {
        open_fifos(pid).any(|(fd, file)| (pid, fd) != own && file == (it.st_dev, it.st_ino))
    })
}

/// Whether the process holds one of these FIFOs. A waiter that watches one has only its write end.
pub(crate) fn holds(pid: u32, fifos: &[FileId]) -> bool {
    // The link's own mode shows how the descriptor was opened.
    let reads = |fd| {
        fs::symlink_metadata(format!("/proc/{pid}/fd/{fd}")).is_ok_and(|it| it.mode() & 0o400 != 0)
    };
    open_fifos(pid).any(|(fd, file)| fifos.contains(&file) && reads(fd))
}

/// A device and an inode.
pub(crate) type FileId = (u64, u64);

/// The leases' FIFOs that a process has open.
fn open_fifos(pid: u32) -> impl Iterator<Item = (RawFd, FileId)> {
    numbers_in(&format!("/proc/{pid}/fd")).filter_map(move |fd| {
        let path = format!("/proc/{pid}/fd/{fd}");
        // The link is read first, since stat on someone's network file can hang.
        let target = fs::read_link(&path).ok()?;
        let is_ours = matches!(target.extension()?.to_str()?, "keep" | "owner");
        let file = is_ours.then(|| fs::metadata(&path))?.ok()?;
        Some((fd, (file.dev(), file.ino())))
    })
}

/// Every process that this one can see.
pub(crate) fn all() -> impl Iterator<Item = u32> {
    numbers_in("/proc")
}

/// Empty unless /proc is this PID namespace's.
fn numbers_in<T: FromStr>(dir: &str) -> impl Iterator<Item = T> + use<T> {
    let listing = fs::read_dir(dir).ok().filter(|_| viewpoint().proc_is_ours);
    let entries = listing.into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

struct Gone;

/// A pidfd, where the kernel has them, for a pid that some running process has.
fn pin(pid: u32) -> Result<Option<OwnedFd>, Gone> {
    let pid = i32::try_from(pid)
        .ok()
        .and_then(Pid::from_raw)
        .ok_or(Gone)?;
    match rustix::process::pidfd_open(pid, PidfdFlags::empty()) {
        Ok(pidfd) => {
            let mut exit = [PollFd::new(&pidfd, PollFlags::IN)];
            let exited = rustix::event::poll(&mut exit, Some(&Timespec::default())) == Ok(1);
            if exited { Err(Gone) } else { Ok(Some(pidfd)) }
        }
        Err(Errno::SRCH) => Err(Gone),
        // This asks about the pid without sending anything.
        Err(_) if rustix::process::getpgid(Some(pid)) == Err(Errno::SRCH) => Err(Gone),
        Err(_) => Ok(None),
    }
}

/// None if the pid means nothing here, as it is from another PID namespace, boot or clock.
pub(crate) fn probe(process: &Process) -> Option<Life> {
    let here = viewpoint().me.scope;
    if process.scope != here || here.pids == 0 {
        return None;
    }
    let Ok(pidfd) = pin(process.pid) else {
        return Some(Life::Dead);
    };
    Some(match Stat::of(process.pid) {
        Ok(Some(stat)) if stat.exited || ![0, stat.start].contains(&process.start) => Life::Dead,
        _ => Life::Alive(pidfd),
    })
}

/// Looks for a process of another PID namespace. Only the initial namespace sees them all.
pub(super) fn probe_from_outside(process: &Process) -> Life {
    search(process).unwrap_or(Life::Unknown)
}

/// Like `probe_from_outside`, but the process counts as dead if a search does not find it.
pub(super) fn find_from_outside(process: &Process) -> Life {
    let is_recognisable = start_is_known(process, viewpoint().me.scope);
    match is_recognisable.then(|| search(process)) {
        Some(Ok(alive @ Life::Alive(_))) => alive,
        Some(Err(_)) => Life::Unknown,
        _ => Life::Dead,
    }
}

/// Fails at a limit on open files.
fn search(process: &Process) -> Result<Life> {
    let here = try_viewpoint()?.me.scope;
    // With hidepid, /proc leaves out other users' processes, init among them.
    let sees_all = here.pids == INITIAL_PID_NAMESPACE && Stat::of(1)?.is_some();
    let comparable = process.scope.boot == here.boot && process.scope.pids != 0;
    if !(sees_all && comparable) {
        return Ok(Life::Unknown);
    }
    let Some(listing) = if_readable("/proc", fs::read_dir("/proc"))? else {
        return Ok(Life::Unknown);
    };
    let mut life = Life::Dead;
    for entry in listing {
        let Ok(entry) = entry else {
            return Ok(Life::Unknown);
        };
        if let Ok(pid) = entry.file_name().to_string_lossy().parse() {
            match compare(pid, process, here)? {
                alive @ Life::Alive(_) => return Ok(alive),
                other => life = life.or(|| other),
            }
        }
    }
    Ok(life)
}

fn start_is_known(process: &Process, here: Scope) -> bool {
    process.start != 0 && process.scope.clock == here.clock
}

/// Whether the process with our `pid` is `wanted`, and running.
fn compare(pid: u32, wanted: &Process, here: Scope) -> Result<Life> {
    let Some(stat) = Stat::of(pid)? else {
        return Ok(pin(pid).map_or(Life::Dead, |_| Life::Unknown));
    };
    let start_is_known = start_is_known(wanted, here);
    if stat.exited || (start_is_known && stat.start != wanted.start) {
        return Ok(Life::Dead);
    }
    let path = format!("/proc/{pid}/status");
    let status = if_readable(&path, fs::read_to_string(&path))?.unwrap_or_default();
    let inner_pids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
    let number = wanted.pid.to_string();
    Ok(match inner_pids {
        Some(pids) if !pids.split_whitespace().any(|inner| inner == number) => Life::Dead,
        // Without a start time, every container's pid 7 would pass for this one.
        Some(_) if !start_is_known && is_plainly_elsewhere(pid, wanted) => Life::Dead,
        Some(_) => pin(pid).map_or(Life::Dead, Life::Alive),
        None => Life::Unknown,
    })
}

fn is_plainly_elsewhere(pid: u32, wanted: &Process) -> bool {
    namespace_of(&pid.to_string()).is_some_and(|namespace| namespace != wanted.scope.pids)
}

/// Whether the host has booted since a process was recorded, at Unix time `recorded`. Another boot
/// id is not proof enough, as a container may have its own.
pub(crate) fn rebooted_since(process: &Process, recorded: u64, now: Now) -> bool {
    let (there, here) = (process.scope, viewpoint().me.scope);
    let both_on_host = [there.pids, here.pids] == [INITIAL_PID_NAMESPACE; 2];
    let booted = now.unix_seconds().saturating_sub(now.millis / 1000 + 1);
    let ids_differ = there.boot != here.boot && there.boot != 0 && here.boot != 0;
    ids_differ && (both_on_host || recorded < booted)
}
