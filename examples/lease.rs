//! Runs a command on two leased GPUs.

use std::process::Command;
use std::time::Duration;

use gpudibs::{Pool, Request};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let pool = Pool::open()?;
    let timeout = Duration::from_secs(600);
    let lease = pool.acquire(Request::new().set("gpus", "2")?, Some(timeout))?;
    let grant = lease.grant().expect("acquire returns a granted lease");
    Command::new("printenv")
        .arg("CUDA_VISIBLE_DEVICES")
        .envs(grant.env.clone())
        .status()?;
    lease.release()?;
    Ok(())
}
