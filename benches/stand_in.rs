//! Puts the stand-in NVML in a directory, playing a built-in machine.
//! The arguments are the directory, the machine, and the scenario's `latency_us` as JSON.

#[path = "../tests/common/mod.rs"]
mod common;
#[path = "../tests/stand_in/mod.rs"]
mod stand_in;

use std::fs;
use std::path::Path;

use stand_in::{Driver, StandIn, scenario};

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [directory, machine, latencies] = &arguments[..] else {
        panic!("usage: DIRECTORY MACHINE LATENCIES");
    };
    let mut scenario = scenario(machine);
    scenario["latency_us"] = serde_json::from_str(latencies).unwrap();
    let nvml = StandIn::new(Driver::Current, &scenario);
    fs::create_dir_all(directory).unwrap();
    for file in fs::read_dir(nvml.dir()).unwrap().flatten() {
        fs::copy(file.path(), Path::new(directory).join(file.file_name())).unwrap();
    }
}
