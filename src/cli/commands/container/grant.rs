//! The options that give a container what its lease was granted.

use gpudibs::Grant;

use super::engine::Kind;
use crate::commands::variables;

/// These describe the host. A container numbers its own GPUs from 0, and has no pool.
pub const HOST_VARIABLES: [&str; 5] = [
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "GPUDIBS_DIR",
    "GPUDIBS_OUTER_DEVICES",
    "GPUDIBS_SIMULATE",
];

pub fn options(kind: Kind, grant: &Grant, is_privileged: bool) -> Vec<String> {
    let uuids: Vec<&str> = grant.devices.iter().map(|it| &*it.uuid).collect();
    let list = uuids.join(",");
    let mut options = Vec::new();
    // CUDA's images set this to `all`, which NVIDIA's runtime obeys where it is the default.
    let mut visible = "void";
    match kind {
        Kind::Docker if uuids.is_empty() => {}
        Kind::Docker => {
            // Docker reads the value as CSV, so the list needs quotes of its own.
            options.push(format!("--gpus=\"device={list}\""));
            visible = &list;
        }
        Kind::Podman => {
            options.extend(
                uuids
                    .iter()
                    .map(|it| format!("--device=nvidia.com/gpu={it}")),
            );
        }
    }
    let inside = variables::changes(&grant.env)
        .filter(|(name, _)| !HOST_VARIABLES.contains(name))
        .filter_map(|(name, value)| Some((name, value?)))
        .chain([("NVIDIA_VISIBLE_DEVICES", visible)])
        // A privileged container has every device of the host.
        .chain(is_privileged.then_some(("CUDA_VISIBLE_DEVICES", &*list)));
    options.extend(inside.map(|(name, value)| format!("--env={name}={value}")));
    options
}
