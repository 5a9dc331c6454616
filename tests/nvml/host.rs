//! A pool whose commands find their GPUs through the stand-in.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Finished, Job, Run, Status, TestPool, wait_until};
use crate::stand_in::{Driver, StandIn, scenario};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

// NVML's return codes.
pub const NOT_SUPPORTED: u32 = 3;
pub const NO_PERMISSION: u32 = 4;
pub const DRIVER_NOT_LOADED: u32 = 9;
pub const TIMEOUT: u32 = 10;
pub const FUNCTION_NOT_FOUND: u32 = 13;
pub const GPU_IS_LOST: u32 = 15;
pub const RESET_REQUIRED: u32 = 16;
pub const LIBRARY_MISMATCH: u32 = 18;
pub const ARGUMENT_VERSION_MISMATCH: u32 = 25;
pub const NOT_READY: u32 = 27;
pub const GPU_NOT_FOUND: u32 = 28;
pub const UNKNOWN: u32 = 999;

pub struct Host {
    pub pool: TestPool,
    pub nvml: StandIn,
    pub scenario: Value,
}

impl Host {
    pub fn new(machine: &str) -> Self {
        Self::with(Driver::Current, machine)
    }

    pub fn with(driver: Driver, machine: &str) -> Self {
        let scenario = scenario(machine);
        Self {
            pool: TestPool::unsimulated(),
            nvml: StandIn::new(driver, &scenario),
            scenario,
        }
    }

    /// Sets top-level fields of the scenario.
    pub fn set(&mut self, fields: Value) {
        merge(&mut self.scenario, fields);
        self.nvml.play(&self.scenario);
    }

    pub fn set_gpu(&mut self, index: usize, fields: Value) {
        merge(&mut self.scenario["devices"][index], fields);
        self.nvml.play(&self.scenario);
    }

    pub fn set_all(&mut self, fields: Value) {
        for gpu in self.scenario["devices"].as_array_mut().unwrap() {
            merge(gpu, fields.clone());
        }
        self.nvml.play(&self.scenario);
    }

    /// A host with only this one GPU.
    pub fn with_one(fields: Value) -> Self {
        let mut host = Self::new("dgx-h100");
        host.set(json!({"devices": [host.scenario["devices"][0]]}));
        host.set_gpu(0, json!({"links": ["X"]}));
        host.set_gpu(0, fields);
        host
    }

    pub fn uuid(&self, index: usize) -> &str {
        self.scenario["devices"][index]["uuid"].as_str().unwrap()
    }

    pub fn gpudibs(&self, arguments: &str) -> Command {
        self.nvml.serve(self.pool.gpudibs(arguments))
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Finished {
        self.gpudibs(arguments).run()
    }

    pub fn job(&self, keys: &str) -> Job {
        Job::start(&mut self.gpudibs(&format!("run {keys}")))
    }

    /// A job that has been granted its GPUs at once.
    #[track_caller]
    pub fn holder(&self, keys: &str) -> Job {
        let job = self.job(&format!("{keys} --no-wait"));
        job.wait_started();
        job
    }

    /// A job that has joined the queue. Waiting for that asks nothing of NVML.
    #[track_caller]
    pub fn waiter(&self, keys: &str) -> Job {
        let job = self.job(keys);
        wait_until("the job to queue", || {
            assert!(
                job.try_wait().is_none() && !job.has_started(),
                "{}",
                job.stderr()
            );
            job.stderr().contains("waiting as lease")
        });
        job
    }

    #[track_caller]
    pub fn devices(&self) -> Vec<Value> {
        devices_in(self.run("devices --json"))
    }

    #[track_caller]
    pub fn status(&self) -> Status {
        Status(serde_json::from_str(&self.run("status --json").succeeds().stdout).unwrap())
    }
}

/// How many of the calls have this in their name.
pub fn count(calls: &[String], part: &str) -> usize {
    calls.iter().filter(|call| call.contains(part)).count()
}

fn merge(object: &mut Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        object[name] = value.clone();
    }
}

/// The devices of a machine file that was printed.
#[track_caller]
pub fn devices_in(printed: Finished) -> Vec<Value> {
    let machine: Value = serde_json::from_str(&printed.succeeds().stdout).unwrap();
    listed(&machine)
}

/// A machine's devices, without empty slots and fields that only state a default.
pub fn listed(machine: &Value) -> Vec<Value> {
    fn trim(value: &mut Value) {
        match value {
            Value::Array(items) => {
                items.retain(|item| !item.is_null());
                items.iter_mut().for_each(trim);
            }
            Value::Object(fields) => {
                fields.retain(|name, field| match name.as_str() {
                    "memory_used" => field != 0,
                    "processes" => field != &Value::Array(Vec::new()),
                    _ => !field.is_null() && field != false,
                });
                fields.values_mut().for_each(trim);
            }
            _ => {}
        }
    }
    let mut devices = machine["devices"].clone();
    trim(&mut devices);
    devices.as_array().unwrap().clone()
}
