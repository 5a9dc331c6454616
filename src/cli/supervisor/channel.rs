//! Typed messages between two processes of this program. Each end learns when the other has died.

use std::io;
use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvFlags, SendFlags, Shutdown, SocketAddrUnix, SocketFlags, SocketType,
    sockopt,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::failure::{Context, Exit, Result};
use crate::sys::descriptors::wait_readable;
use crate::sys::process;

/// A message is sent in packets of this size, and a shorter packet marks its end.
const PACKET: usize = 1024;

/// The end that sends `Out` and receives `In`.
pub struct Channel<Out, In> {
    socket: OwnedFd,
    messages: PhantomData<(Out, In)>,
}

/// Runs `child` in a forked process. Returns its pid, and the other end of the channel that it gets.
pub fn fork<Out, In>(
    child: impl FnOnce(Channel<In, Out>) -> Exit,
) -> Result<(u32, Channel<Out, In>)> {
    let (ours, theirs) = pair()?;
    let Some(pid) = process::fork()? else {
        drop(ours);
        process::end_after(|| child(theirs))
    };
    Ok((pid, ours))
}

pub fn pair<A, B>() -> Result<(Channel<A, B>, Channel<B, A>)> {
    let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
    let (one, other) =
        net::socketpair(AddressFamily::UNIX, kind, flags, None).cannot("make a socket pair")?;
    Ok((one.into(), other.into()))
}

fn socket() -> io::Result<OwnedFd> {
    let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
    Ok(net::socket_with(AddressFamily::UNIX, kind, flags, None)?)
}

/// A socket in the file system, for processes that are no forks of this one.
pub struct Listener(OwnedFd);

impl Listener {
    pub fn bind(path: &str) -> io::Result<Self> {
        let socket = socket()?;
        net::bind(&socket, &SocketAddrUnix::new(path)?)?;
        net::listen(&socket, libc::SOMAXCONN)?;
        Ok(Self(socket))
    }

    /// The channel gives up on a peer that is silent for `patience`.
    pub fn accept<Out, In>(&self, patience: Duration) -> Option<Channel<Out, In>> {
        let socket = net::accept_with(&self.0, SocketFlags::CLOEXEC).ok()?;
        sockopt::set_socket_timeout(&socket, sockopt::Timeout::Recv, Some(patience)).ok()?;
        Some(socket.into())
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl<Out, In> From<OwnedFd> for Channel<Out, In> {
    fn from(socket: OwnedFd) -> Self {
        let messages = PhantomData;
        Self { socket, messages }
    }
}

impl<Out, In> From<Channel<Out, In>> for OwnedFd {
    fn from(channel: Channel<Out, In>) -> Self {
        channel.socket
    }
}

impl<Out, In> Channel<Out, In> {
    pub fn connect(path: &str) -> io::Result<Self> {
        let socket = socket()?;
        net::connect(&socket, &SocketAddrUnix::new(path)?)?;
        Ok(socket.into())
    }

    /// Tells the other end that no more will be sent. This end can still receive.
    pub fn hang_up(&self) {
        let _ = net::shutdown(&self.socket, Shutdown::Write);
    }

    fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match net::recv(&self.socket, &mut *buffer, RecvFlags::empty()) {
                // A peer that left messages unread causes one reset, ahead of what it had sent.
                Err(Errno::INTR | Errno::CONNRESET) => {}
                result => return Ok(result?.1),
            }
        }
    }
}

impl<Out: Serialize, In: DeserializeOwned> Channel<Out, In> {
    /// Does nothing if the other process has exited.
    pub fn send(&self, message: &Out) {
        let Ok(mut text) = serde_json::to_vec(message) else {
            return;
        };
        if text.len() % PACKET == 0 {
            text.push(b' ');
        }
        for packet in text.chunks(PACKET) {
            let send = || net::send(&self.socket, packet, SendFlags::NOSIGNAL);
            let _ = rustix::io::retry_on_intr(send);
        }
    }

    /// `None` unless a message is there already.
    pub fn try_receive(&self) -> Option<In> {
        self.is_readable().then(|| self.receive())?
    }

    /// Whether a message is there, or the other end is gone.
    pub fn is_readable(&self) -> bool {
        matches!(
            wait_readable([Some(self.as_fd())], Some(Instant::now())),
            Ok([true])
        )
    }

    /// Waits for a message. `None` once the other end is gone.
    pub fn receive(&self) -> Option<In> {
        let (mut text, mut packet) = (Vec::new(), [0; PACKET]);
        loop {
            let length = self.read(&mut packet).ok()?;
            text.extend(&packet[..length]);
            if length < PACKET {
                return serde_json::from_slice(&text).ok();
            }
        }
    }
}

impl<Out, In> AsFd for Channel<Out, In> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_of_any_length_arrive_whole_and_apart() {
        let (near, far) = pair::<String, ()>().unwrap();
        let lengths = (PACKET - 4..PACKET + 2).chain([0, 3 * PACKET - 2]);
        let messages: Vec<String> = lengths.map(|length| "x".repeat(length)).collect();
        messages.iter().for_each(|message| near.send(message));
        near.hang_up();
        let received: Vec<String> = std::iter::from_fn(|| far.receive()).collect();
        assert_eq!(received, messages);
    }
}
