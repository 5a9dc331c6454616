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

  /** Whether {@link Pool#next} also reports what {@link #isGranted} has returned. */
  private final boolean reportsAll;

  /** Whether the user may be using the present grant, which {@link #cancel} must then leave. */
  private volatile boolean isGrantKnown;

  /** Guards the fields below, and is held while the listeners run. */
  private final Lock lock = new ReentrantLock();

  private Phase phase = Phase.WAITING;
  private boolean isReported;
  private boolean isGrantCancelled;

  /** An end that the owner brought about is no news to the owner. */
  private boolean isOwnerEnding;

  PhaseTracker(Lease lease, Handle handle, NewsQueue news, boolean reportsAll) {
    this.lease = lease;
    this.handle = handle;
    this.news = news;
    this.reportsAll = reportsAll;
  }

  /** The phase now. If the lease is over or closed, this throws the reason. */
  Phase current() {
    lock.lock();
    try {
      if (readGrant()) {
        moveTo(ask(address -> Native.leaseWaitForStop(address, 0)) ? Phase.STOPPING : Phase.HELD);
      }
      return phase;
    } finally {
      lock.unlock();
    }
  }

  /** Answers the user. As in C, a grant or an end that this tells of is no longer news. */
  boolean isGranted() {
    lock.lock();
    try {
      return readGrant();
    } finally {
      try {
        noteTold();
        if (!reportsAll && phase != Phase.STOPPING) {
          news.remove(lease);
        }
      } finally {
        lock.unlock();
      }
    }
  }

  /** The user has been told of the phase. */
  void noteTold() {
    locked(
        () -> {
          if (isHeld()) {
            noteGrantKnown();
          }
        });
  }

  void noteGrantKnown() {
    isGrantKnown = true;
  }

  /**
   * Passes on any change. Those who wait for the lease learn of a failure from {@link #current}.
   */
  void refresh() {
    try {
      current();
    } catch (GpuDibsException | IllegalStateException over) {
      // Any change has been passed on.
    }
  }

  /** Makes a native wait for the user. The wait gives false if nothing has changed. */
  void block(LongFunction<Boolean> nativeWait) {
    try {
      if (handle.get(nativeWait)) {
        refresh();
      }
    } catch (GpuDibsException failure) {
      // Passes on an end, and throws its reason.
      isGranted();
      throw failure;
    }
  }

  /** Gives {@link Pool#next} every change since the phase that the user was told of. */
  void reportSince(Phase known) {
    locked(
        () -> {
          isReported = true;
          // As in C, a lease that is granted when the user gets it is past cancelling.
          if (!reportsAll) {
            noteTold();
          }
          if (phase != known) {
            report(phase);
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

  /** Withdraws the request. Another thread may have taken up its grant, unknown to the user. */
  void cancel() {
    locked(
        () -> {
          end(Native::leaseCancel);
          if (isHeld() && !isGrantKnown) {
            isGrantCancelled = true;
            news.remove(lease);
            end(Native::leaseRelease);
          }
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

  /** Unlike {@link #current}, this does not look whether a holder has been stopped or released. */
  private boolean readGrant() {
    boolean isGranted = ask(address -> Native.leaseWait(address, 0));
    if (isGranted != isHeld()) {
      moveTo(isGranted ? Phase.HELD : Phase.WAITING);
    }
    return isGranted;
  }

  private boolean ask(LongFunction<Boolean> question) {
    try {
      return handle.get(question);
    } catch (GpuDibsException.Io passing) {
      // A system call failed, which ends no lease.
      throw passing;
    } catch (GpuDibsException over) {
      moveTo(Phase.OVER);
      throw isGrantCancelled
          ? new GpuDibsException.Cancelled("the request for " + lease + " was cancelled")
          : over;
    }
  }

  private boolean isHeld() {
    return phase == Phase.HELD || phase == Phase.STOPPING;
  }

  private void moveTo(Phase next) {
    if (next == Phase.WAITING) {
      isGrantKnown = false;
    }
    if (next != phase) {
      // First, so that the next look reports again if memory runs out here.
      report(next);
      phase = next;
      listeners.fire();
    }
  }

  private void report(Phase now) {
    if (now == Phase.WAITING) {
      news.remove(lease);
    } else if (isReported && !handle.isClosed() && !(now == Phase.OVER && isOwnerEnding)) {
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
