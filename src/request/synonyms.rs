//! What Slurm, Ray and other launchers call the request keys.

/// Each line has the keys that may be meant, and the names that suggest them.
const SYNONYMS: [(&[&str], &str); 13] = [
    (
        &["gpus"],
        "gres gpu G n num-gpus n-gpus ngpus gpus-per-node gpus-per-task nproc-per-node",
    ),
    (&["devices"], "device gpu-ids gpu-id ids"),
    (&["model"], "constraint C gpu-type type"),
    (&["host-mem", "gpu-mem"], "mem memory m"),
    (&["host-mem"], "ram mem-per-cpu mem-per-gpu"),
    (&["gpu-mem", "min-gpu-mem"], "vram gpu-memory"),
    (&["cpus"], "cpu c cores num-cpus cpus-per-task cpus-per-gpu"),
    (&["disk"], "tmp"),
    (&["time-limit"], "time t walltime max-time"),
    (&["queue"], "partition p account qos"),
    (&["priority"], "nice"),
    (&["name", "note"], "job-name J label"),
    (&["note"], "comment description"),
];

/// The keys that somebody may mean by a name from another tool, such as Slurm's `gres`.
pub fn keys_meant_by(name: &str) -> &'static [&'static str] {
    let name = name.replace('_', "-");
    let mut lines = SYNONYMS.into_iter();
    let found = lines.find(|(_, names)| names.split(' ').any(|known| known == name));
    found.map_or(&[], |(keys, _)| keys)
}

#[test]
fn synonyms_lead_to_keys_and_hide_none() {
    let is_key = |name: &str| super::KEYS.iter().any(|key| key.name == name);
    for (keys, names) in SYNONYMS {
        assert!(
            keys.iter().copied().all(is_key) && !names.split(' ').any(is_key),
            "{names}"
        );
    }
}
