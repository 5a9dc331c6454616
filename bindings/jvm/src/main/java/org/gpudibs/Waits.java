package org.gpudibs;

import java.lang.System.Logger.Level;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;

/**
 * The loop of every blocking call. A ForkJoinPool gets a spare thread while its worker is in it.
 */
final class Waits {
  static final Duration FOREVER = Duration.ofSeconds(Long.MAX_VALUE);

  /** The longest wait in native code, which {@link Thread#interrupt} does not wake. */
  static final int SLICE_MILLIS = 50;

  private static final Method IS_VIRTUAL = findIsVirtual();
  private static final AtomicBoolean hasWarned = new AtomicBoolean();

  /** Blocks for at most the time given, and returns early if the condition may have changed. */
  interface Pause {
    void atMost(long millis) throws InterruptedException;
  }

  private Waits() {}

  /** A virtual thread must not wait in native code, where it keeps its carrier from all others. */
  static boolean isOnVirtualThread() {
    try {
      return IS_VIRTUAL != null && (Boolean) IS_VIRTUAL.invoke(Thread.currentThread());
    } catch (ReflectiveOperationException impossible) {
      throw new AssertionError(impossible);
    }
  }

  static Pause inSlices(IntConsumer nativeWait) {
    return millis -> nativeWait.accept((int) Math.min(millis, SLICE_MILLIS));
  }

  static void checkInterrupt() throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException("interrupted while waiting for GPUs");
    }
  }

  /** Pauses and then tests the condition, until that holds or time is up. */
  static boolean until(Duration timeout, BooleanSupplier condition, Pause pause)
      throws InterruptedException {
    Blocker blocker =
        new Blocker(timeout.isNegative() ? 0 : Native.millis(timeout), condition, pause);
    try {
      ForkJoinPool.managedBlock(blocker);
    } catch (RejectedExecutionException noSpareThread) {
      // Failing would break tasks that need no other task to end, such as a parallel stream's.
      warnOfNoSpareThread();
    }
    blocker.block();
    return blocker.isMet;
  }

  /** Waits until the condition holds, and keeps an interrupt for the caller to find. */
  static void uninterruptibly(BooleanSupplier condition, Pause pause) {
    boolean isInterrupted = false;
    while (!condition.getAsBoolean()) {
      try {
        until(FOREVER, condition, pause);
      } catch (InterruptedException interrupt) {
        isInterrupted = true;
      }
    }
    if (isInterrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private static void warnOfNoSpareThread() {
    if (!hasWarned.getAndSet(true)) {
      System.getLogger(Waits.class.getPackageName())
          .log(
              Level.WARNING,
              "gpudibs: so many tasks of a ForkJoinPool are waiting that it has no spare thread"
                  + " left, and its other tasks may not run; wait with Pool.acquireAsync instead");
    }
  }

  /** Null on a Java that has no virtual threads. */
  private static Method findIsVirtual() {
    try {
      return Thread.class.getMethod("isVirtual");
    } catch (NoSuchMethodException olderJava) {
      return null;
    }
  }

  private static final class Blocker implements ForkJoinPool.ManagedBlocker {
    private final long start = System.nanoTime();
    private final long timeoutMillis;
    private final BooleanSupplier condition;
    private final Pause pause;
    private boolean isMet;
    private int pauseMillis;

    Blocker(long timeoutMillis, BooleanSupplier condition, Pause pause) {
      this.timeoutMillis = timeoutMillis;
      this.condition = condition;
      this.pause = pause;
    }

    @Override
    public boolean block() throws InterruptedException {
      while (!isOver()) {
        step(Long.MAX_VALUE);
      }
      return true;
    }

    /**
     * With no spare thread left, Java 11 asks this without end and never calls {@link #block}. So
     * this waits too, a millisecond longer each time, and warns once the pauses are at their
     * longest.
     */
    @Override
    public boolean isReleasable() {
      if (pauseMillis == SLICE_MILLIS) {
        warnOfNoSpareThread();
      }
      try {
        if (!isOver()) {
          step(pauseMillis);
        }
        pauseMillis = Math.min(pauseMillis + 1, SLICE_MILLIS);
        return isOver();
      } catch (InterruptedException interrupt) {
        // Leaves it for block to throw.
        Thread.currentThread().interrupt();
        return true;
      }
    }

    private void step(long mostMillis) throws InterruptedException {
      pause.atMost(Math.max(0, Math.min(mostMillis, millisLeft())));
      checkInterrupt();
      isMet = condition.getAsBoolean();
    }

    private boolean isOver() {
      return isMet || millisLeft() <= 0;
    }

    private long millisLeft() {
      return timeoutMillis - (System.nanoTime() - start) / 1_000_000;
    }
  }
}
