//! A pool in a temporary directory, and commands that see no other.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;
use tempfile::TempDir;

use super::{BINARY, Finished, Job, Run, Status, poll, project_path, set_mode};

/// Who runs a command. Anything but the default needs root.
#[derive(Clone, Copy, Debug, Default)]
pub struct Identity {
    /// This user and group, with umask 077. It needs no account.
    pub uid: Option<u32>,
    /// In a new PID namespace with its own /proc, where a shell is pid 1.
    pub pid_namespace: bool,
}

impl Identity {
    pub const CONTAINER: Self = Self {
        uid: None,
        pid_namespace: true,
    };

    pub const fn user(uid: u32) -> Self {
        Self {
            uid: Some(uid),
            pid_namespace: false,
        }
    }
}

pub struct TestPool {
    root: TempDir,
    simulate: Option<OsString>,
    reachable_binary: OnceLock<PathBuf>,
}

impl TestPool {
    /// Eight GPUs: a simulated dgx-h100.
    pub fn new() -> Self {
        Self::simulating("dgx-h100")
    }

    pub fn simulating(builtin: &str) -> Self {
        let mut pool = Self::unsimulated();
        pool.simulate = Some(builtin.into());
        pool
    }

    /// Simulates a copy of a built-in machine's file, which `edit_machine` can change.
    pub fn editable(builtin: &str) -> Self {
        let mut pool = Self::unsimulated();
        let original = project_path(&format!("machines/{builtin}.json"));
        pool.write("machine.json", fs::read(original).unwrap());
        pool.simulate = Some(pool.path("machine.json").into());
        pool
    }

    /// Asks NVML.
    pub fn unsimulated() -> Self {
        let root = TempDir::with_prefix("dibs-test-").unwrap();
        let state = root.path().join("state");
        fs::create_dir(&state).unwrap();
        for shared in [root.path(), &state] {
            set_mode(shared, 0o777);
        }
        Self {
            root,
            simulate: None,
            reachable_binary: OnceLock::new(),
        }
    }

    /// The state directory.
    pub fn dir(&self) -> PathBuf {
        self.path("state")
    }

