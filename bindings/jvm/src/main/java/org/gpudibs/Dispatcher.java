package org.gpudibs;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;

/**
 * Hands a pool's events to its leases. Its one thread waits in native code on behalf of all futures
 * and virtual threads. While none of those waits, there is no thread and callers do their own
 * waiting.
 */
final class Dispatcher {
  final NewsQueue news = new NewsQueue();

  /** Fired at least every {@link Waits#SLICE_MILLIS} while the thread runs. */
  final Listeners ticks = new Listeners();

  private final Handle pool;

  /** The open leases by native address, which is how the library names them in events. */
  private final Map<Long, PhaseTracker> leases = new ConcurrentHashMap<>();

  /** Held to start the thread and to decide that it ends, so that no listener is left unserved. */
  private final Lock lock = new ReentrantLock();

  private volatile boolean isRunning;

  Dispatcher(Handle pool) {
    this.pool = pool;
  }

  void add(long address, PhaseTracker lease) {
    leases.put(address, lease);
    // Another thread may have taken the lease's first event before it was listed.
    lease.refresh();
  }

  void remove(long address) {
    leases.remove(address);
  }

  /**
   * Hands over the events that are ready. An address may be stale, which costs one needless look.
   */
  void dispatch() {
    for (long address; (address = pool.get(Native::poolNext)) != 0; ) {
      PhaseTracker lease = leases.get(address);
      if (lease != null) {
        lease.refresh();
      }
    }
  }

  void waitForEvents(int millis) {
    pool.run(address -> Native.poolPoll(address, millis));
  }

  /**
   * Waits until the condition holds, and gives false if time runs out first. Whatever changes the
   * condition must fire the listeners, and should end the native wait.
   */
  boolean await(
      Duration timeout, BooleanSupplier condition, Listeners listeners, IntConsumer nativeWait)
      throws InterruptedException {
    Waits.checkInterrupt();
    if (condition.getAsBoolean()) {
      return true;
    }
    if (timeout.isZero() || timeout.isNegative()) {
      return false;
    }
    if (!isRunning && !Waits.isOnVirtualThread()) {
      return Waits.until(timeout, condition, Waits.inSlices(nativeWait));
    }
    // The first permit stands for a change that came before the listener was added.
    Semaphore changes = new Semaphore(1);
    Runnable listener = changes::release;
    listeners.add(listener);
    try {
      start();
      return Waits.until(timeout, condition, millis -> changes.tryAcquire(millis, MILLISECONDS));
    } finally {
      listeners.remove(listener);
    }
  }

  /** Starts the thread unless it runs. Add the listener first. */
  void start() {
    lock.lock();
    try {
      if (!isRunning) {
        Daemons.create("gpudibs-dispatcher", this::run).start();
        isRunning = true;
      }
    } finally {
      lock.unlock();
    }
  }

  /** Closes the pool, and tells every listener. */
  void close() {
    pool.close(
        address -> {
          news.listeners.fire();
          leases.values().forEach(lease -> lease.listeners.fire());
        });
  }

  private void run() {
    boolean hasFailed = false;
    while (true) {
      try {
        if (hasFailed) {
          catchUp();
          hasFailed = false;
        }
        ticks.fire();
        if (!keepsRunning()) {
          return;
        }
        dispatch();
        waitForEvents(Waits.SLICE_MILLIS);
      } catch (Throwable failure) {
        // The pool is closed, or memory has run out. Every wait still depends on this thread.
        hasFailed = true;
      }
    }
  }

  /** Pauses, and makes up for any event that was lost or that a closed pool cannot give. */
  private void catchUp() {
    Thread.interrupted();
    LockSupport.parkNanos(MILLISECONDS.toNanos(Waits.SLICE_MILLIS));
    for (PhaseTracker lease : leases.values()) {
      if (!pool.isClosed() || isAwaited(lease)) {
        lease.refresh();
        lease.listeners.fire();
      }
    }
    news.listeners.fire();
  }

  private boolean keepsRunning() {
    lock.lock();
    try {
      isRunning =
          !news.listeners.isEmpty() || leases.values().stream().anyMatch(Dispatcher::isAwaited);
      return isRunning;
    } finally {
      lock.unlock();
    }
  }

  private static boolean isAwaited(PhaseTracker lease) {
    return !lease.listeners.isEmpty();
  }
}
