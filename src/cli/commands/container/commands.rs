//! The engine's commands that together do the work of its `run`: pull, create and start.

use std::process::Command;

use gpudibs::{Grant, LeaseId};

use super::arguments::{Arguments, Flag};
use super::engine::{Engine, Kind};

/// These describe the host. A container numbers its own GPUs from 0, and has no pool.
const HOST_VARIABLES: [&str; 5] = [
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "GPUDIBS_DIR",
    "GPUDIBS_OUTER_DEVICES",
    "GPUDIBS_SIMULATE",
];
const PULL_OPTIONS: [&str; 11] = [
    "arch",
    "authfile",
    "cert-dir",
    "creds",
    "decryption-key",
    "disable-content-trust",
    "os",
    "platform",
    "quiet",
    "tls-verify",
    "variant",
];
const NOT_FOR_CREATE: [&str; 3] = ["detach", "detach-keys", "sig-proxy"];

/// `None` if `create` would not pull the image either.
pub fn pull(engine: &Engine, arguments: &Arguments) -> Option<Command> {
    let is_missing = || {
        let mut inspect = engine.command(&["image", "inspect", "--"]);
        engine.output(inspect.arg(&arguments.image)).is_err()
    };
    let is_needed = match arguments.find("pull").map(Flag::text).as_deref() {
        _ if arguments.is_on("rootfs") => false,
        Some("never") => false,
        Some("always") => true,
        _ => is_missing(),
    };
    is_needed.then(|| {
        let mut pull = engine.command(&["pull"]);
        pull.args(arguments.options(|name| PULL_OPTIONS.contains(&name)));
        // Standard output is the container's alone.
        pull.arg("--")
            .arg(&arguments.image)
            .stdout(std::io::stderr());
        pull
    })
}

/// The user's options follow the lease's variables, and so can replace them, but not its GPUs.
pub fn create(engine: &Engine, arguments: &Arguments, lease: LeaseId, grant: &Grant) -> Command {
    let mut create = engine.command(&["create", &format!("--label=gpudibs.lease={lease}")]);
    for (name, value) in grant.env_changes() {
        if let Some(value) = value.filter(|_| !HOST_VARIABLES.contains(&name)) {
            create.arg(format!("--env={name}={value}"));
        }
    }
    // Podman's --env-host would pass it on.
    create.env_remove("CUDA_VISIBLE_DEVICES");
    if engine.kind == Kind::Docker && arguments.is_on("detach") {
        // Otherwise, unlike `run -d`, it would close the input after the first `docker attach`.
        create.arg("--attach=stdout");
    }
    // The image was pulled before the wait. A second pull would hold the GPUs for nothing.
    let is_pulled = arguments.find("pull").map(Flag::text).as_deref() == Some("always");
    let is_done = |name: &str| NOT_FOR_CREATE.contains(&name) || (name == "pull" && is_pulled);
    create.args(arguments.options(|name| !is_done(name)));
    create.args(gpus(engine.kind, grant, arguments.is_on("privileged")));
    create
        .arg("--")
        .arg(&arguments.image)
        .args(&arguments.command);
    create
}

fn gpus(kind: Kind, grant: &Grant, is_privileged: bool) -> Vec<String> {
    let uuids: Vec<&str> = grant.devices.iter().map(|it| &*it.uuid).collect();
    let list = uuids.join(",");
    let (mut options, visible) = match kind {
        // Docker reads the value as CSV, so the list needs quotes of its own.
        Kind::Docker if !uuids.is_empty() => (vec![format!("--gpus=\"device={list}\"")], &*list),
        _ => {
            let cdi_device = |uuid| format!("--device=nvidia.com/gpu={uuid}");
            (uuids.iter().map(cdi_device).collect(), "void")
        }
    };
    // CUDA's images set this to `all`, which NVIDIA's runtime and its hook would obey.
    options.push(format!("--env=NVIDIA_VISIBLE_DEVICES={visible}"));
    if is_privileged {
        // Such a container has every device of the host.
        options.push(format!("--env=CUDA_VISIBLE_DEVICES={list}"));
    }
    options
}

pub fn start(engine: &Engine, arguments: &Arguments, id: &str) -> Command {
    let mut start = engine.command(&["start"]);
    if !arguments.is_on("detach") {
        start.arg("--attach");
        start.args(arguments.options(|name| matches!(name, "interactive" | "detach-keys")));
    }
    start.arg(id);
    start
}
