//! The live process behind a Worker's row, which the Master gives no pid for.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::net::{IpAddr, ToSocketAddrs};
use std::process::Command;

use gpudibs::Snapshot;
use procfs::net::{TcpNetEntry, TcpState};
use procfs::process::{FDTarget, Process, all_processes};
use serde::Deserialize;

/// What decides how CUDA numbers a process's GPUs.
const CUDA_VARIABLES: [&str; 2] = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"];

/// This network namespace's listening sockets.
pub struct Listeners(Vec<TcpNetEntry>);

impl Listeners {
    pub fn read() -> Self {
        let tables = [procfs::net::tcp(), procfs::net::tcp6()];
        let sockets = tables.into_iter().flatten().flatten();
        Self(sockets.filter(|it| it.state == TcpState::Listen).collect())
    }

    /// The inode of a Worker's RPC socket, which is bound to the very host that it reports.
    pub fn at(&self, host: &str, port: u16) -> Option<u64> {
        let on_port = self.0.iter().filter(|it| it.local_address.port() == port);
        let mut on_port = on_port.peekable();
        // Most Workers are elsewhere, and need no look-up of their name.
        on_port.peek()?;
        let resolved = (host.trim_matches(['[', ']']), port).to_socket_addrs();
        let addresses: Vec<IpAddr> = resolved.ok()?.map(|it| it.ip().to_canonical()).collect();
        let socket = on_port.find(|it| addresses.contains(&it.local_address.ip().to_canonical()));
        socket.map(|it| it.inode)
    }
}

/// `None` if the socket belongs to another user or PID namespace.
pub fn holder_of(socket: u64) -> Option<Process> {
    all_processes().ok()?.flatten().find(|process| {
        let mut open = process.fd().into_iter().flatten().flatten();
        open.any(|fd| matches!(fd.target, FDTarget::Socket(inode) if inode == socket))
    })
}

/// The UUID that each address means inside `process`.
///
/// A pool takes its mask from the environment, so this asks for the status under that process's.
pub fn uuids_by_address(process: &Process, pool: &Snapshot) -> Option<HashMap<String, String>> {
    #[derive(Deserialize)]
    struct Status {
        devices: Vec<Device>,
    }
    #[derive(Deserialize)]
    struct Device {
        ordinal: Option<u32>,
        uuid: String,
    }

    let theirs = process.environ().ok()?;
    let mut status = Command::new("/proc/self/exe");
    status.args(["status", "--json", "--dir", &pool.dir]);
    status.args(pool.simulated.iter().flat_map(|it| ["--simulate", it]));
    for name in CUDA_VARIABLES {
        match theirs.get(OsStr::new(name)) {
            Some(value) => status.env(name, value),
            None => status.env_remove(name),
        };
    }
    let status: Status = serde_json::from_slice(&status.output().ok()?.stdout).ok()?;
    let addressed = |device: Device| Some((device.ordinal?.to_string(), device.uuid));
    Some(status.devices.into_iter().filter_map(addressed).collect())
}
