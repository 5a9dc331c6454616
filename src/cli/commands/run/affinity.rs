//! `--bind-cpus`: keeps the command on the CPUs nearest to its GPUs.

use gpudibs::{Grant, format_indices};
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Narrows the affinity that the process inherited. An error says why nothing changed.
pub fn bind(pid: u32, grant: &Grant) -> Result<(), String> {
    let lists = grant.devices.iter().map(|device| device.cpus.as_deref());
    let near = lists.map(|list| parse(list?)).collect::<Option<Vec<_>>>();
    let mut near = near
        .ok_or("it is not known which CPUs are near the GPUs")?
        .concat();
    if near.is_empty() {
        return Err("the lease has no GPU to be near".to_owned());
    }
    near.sort_unstable();
    near.dedup();

    let own = sched_getaffinity(None).map_err(|cause| cause.to_string())?;
    let mut both = CpuSet::new();
    let is_allowed = |cpu: &u32| own.is_set(*cpu as usize);
    for cpu in near.iter().copied().filter(is_allowed) {
        both.set(cpu as usize);
    }
    if both.count() == 0 {
        let allowed: Vec<u32> = (0..CpuSet::MAX_CPU as u32).filter(is_allowed).collect();
        return Err(format!(
            "the GPUs are near CPUs {}, but this process may use only {}",
            format_indices(&near),
            format_indices(&allowed)
        ));
    }
    sched_setaffinity(Pid::from_raw(pid as i32), &both).map_err(|cause| cause.to_string())
}

/// Reads `0-19,40-59`, leaving out what a `CpuSet` cannot hold.
fn parse(list: &str) -> Option<Vec<u32>> {
    let mut cpus = Vec::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let [first, last] = [first, last].map(|cpu| cpu.trim().parse::<u32>().ok());
        cpus.extend(first?..=last?.min(CpuSet::MAX_CPU as u32 - 1));
    }
    (!cpus.is_empty()).then_some(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_list_is_read_within_the_bounds_of_a_set() {
        assert_eq!(parse("0-2,7"), Some(vec![0, 1, 2, 7]));
        assert_eq!(parse("1023-4000000000"), Some(vec![1023]));
        for unusable in ["", "a", "3-", "2-1", "5000"] {
            assert_eq!(parse(unusable), None, "{unusable}");
        }
    }
}
