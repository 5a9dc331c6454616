//! Whole workloads, of the kinds that simpler orders serve badly.

use super::world::HOUR;
use crate::replay::{Job, replay};

const MINUTE: u64 = HOUR / 60;

fn job(submit: u64, user: u32, gpus: u32, duration: u64) -> Job {
    Job {
        submit,
        user,
        gpus,
        duration,
        time_limit: None,
    }
}

/// The last job's wait, and when all have ended, in hours.
fn outcome(jobs: &[Job], order: &str) -> (f64, f64) {
    let starts = replay(jobs, &format!("order = '{order}'")).unwrap();
    let ends = jobs
        .iter()
        .zip(&starts)
        .map(|(job, start)| start + job.duration);
    let wait = starts[jobs.len() - 1] - jobs[jobs.len() - 1].submit;
    (
        wait as f64 / HOUR as f64,
        ends.max().unwrap() as f64 / HOUR as f64,
    )
}

#[test]
fn sweep_keeps_every_gpu_busy_beside_a_large_request() {
    let mut jobs =
        Vec::from_iter((0..200).map(|n| job(n, 1, 1, 110 * MINUTE + n * 7 % 20 * MINUTE)));
    jobs.push(job(HOUR, 2, 8, HOUR));
    let (wait, end) = outcome(&jobs, "fair");
    assert!(wait < 9.0 && end < 54.0, "{wait} {end}");
}

#[test]
fn stream_of_small_jobs_does_not_starve_a_large_one() {
    let mut jobs =
        Vec::from_iter((0..200).map(|n| job(n * 20 * MINUTE, n as u32 % 4, 1, 2 * HOUR)));
    jobs.push(job(3 * HOUR, 9, 8, HOUR));
    assert!(outcome(&jobs, "fair").0 < 9.0 && outcome(&jobs, "best-effort").0 > 60.0);
}

#[test]
fn light_user_does_not_wait_for_a_colleagues_sweep() {
    let mut jobs = Vec::from_iter((0..40).map(|n| job(n, 1, 8, HOUR)));
    jobs.push(job(90 * MINUTE, 2, 1, HOUR));
    assert_eq!(
        [outcome(&jobs, "fair").0, outcome(&jobs, "fifo").0],
        [0.5, 38.5]
    );
}

#[test]
fn notebook_and_a_large_request_do_not_idle_the_other_gpus() {
    let jobs = [
        job(0, 1, 1, 48 * HOUR),
        job(HOUR, 2, 8, HOUR),
        job(2 * HOUR, 3, 1, HOUR),
    ];
    assert_eq!(
        [outcome(&jobs, "fair").0, outcome(&jobs, "fifo").0],
        [0.0, 47.0]
    );
}
