//! A stand-in `libnvidia-ml.so.1` for tests and benchmarks. It needs `mod common` beside it.
//!
//! It plays a scenario, which it reads again at every call. A scenario is a machine file without
//! `fault`, in which a `null` among the `mig` instances is an empty slot, and with these extras:
//!
//! | Where | Field | Meaning |
//! |---|---|---|
//! | top | `driver` | The version |
//! | top | `nvswitch` | NVLinks end at switches, not at the peers |
//! | top | `switch_address` | `ones` or `missing`; by default a real one |
//! | top | `links_down` | Every NVLink is inactive |
//! | top | `process_record_bytes` | The size of a record in the v3 process lists |
//! | top | `process_names` | A program's path by pid |
//! | top | `wddm` | The driver model of WSL2 |
//! | top | `latency_us` | What `start`, `stop` and a `process_list` take |
//! | top | `cuda_order` | See `cuda.c` |
//! | any | `errors` | A return code by function name. On a device, `*` stands for the rest |
//! | GPU | `prohibited`, `remap_pending`, `remap_failed`, `retirement_pending`, `recovery_action`, `fabric_state`, `fabric_status` | Health |
//! | GPU | `numa_node_id` | It is a NUMA node itself |
//! | process | `kind` | Also `mps-client` |
//! | instance | `slices` | Those of the GPU instance and of the compute instance |

// Each user needs only a part.
#![allow(dead_code)]

use std::fmt::Write;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{Run, c_compiler, project_path, venv};

const LIBRARY: &str = "libnvidia-ml.so.1";

/// Which symbols the library has.
#[derive(Clone, Copy, Debug)]
pub enum Driver {
    Current,
    /// No memory v2, no process lists v3, and no type for a link's far end.
    R470,
}

/// A directory with the library, its scenario and its log, which every user can reach.
pub struct StandIn {
    directory: TempDir,
}

/// A built-in machine's file, as a scenario.
pub fn scenario(machine: &str) -> Value {
    let file = fs::read(project_path(&format!("machines/{machine}.json"))).unwrap();
    let mut scenario: Value = serde_json::from_slice(&file).unwrap();
    scenario["nvswitch"] = (machine == "dgx-h100").into();
    scenario
}

impl StandIn {
    pub fn new(driver: Driver, scenario: &Value) -> Self {
        let directory = TempDir::with_prefix("dibs-nvml-").unwrap();
        fs::set_permissions(&directory, Permissions::from_mode(0o755)).unwrap();
        let stand_in = Self { directory };
        stand_in.write(LIBRARY, library(driver));
        stand_in.write("nvidiactl", b"");
        stand_in.play(scenario);
        stand_in
    }

    /// The value for `LD_LIBRARY_PATH`.
    pub fn dir(&self) -> &Path {
        self.directory.path()
    }

    /// Makes `command` load this library.
    pub fn serve(&self, mut command: Command) -> Command {
        command.env("LD_LIBRARY_PATH", self.dir());
        command
    }

    /// Replaces the scenario, also for processes that are running.
    pub fn play(&self, scenario: &Value) {
        self.write_scenario("scenario", scenario);
    }

    /// The same, once a process has shut NVML down.
    pub fn play_after_shutdown(&self, scenario: &Value) {
        self.write_scenario("next", scenario);
    }

    fn write_scenario(&self, name: &str, scenario: &Value) {
        let mut lines = String::from("\n");
        for (key, value) in scenario.as_object().unwrap() {
            flatten(key, value, &mut lines);
        }
        self.write(name, lines.as_bytes());
    }

    /// Starts the log of calls, or empties it.
    pub fn start_log(&self) {
        self.write("calls", b"");
    }

    /// The functions called since `start_log`, by any process. Both forms of `nvmlInit` go by
    /// that name, and a call on a device has the GPU's index after a space.
    pub fn calls(&self) -> Vec<String> {
        let log = fs::read_to_string(self.dir().join("calls")).unwrap();
        log.lines().map(str::to_owned).collect()
    }

    /// Whether any process is between `nvmlInit` and its last `nvmlShutdown`.
    pub fn is_open(&self) -> bool {
        let entries = |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten();
        let fds = entries("/proc".into()).flat_map(|process| entries(process.path().join("fd")));
        let control = self.dir().join("nvidiactl");
        fds.flat_map(|fd| fs::read_link(fd.path()))
            .any(|file| file == control)
    }

    /// Adds a stand-in for the CUDA driver library.
    pub fn add_cuda(&self) {
        self.write("libcuda.so.1", &compile("libcuda.so.1", "cuda.c", &[]));
    }

    /// Makes `nvmlInit` hang until the returned file is removed, but not in forked children.
    pub fn hang_at_start(&self) -> PathBuf {
        self.write("hang", b"");
        self.dir().join("hang")
    }

    /// Leaves a file that the loader refuses. Removing it would expose a real driver's library.
    pub fn break_library(&self) {
        self.write(LIBRARY, b"");
    }

    fn write(&self, name: &str, content: &[u8]) {
        let draft = self.dir().join("draft");
        fs::write(&draft, content).unwrap();
        fs::set_permissions(&draft, Permissions::from_mode(0o666)).unwrap();
        fs::rename(draft, self.dir().join(name)).unwrap();
    }
}

/// Writes `devices.0.uuid=...` and so on, which C can search. An array's own key has its length.
fn flatten(key: &str, value: &Value, lines: &mut String) {
    match value {
        Value::Null => {}
        Value::Bool(flag) => writeln!(lines, "{key}={}", u8::from(*flag)).unwrap(),
        Value::Number(number) => writeln!(lines, "{key}={number}").unwrap(),
        Value::String(text) => writeln!(lines, "{key}={text}").unwrap(),
        Value::Array(items) => {
            writeln!(lines, "{key}={}", items.len()).unwrap();
            for (index, item) in items.iter().enumerate() {
                flatten(&format!("{key}.{index}"), item, lines);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                flatten(&format!("{key}.{name}"), field, lines);
            }
        }
    }
}

/// Compiled once in each process.
fn library(driver: Driver) -> &'static [u8] {
    static BUILT: [OnceLock<Vec<u8>>; 2] = [OnceLock::new(), OnceLock::new()];
    BUILT[driver as usize].get_or_init(|| match driver {
        Driver::Current => compile(LIBRARY, "nvml.c", &[]),
        Driver::R470 => compile(LIBRARY, "nvml.c", &["-DOLD_DRIVER"]),
    })
}

fn compile(name: &str, source: &str, flags: &[&str]) -> Vec<u8> {
    let directory = TempDir::new().unwrap();
    let output = directory.path().join(name);
    c_compiler(false)
        .args(flags)
        .args(["-shared", "-fPIC", "-isystem"])
        .arg(header_directory())
        .args([source, "scenario.c"].map(|c| project_path("tests/stand_in").join(c)))
        .args(["-ldl", &format!("-Wl,-soname,{name}"), "-o"])
        .arg(&output)
        .run()
        .succeeds();
    fs::read(output).unwrap()
}

fn header_directory() -> PathBuf {
    let mut find = Command::new("find");
    let found = find.arg(venv().join("lib")).args(["-name", "nvml.h"]).run();
    let header = found.stdout.lines().next().expect("nvml.h in build/venv");
    Path::new(header).parent().unwrap().to_owned()
}
