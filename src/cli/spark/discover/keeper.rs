//! The process that stays behind to own a JVM's lease.

use std::os::fd::AsFd;

use gpudibs::{Lease, LeaseState, Pool};

use super::request::DiscoveryRequest;
use crate::failure::{Exit, FAILED, Failure, Result};
use crate::spark::note;
use crate::supervisor::channel::Channel;
use crate::supervisor::watchdog::unless_abandoned;
use crate::supervisor::{
    AttemptWatch, Event, ForeignJob, LeaseWatch, Listener, Process, ProcessWatch, Sources,
    Supervisor,
};
use crate::sys::{process, signals};

/// The CUDA ordinals to offer.
pub type Answer = Result<Vec<u32>>;
type Held = (Pool, Lease);

pub fn keep(
    jvm: &Process,
    exit: &ProcessWatch,
    request: &DiscoveryRequest,
    script: &Channel<Answer, ()>,
) -> Exit {
    signals::ignore_broken_pipes();
    let (lease, ordinals) = match unless_abandoned(exit, script.as_fd(), || obtain(request)) {
        Ok(granted) => granted,
        Err(failure) => {
            script.send(&Err(failure));
            return Exit::Code(FAILED);
        }
    };
    process::become_keeper();
    process::leave_caller();
    script.send(&Ok(ordinals));
    if let Some((pool, lease)) = lease {
        let _ = supervise(jvm, exit, &pool, &lease);
        // A release would give up the restart window.
        let _ = lease.detach();
    }
    Exit::SUCCESS
}

/// Returns when the JVM or the lease has ended. Spark cannot take an address back, so a request to
/// stop ends the JVM and its executors, and then this returns when they are all gone.
fn supervise(jvm: &Process, exit: &ProcessWatch, pool: &Pool, lease: &Lease) -> Result<()> {
    let sources = Sources {
        lease: Some(LeaseWatch::new(pool, lease)?.reading_at_once()),
        attempt: AttemptWatch::new(lease, Listener::Here),
        owner: Some(exit),
        ..Sources::default()
    };
    let mut supervisor = Supervisor::new(ForeignJob::new(jvm, lease), sources);
    loop {
        match (supervisor.next(None)?, supervisor.is_stopping()) {
            (Event::StopRequested(stop), _) => supervisor.stop(stop.kill_at),
            (Event::OwnerExited | Event::LeaseEnded, false) | (Event::JobEnded, true) => {
                return Ok(());
            }
            _ => {}
        }
    }
}

/// There is no new lease for a driver that has one from an earlier SparkContext.
fn obtain(request: &DiscoveryRequest) -> Result<(Option<Held>, Vec<u32>)> {
    let pool = Pool::open_with(&request.options)?;
    if !request.is_worker
        && let Some(ordinals) = earlier_ordinals(&pool, &request.label)?
    {
        return Ok((None, known(ordinals)?));
    }
    let lease = request.submit(&pool)?;
    let grant = lease.grant();
    let devices = grant.iter().flat_map(|grant| &grant.devices);
    let ordinals = known(devices.map(|device| device.ordinal).collect())?;
    Ok((Some((pool, lease)), ordinals))
}

fn earlier_ordinals(pool: &Pool, label: &str) -> Result<Option<Vec<Option<u32>>>> {
    let snapshot = pool.snapshot()?;
    let earlier = snapshot.leases.iter().find(|lease| {
        lease.state == LeaseState::Held && lease.note.as_deref().map(note::label_of) == Some(label)
    });
    let ordinal = |uuid: &String| snapshot.devices.iter().find(|it| it.uuid == *uuid)?.ordinal;
    Ok(earlier.map(|lease| lease.devices.iter().map(ordinal).collect()))
}

fn known(ordinals: Vec<Option<u32>>) -> Answer {
    let known: Option<Vec<u32>> = ordinals.into_iter().collect();
    known.ok_or_else(|| {
        Failure::other(
            "CUDA may number this host's GPUs differently from NVML, so an address could name \
             someone else's GPU\nBefore Spark starts, set CUDA_DEVICE_ORDER=PCI_BUS_ID. If a GPU \
             is lost or in MIG mode, list the usable GPUs' UUIDs in CUDA_VISIBLE_DEVICES.",
        )
    })
}