    /// A path for the test's own files, which every user can write. Commands start there.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Replaces the file at `path(name)` in one step.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let draft = self.path("draft");
        fs::write(&draft, content).unwrap();
        set_mode(&draft, 0o666);
        fs::rename(draft, self.path(name)).unwrap();
    }

    pub fn write_config(&self, content: impl AsRef<[u8]>) {
        self.write("state/config.toml", content);
    }

    pub fn edit_machine(&self, edit: impl FnOnce(&mut Value)) {
        let content = fs::read(self.path("machine.json")).expect("an editable pool");
        let mut machine = serde_json::from_slice(&content).unwrap();
        edit(&mut machine);
        self.write("machine.json", machine.to_string());
    }

    /// The names in the state directory, sorted.
    pub fn files(&self) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(self.dir())
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// The library's options for this pool.
    pub fn options(&self) -> Vec<(&'static str, String)> {
        let mut options = vec![("dir", self.dir().to_str().unwrap().to_owned())];
        options.extend(
            self.simulate
                .iter()
                .map(|name| ("simulate", name.to_str().unwrap().to_owned())),
        );
        options
    }

    /// Opens the pool in this process.
    pub fn open(&self) -> gpudibs::Pool {
        let mut options = gpudibs::Options::new();
        for (key, value) in self.options() {
            options.set(key, &value).unwrap();
        }
        gpudibs::Pool::open_with(&options).unwrap()
    }

    /// Any program, in an environment that has only this pool and a `PATH` with `gpudibs`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.command_finding(Path::new(BINARY), program.as_ref())
    }

    fn command_finding(&self, binary: &Path, program: &OsStr) -> Command {
        let mut path = binary.parent().unwrap().as_os_str().to_owned();
        path.push(":");
        path.push(std::env::var_os("PATH").unwrap_or_default());
        let mut command = Command::new(program);
        command
            .current_dir(self.root.path())
            .env_clear()
            .env("PATH", path)
            .env("GPUDIBS_DIR", self.dir())
            .env("XDG_STATE_HOME", self.path("home"))
            .envs(self.simulate.iter().map(|name| ("GPUDIBS_SIMULATE", name)));
        command
    }

    /// Like `command`. Outside a new namespace, the child's pid is the program's.
    pub fn command_as(&self, who: Identity, program: impl AsRef<OsStr>) -> Command {
        let mut words = String::new();
        if who.pid_namespace {
            words += "unshare --pid --fork --mount-proc --kill-child ";
        }
        if let Some(uid) = who.uid {
            words += &format!("setpriv --reuid={uid} --regid={uid} --clear-groups ");
        }
        words += "sh -c";
        let umask = if who.uid.is_some() { "umask 077; " } else { "" };
        let launch = if who.pid_namespace {
            r#""$@"; exit $?"#
        } else {
            r#"exec "$@""#
        };
        let mut words = words.split(' ');
        let mut command =
            self.command_finding(self.reachable_binary(), words.next().unwrap().as_ref());
        command
            .args(words)
            .arg(format!("{umask}{launch}"))
            .arg("sh")
            .arg(program);
        command
    }

    /// A copy of the binary, since other users may not be able to enter the build directory.
    pub fn reachable_binary(&self) -> &Path {
        self.reachable_binary.get_or_init(|| {
            let copy = self.path("bin/gpudibs");
            // By another process: a fork in this one could inherit the open file and keep it busy.
            Command::new("install")
                .args(["-D", BINARY])
                .arg(&copy)
                .run()
                .succeeds();
            copy
        })
    }

    /// `gpudibs` with `arguments`, split at spaces.
    pub fn gpudibs(&self, arguments: &str) -> Command {
        let mut command = self.command(BINARY);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn gpudibs_as(&self, who: Identity, arguments: &str) -> Command {
        let mut command = self.command_as(who, self.reachable_binary());
        command.args(arguments.split_whitespace());
        command
    }

    /// The same with the released version, which `make test` builds.
    pub fn released(&self, who: Option<Identity>, arguments: &str) -> Command {
        let built = option_env!("RELEASED_GPUDIBS").unwrap_or_default();
        let copy = self.path("released/gpudibs");
        if !copy.exists() {
            Command::new("install")
                .args(["-D", built])
                .arg(&copy)
                .run()
                .succeeds();
        }
        let mut command =
            who.map_or_else(|| self.command(&copy), |who| self.command_as(who, &copy));
        command.args(arguments.split_whitespace());
        command
    }

    /// Runs `gpudibs` to its end.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Finished {
        self.gpudibs(arguments).run()
    }

    /// Starts a job under `gpudibs run KEYS`, and waits for nothing.
    pub fn job(&self, keys: &str) -> Job {
        Job::start(&mut self.gpudibs(&format!("run {keys}")))
    }

    /// A job that has been granted its GPUs.
    #[track_caller]
    pub fn holder(&self, keys: &str) -> Job {
        let job = self.job(keys);
        job.wait_started();
        job
    }

    /// A job that has joined the queue.
    #[track_caller]
    pub fn waiter(&self, keys: &str) -> Job {
        let job = self.job(keys);
        self.wait_queued(&job);
        job
    }

    /// Waits until a job of this PID namespace is in the queue, and returns its lease's id.
    #[track_caller]
    pub fn wait_queued(&self, job: &Job) -> String {
        let own = |status: &Status| {
            let waiting = status.leases_in("waiting");
            let lease = waiting.iter().find(|lease| lease["pid"] == job.pid())?;
            lease["id"].as_str().map(str::to_owned)
        };
        let status = self.wait_status("the job to queue", |status| {
            own(status).is_some() || job.has_started() || job.try_wait().is_some()
        });
        own(&status)
            .unwrap_or_else(|| panic!("the job did not queue: {}\n{:#}", job.stderr(), status.0))
    }

    #[track_caller]
    pub fn status(&self) -> Status {
        Status(serde_json::from_str(&self.run("status --json").succeeds().stdout).unwrap())
    }

    /// Polls status. Each poll is a transaction, which reaps and grants, so a test of whether a
    /// waiter wakes by itself should wait on the job.
    #[track_caller]
    pub fn wait_status(&self, what: &str, mut condition: impl FnMut(&Status) -> bool) -> Status {
        match poll(|| Some(self.status()).filter(&mut condition)) {
            Some(status) => status,
            None => panic!("timed out waiting for {what}: {:#}", self.status().0),
        }
    }

    #[track_caller]
    pub fn wait_empty(&self) {
        self.wait_status("all leases to end", |status| status.leases().is_empty());
    }
}
