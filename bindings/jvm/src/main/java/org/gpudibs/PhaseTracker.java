package org.gpudibs;

import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/**
 * Where a lease stands, as last seen by any thread. The library tells of a change only once, to
 * whoever asks first. So every native wait goes through this class, which passes the change on to
 * the lease's listeners and to {@link Pool#next}.
 */
final class PhaseTracker {
  enum Phase {
    WAITING,
    HELD,
    STOPPING,
    OVER
  }

  final Listeners listeners = new Listeners();

  private final Lease lease;
  private final Handle handle;
  private final NewsQueue news;

  /** Guards the fields below, and is held while the listeners run. */
  private final Lock lock = new ReentrantLock();

  private Phase phase = Phase.WAITING;
  private boolean isReported;

  /** An end that the owner brought about is no news to the owner. */
  private boolean isOwnerEnding;

  PhaseTracker(Lease lease, Handle handle, NewsQueue news) {
    this.lease = lease;
    this.handle = handle;
    this.news = news;
  }

  /** The phase now. If the lease is over or closed, this throws the reason. */
  Phase current() {
    Phase now = Phase.OVER;
    lock.lock();
    try {
      now = handle.get(PhaseTracker::read);
      return now;
    } finally {
      try {
        moveTo(now);
      } finally {
        lock.unlock();
      }
    }
  }

  /**
   * Passes on any change. Those who wait for the lease learn of a failure from {@link #current}.
   */
  void refresh() {
    try {
      current();
    } catch (GpuDibsException | IllegalStateException over) {
      // The change has been passed on.
    }
  }

  /** Makes a native wait, which gives false if nothing has changed. */
  boolean block(LongFunction<Boolean> nativeWait) {
    boolean hasChanged = true;
    try {
      hasChanged = handle.get(nativeWait);
      return hasChanged;
    } finally {
      if (hasChanged) {
        refresh();
      }
    }
  }

  /** Gives {@link Pool#next} every change since the phase that the user was told of. */
  void reportSince(Phase known) {
    locked(
        () -> {
          isReported = true;
          if (phase != known) {
            report();
          }
        });
  }

  void requeue() {
    locked(
        () -> {
          handle.run(Native::leaseRequeue);
          moveTo(Phase.WAITING);
        });
  }

  /** Makes a call of the owner's that may end the lease. */
  void end(LongConsumer call) {
    locked(
        () -> {
          isOwnerEnding = true;
          try {
            handle.run(call);
          } finally {
            refresh();
            isOwnerEnding = false;
          }
        });
  }

  /** Wakes the listeners of a lease whose handle has been closed, and drops its news. */
  void close() {
    locked(
        () -> {
          news.remove(lease);
          moveTo(Phase.OVER);
        });
  }

  private static Phase read(long address) {
    if (!Native.leaseWait(address, 0)) {
      return Phase.WAITING;
    }
    return Native.leaseWaitForStop(address, 0) ? Phase.STOPPING : Phase.HELD;
  }

  private void moveTo(Phase next) {
    if (next != phase) {
      phase = next;
      report();
      listeners.fire();
    }
  }

  private void report() {
    if (phase == Phase.WAITING) {
      news.remove(lease);
    } else if (isReported && !handle.isClosed() && !(phase == Phase.OVER && isOwnerEnding)) {
      news.add(lease);
    }
  }

  private void locked(Runnable action) {
    lock.lock();
    try {
      action.run();
    } finally {
      lock.unlock();
    }
  }
}
