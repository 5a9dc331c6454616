//! The engine's options that do not go with a lease.

use gpudibs::printable;

use super::arguments::{Arguments, Flag};
use crate::failure::{Failure, Result};

const OWN_GPUS: &str =
    "the lease chooses the GPUs; leave this out, and ask for them before -- with -g or --devices";
const RESTART: &str = "a restarted container would use its GPUs after the lease has ended; \
    leave this out, and restart gpudibs instead, as systemd can";
const ONLY_FOR_RUN: &str =
    "gpudibs uses the engine's create and start, which cannot do this; leave it out";

pub fn check(arguments: &Arguments) -> Result<()> {
    for flag in &arguments.flags {
        if let Some(why) = objection(flag, arguments.is_on("detach")) {
            let typed = format!("--{} {}", flag.name, flag.text());
            let typed = printable(typed.trim_end());
            return Err(Failure::usage(format!("{typed}: {why}")));
        }
    }
    Ok(())
}

fn objection(flag: &Flag, is_detached: bool) -> Option<&'static str> {
    let value = flag.text();
    match &*flag.name {
        "restart" if !matches!(&*value, "no" | "never") => Some(RESTART),
        name if chooses_gpus(name, value.trim()) => Some(OWN_GPUS),
        "sig-proxy" if !flag.is_on() && !is_detached => Some(ONLY_FOR_RUN),
        "attach" | "help" | "passwd" | "preserve-fd" | "preserve-fds" | "rmi" => Some(ONLY_FOR_RUN),
        _ => None,
    }
}

fn chooses_gpus(option: &str, value: &str) -> bool {
    const CDI_KIND: &str = "nvidia.com/gpu=";
    // NVIDIA's runtime can be set to take mounts under this directory for requests.
    const MOUNTED_REQUESTS: &str = "/run/nvidia-container-devices";
    // The major number of NVIDIA's device nodes.
    const MAJOR: &str = "195:";
    let is_gpu_node = || {
        let rest = value.strip_prefix("/dev/nvidia");
        rest.is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))
    };
    match option {
        "gpus" => true,
        "device" => value.contains(CDI_KIND) || is_gpu_node(),
        "annotation" => value.contains(CDI_KIND),
        "device-cgroup-rule" => value.split(' ').any(|word| word.starts_with(MAJOR)),
        "volume" | "mount" => value.contains(MOUNTED_REQUESTS),
        "env" => matches!(
            value.split('=').next(),
            Some("NVIDIA_VISIBLE_DEVICES" | "CUDA_VISIBLE_DEVICES")
        ),
        _ => false,
    }
}
