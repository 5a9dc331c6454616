//! What makes the library safe when any thread may fork at any time.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

/// A mutex that fork waits for. The handlers lock and unlock it in separate calls, which the
/// standard library's cannot do.
struct ForkMutex<T> {
    raw: UnsafeCell<libc::pthread_mutex_t>,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only while the mutex is held.
unsafe impl<T: Send> Sync for ForkMutex<T> {}

impl<T> ForkMutex<T> {
    const fn new(value: T) -> Self {
        Self {
            raw: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
            value: UnsafeCell::new(value),
        }
    }

    fn lock(&'static self) {
        // SAFETY: the mutex is initialised and, being static, never moves.
        unsafe { libc::pthread_mutex_lock(self.raw.get()) };
    }

    /// # Safety
    /// This thread must hold the mutex.
    unsafe fn unlock(&'static self) {
        // SAFETY: the caller holds it.
        unsafe { libc::pthread_mutex_unlock(self.raw.get()) };
    }

    /// `change` must not panic.
    fn with<R>(&'static self, change: impl FnOnce(&mut T) -> R) -> R {
        self.lock();
        // SAFETY: the mutex is held from the line above until the unlock.
        unsafe {
            let result = change(&mut *self.value.get());
            self.unlock();
            result
        }
    }
}

static FORK_GUARD: ForkMutex<()> = ForkMutex::new(());
static PRIVATE_FDS: ForkMutex<Vec<RawFd>> = ForkMutex::new(Vec::new());
static FORKS: AtomicU32 = AtomicU32::new(0);

extern "C" fn before_fork() {
    FORK_GUARD.lock();
    PRIVATE_FDS.lock();
}

extern "C" fn after_fork() {
    // SAFETY: `before_fork` locked both in this thread.
    unsafe {
        PRIVATE_FDS.unlock();
        FORK_GUARD.unlock();
    }
}

extern "C" fn in_child() {
    FORKS.fetch_add(1, Ordering::Relaxed);
    // SAFETY: `before_fork` locked the list, and a `PrivateFd` neither uses nor closes its
    // descriptor in any process but its own.
    unsafe {
        for fd in (*PRIVATE_FDS.value.get()).drain(..) {
            libc::close(fd);
        }
    }
    after_fork();
}

fn install_handlers() {
    extern "C" fn install() {
        // SAFETY: the handlers last as long as the library, which is never unloaded.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child)) };
    }
    // Unlike the standard library's Once, this one recovers from a fork in the middle.
    static mut ONCE: libc::pthread_once_t = libc::PTHREAD_ONCE_INIT;
    // SAFETY: only pthread_once touches the static.
    unsafe { libc::pthread_once(&raw mut ONCE, install) };
}

/// Tells a process from its forked children, even from one with the same pid in a new namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ForkEpoch(u32, u32);

impl ForkEpoch {
    pub fn current() -> Self {
        install_handlers();
        Self(std::process::id(), FORKS.load(Ordering::Relaxed))
    }

    pub fn is_current(self) -> bool {
        self == Self::current()
    }
}

/// Holds off forks, and this thread's signals, while the pool is locked. A child would inherit the
/// lock, and Ctrl-Z would stop the whole pool.
pub(crate) struct ForkGuard {
    signals: libc::sigset_t,
    _this_thread: PhantomData<*const ()>,
}

impl ForkGuard {
    pub fn enter() -> Self {
        install_handlers();
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
        // SAFETY: sigfillset initialises `all`, and zeroes are a valid `before`.
        let signals = unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
            before.assume_init()
        };
        FORK_GUARD.lock();
        Self {
            signals,
            _this_thread: PhantomData,
        }
    }
}

impl Drop for ForkGuard {
    fn drop(&mut self) {
        // SAFETY: `enter` locked the mutex and saved the mask, and the guard stays on its thread.
        unsafe {
            FORK_GUARD.unlock();
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.signals, std::ptr::null_mut());
        }
    }
}

/// A descriptor that is closed in forked children.
#[derive(Debug)]
pub(crate) struct PrivateFd {
    fd: ManuallyDrop<OwnedFd>,
    epoch: ForkEpoch,
}

impl PrivateFd {
    /// The guard proves that no fork came between opening the descriptor and this call.
    pub fn new(fd: OwnedFd, _guard: &ForkGuard) -> Self {
        PRIVATE_FDS.with(|fds| fds.push(fd.as_raw_fd()));
        Self {
            fd: ManuallyDrop::new(fd),
            epoch: ForkEpoch::current(),
        }
    }
}

impl AsFd for PrivateFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        assert!(
            self.epoch.is_current(),
            "a parent's descriptor was used after fork"
        );
        self.fd.as_fd()
    }
}

impl Drop for PrivateFd {
    fn drop(&mut self) {
        if self.epoch.is_current() {
            PRIVATE_FDS.with(|fds| {
                fds.retain(|&fd| fd != self.fd.as_raw_fd());
                // SAFETY: this is the descriptor's only drop.
                unsafe { ManuallyDrop::drop(&mut self.fd) };
            });
        }
    }
}

/// A value that a forked child makes anew. The parent's is abandoned there, since another thread
/// may have had it locked or half changed.
pub(crate) struct PerProcess<T> {
    slot: AtomicPtr<(ForkEpoch, T)>,
    _owns: PhantomData<T>,
}

impl<T: Send + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self {
            slot: AtomicPtr::new(std::ptr::null_mut()),
            _owns: PhantomData,
        }
    }

    pub fn get(&self, make: impl Fn() -> T) -> &T {
        let epoch = ForkEpoch::current();
        loop {
            let seen = self.slot.load(Ordering::Acquire);
            // SAFETY: a published value is freed only when `self` is dropped.
            if let Some((_, value)) = unsafe { seen.as_ref() }.filter(|slot| slot.0 == epoch) {
                return value;
            }
            let fresh = Box::into_raw(Box::new((epoch, make())));
            let swap = self
                .slot
                .compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire);
            if swap.is_err() {
                // SAFETY: it came from the Box above and was never published.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let slot = *self.slot.get_mut();
        // SAFETY: the slot is null or came from a Box, and nobody else can reach it now.
        unsafe {
            if slot.as_ref().is_some_and(|(epoch, _)| epoch.is_current()) {
                drop(Box::from_raw(slot));
            }
        }
    }
}
