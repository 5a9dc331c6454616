//! `gpudibs doctor --cuda`: whether a job under a lease gets that lease's GPU from CUDA.

use std::io::{Read, pipe};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use gpudibs::{
    DeviceState, DeviceStatus, DriverTimings, ErrorKind, Grant, Options, Pool, Request, Severity,
};

use super::Finding;
use crate::args::grammar::CUDA_PROBE;
use crate::failure::{Context, Exit, Failure, Result};
use crate::sys::cuda;
use crate::sys::descriptors::wait_readable;
use crate::ui::output::print_json;

/// Without persistence mode, CUDA takes several seconds to start.
const PATIENCE: Duration = Duration::from_secs(60);

/// The UUIDs that CUDA sees, or why it does not start.
type Seen = std::result::Result<Vec<String>, String>;

pub fn probe() -> Result<Exit> {
    print_json(&cuda::visible_uuids()).map(|()| Exit::SUCCESS)
}

/// None if the GPUs are simulated or NVML does not work, which the `driver` check reports.
pub(super) fn timings(options: &Options) -> Option<Finding> {
    if options.is_simulated() {
        return None;
    }
    let timings = DriverTimings::measure().ok()?;
    let [start, stop, memory, list] = [
        timings.start,
        timings.stop,
        timings.memory,
        timings.process_list,
    ]
    .map(millis);
    let is_slow = timings.start > Duration::from_secs(2);
    Some(Finding {
        check: "timings",
        severity: if is_slow {
            Severity::Warning
        } else {
            Severity::Ok
        },
        message: format!(
            "NVML starts in {start} and stops in {stop}; a GPU's memory takes {memory}, and its \
             process list {list}"
        ),
        remedy: is_slow
            .then(|| "run nvidia-persistenced, as every request pays for that start".into()),
    })
}

fn millis(time: Duration) -> String {
    format!("{:.2} ms", time.as_secs_f64() * 1000.0)
}

pub(super) fn check(options: &Options) -> Vec<Finding> {
    // One start of NVML then serves all the leases.
    let mut options = options.clone();
    let pool = options
        .set("keep-driver", "true")
        .and_then(|it| Pool::open_with(it));
    let opened = pool.and_then(|pool| Ok((pool.snapshot()?, pool)));
    let mut findings = Vec::new();
    if let Ok((snapshot, pool)) = opened {
        let is_split = |gpu: &DeviceStatus| {
            let mut instances = snapshot.devices.iter().filter(|it| it.mig.is_some());
            gpu.mig.is_none() && instances.any(|it| it.index == gpu.index)
        };
        let devices = snapshot
            .devices
            .iter()
            .filter(|it| it.index.is_some() && !is_split(it));
        findings.extend(devices.map(|device| check_device(&pool, device)));
    }
    if findings.iter().all(|it| it.severity == Severity::Warning) {
        let remedy = "mend what is reported above, or try again when a GPU is free";
        findings.push(finding(
            Severity::Problem,
            "no GPU could be checked".into(),
            remedy,
        ));
    }
    findings
}

fn finding(severity: Severity, message: String, remedy: &str) -> Finding {
    Finding {
        check: "cuda",
        severity,
        message,
        remedy: (severity != Severity::Ok).then(|| remedy.to_owned()),
    }
}

fn check_device(pool: &Pool, device: &DeviceStatus) -> Finding {
    let instance = device.mig.as_ref().map(|profile| format!(" ({profile})"));
    let name = format!(
        "GPU {}{}",
        device.index.unwrap_or(0),
        instance.unwrap_or_default()
    );
    let unchecked = |why: &str| {
        let message = format!(
            "{name} was not checked: {}",
            why.lines().last().unwrap_or(why).trim()
        );
        finding(
            Severity::Warning,
            message,
            "try again when you can lease it",
        )
    };
    if device.state != DeviceState::Free {
        return unchecked(&format!("it is {}", device.state.as_str()));
    }
    let mut request = Request::new();
    let request = request
        .set("devices", &device.uuid)
        .and_then(|it| it.set("note", "doctor --cuda"));
    let lease = match request.and_then(|it| pool.acquire(it, Some(Duration::ZERO))) {
        Ok(lease) => lease,
        Err(error) if matches!(error.kind(), ErrorKind::Busy | ErrorKind::Impossible) => {
            return unchecked(&error.to_string());
        }
        Err(error) => {
            let message = format!("{name} could not be leased: {error}");
            return finding(Severity::Problem, message, "mend what is reported above");
        }
    };
    let grant = lease.grant().unwrap_or_default();
    let seen = ask_cuda(&grant).unwrap_or_else(|failure| Err(failure.message.unwrap_or_default()));
    let mask = grant
        .env
        .iter()
        .find(|(name, _)| name == "CUDA_VISIBLE_DEVICES");
    let mask = mask.map_or("", |(_, mask)| mask);
    let is_leased = |uuid: &String| device.uuid.to_lowercase().ends_with(uuid);
    match seen {
        Ok(seen) if matches!(&seen[..], [only] if is_leased(only)) => finding(
            Severity::Ok,
            format!("{name}: CUDA sees exactly {}", device.uuid),
            "",
        ),
        Ok(seen) => finding(
            Severity::Problem,
            format!(
                "{name}: {} was leased, but with CUDA_VISIBLE_DEVICES={mask} CUDA sees {}",
                device.uuid,
                if seen.is_empty() {
                    "no GPU".to_owned()
                } else {
                    seen.join(", ")
                }
            ),
            "run jobs with --export-uuids, and report this with the output of `nvidia-smi -L`",
        ),
        Err(why) => finding(
            Severity::Problem,
            format!("{name}: {why}"),
            "check that the driver's libcuda.so.1 and the nvidia-uvm module are installed; a \
             container needs the `compute` capability",
        ),
    }
}

/// CUDA reads its mask once in a process, so each lease takes a child.
fn ask_cuda(grant: &Grant) -> Result<Seen> {
    let (mut report, writer) = pipe().cannot("make a pipe")?;
    let mut child = Command::new("/proc/self/exe")
        .args(["doctor", &format!("--{CUDA_PROBE}")])
        .envs(grant.env.iter().cloned())
        .stdin(Stdio::null())
        .stdout(writer)
        .spawn()
        .cannot("start a process")?;
    if wait_readable([Some(report.as_fd())], Some(Instant::now() + PATIENCE))? == [false] {
        // Not waited for, as a process that hangs in the driver may not die.
        let _ = child.kill();
        return Err(Failure::other("CUDA did not start within a minute"));
    }
    let mut text = String::new();
    report
        .read_to_string(&mut text)
        .cannot("hear from the process that asks CUDA")?;
    let status = child.wait().cannot("wait")?;
    let crashed = |_| Failure::other(format!("the process that asks CUDA ended with {status}"));
    serde_json::from_str(&text).map_err(crashed)
}
