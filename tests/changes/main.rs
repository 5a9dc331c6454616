//! Changing leases, giving devices back, and idle holders. All on simulated machines.

#[path = "../common/mod.rs"]
mod common;

mod devices;
mod idle;
mod names;
mod update;

use std::time::Duration;

use common::*;
use gpudibs::{ErrorKind, Lease, LeaseId, Pool, Request, Update};

/// From keys as in `gpus=2 name=train`.
fn request(keys: &str) -> Request {
    let mut request = Request::new();
    for (key, value) in pairs(keys) {
        request.set(key, value).unwrap();
    }
    request
}

fn pairs(keys: &str) -> impl Iterator<Item = (&str, &str)> {
    let words = keys.split_whitespace();
    words.map(|word| word.split_once('=').unwrap())
}

#[track_caller]
fn acquire(pool: &Pool, keys: &str) -> Lease {
    pool.acquire(&request(keys), Some(Duration::ZERO)).unwrap()
}

fn indices(lease: &Lease) -> Vec<u32> {
    let grant = lease.grant().unwrap();
    grant.devices.iter().map(|device| device.index).collect()
}

fn update(pool: &TestPool, lease: &str, keys: &str) -> gpudibs::Result<Vec<LeaseId>> {
    let mut update = Update::new();
    for (key, value) in pairs(keys) {
        update.set(key, value)?;
    }
    pool.open().update(lease, &update)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: gpudibs::Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?}"
    );
}

fn field(pool: &TestPool, lease: &str, name: &str) -> serde_json::Value {
    pool.status().lease(lease).unwrap()[name].clone()
}
