//! `gpudibs spark discover`: a discovery script that leases GPUs on behalf of its JVM.
//!
//! Spark reads the output until it closes, so a keeper without streams goes on holding the lease.

mod jvm;
mod keeper;
mod launch;
mod properties;
mod request;

use clap::ArgMatches;
use serde_json::json;

use self::request::DiscoveryRequest;
use super::GPU;
use crate::failure::{Exit, Failure, Result};
use crate::supervisor::channel;
use crate::ui::output::print;

pub fn discover(matches: &ArgMatches) -> Result<Exit> {
    let (jvm, exit) = jvm::find()?;
    let request = DiscoveryRequest::new(&jvm, matches)?;
    let (_, to_keeper) = channel::fork(|script| keeper::keep(&jvm, &exit, &request, &script))?;
    let lost = || Failure::other("the keeper ended before the grant");
    let ordinals = to_keeper.receive().ok_or_else(lost)??;
    let addresses: Vec<String> = ordinals.iter().map(u32::to_string).collect();
    print(&format!(
        "{}\n",
        json!({"name": GPU, "addresses": addresses})
    ))?;
    Ok(Exit::SUCCESS)
}
