package org.gpudibs.spark;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.gpudibs.GpuDibsException;
import org.gpudibs.Lease;
import org.gpudibs.StopNotice;

/**
 * The thread that looks after a lease. Spark cannot take an address back, so when the lease is
 * asked to stop, this ends the JVM and its descendants as {@code gpudibs run} ends a job.
 *
 * <p>The jar must work without the gpudibs command, so this repeats the stop sequence of that
 * command's supervisor: TERM and CONT, the grace period, and then repeated KILL.
 */
final class Keeper implements Runnable {
  /** Far less than an executor takes to start. */
  private static final long PAUSE_MILLIS = 250;

  private static final long LONGEST_PAUSE_MILLIS = 1000;

  /** On a host with many processes, pause this many times as long as a scan took. */
  private static final long PAUSE_PER_SCAN = 20;

  /** KILL is repeated this often, to catch processes that were forked meanwhile. */
  private static final long KILL_PAUSE_MILLIS = 100;

  /** The JVM uses the GPUs too, so it waits only this many rounds for its descendants to die. */
  private static final int KILL_ROUNDS = 10;

  /** The statuses that SIGTERM and SIGKILL give. */
  private static final int TERMINATED = 143;

  private static final int KILLED = 137;

  private final Booking booking;
  private final Lease lease;
  private final Descendants descendants;
  private boolean isFailing;

  private Keeper(Booking booking) {
    this.booking = booking;
    lease = booking.lease;
    descendants = new Descendants(lease);
  }

  static void follow(Booking booking) {
    daemon(new Keeper(booking), "gpudibs-keep-" + booking.lease.id());
  }

  @Override
  public void run() {
    try {
      Optional<StopNotice> notice = Optional.empty();
      while (notice.isEmpty()) {
        notice = scanAndPause();
      }
      stop(notice.get());
    } catch (GpuDibsException.Ended ended) {
      if (!booking.isGivenBack()) {
        warn(lease + " was released from outside, so others may be given its GPUs");
      }
    } catch (IllegalStateException | InterruptedException closed) {
      // The lease was given back.
    }
  }

  private Optional<StopNotice> scanAndPause() throws InterruptedException {
    try {
      // A scan that keeps failing must not hide a stop.
      Optional<StopNotice> notice = lease.awaitStop(Duration.ZERO);
      if (notice.isEmpty()) {
        long started = System.nanoTime();
        descendants.attachNew();
        long rest = (System.nanoTime() - started) / 1_000_000 * PAUSE_PER_SCAN;
        long pause = Math.min(Math.max(rest, PAUSE_MILLIS), LONGEST_PAUSE_MILLIS);
        notice = lease.awaitStop(Duration.ofMillis(pause));
      }
      isFailing = false;
      return notice;
    } catch (GpuDibsException.Ended | IllegalStateException over) {
      throw over;
    } catch (RuntimeException failure) {
      complain(failure);
      Thread.sleep(PAUSE_MILLIS);
      return Optional.empty();
    }
  }

  private void stop(StopNotice notice) throws InterruptedException {
    long started = System.nanoTime();
    long grace = notice.remaining().toMillis();
    warn(
        String.format(
            "%s was asked to stop (%s), so this JVM exits; what still runs in %d s is killed",
            lease,
            notice.cause().name().toLowerCase(Locale.ROOT).replace('_', '-'),
            (grace + 999) / 1000));
    // Delay the JVM's exit, since nobody else would kill a descendant that outlived it.
    CompletableFuture<Void> alone = new CompletableFuture<>();
    try {
      Runtime.getRuntime().addShutdownHook(new Thread(alone::join));
    } catch (IllegalStateException exitingAlready) {
      // It is too late to delay the JVM's exit.
    }
    try {
      daemon(() -> Runtime.getRuntime().exit(TERMINATED), "gpudibs-exit");
      for (long left = grace; left > 0; left = grace - (System.nanoTime() - started) / 1_000_000) {
        if (!attachAndFindSurvivors()) {
          alone.complete(null);
        }
        // The Master may send the Worker new executors until it is gone.
        descendants.terminateNew();
        Thread.sleep(Math.min(left, PAUSE_MILLIS));
      }
      for (int round = 0; round < KILL_ROUNDS && attachAndFindSurvivors(); round++) {
        descendants.kill();
        Thread.sleep(KILL_PAUSE_MILLIS);
      }
    } finally {
      descendants.kill();
      Runtime.getRuntime().halt(KILLED);
    }
  }

  /** Asks the library, since spark-class leaves a zombie, which Java counts as alive. */
  private boolean attachAndFindSurvivors() {
    try {
      descendants.attachNew();
      return !lease.info().survivors().isEmpty();
    } catch (RuntimeException failure) {
      complain(failure);
      return true;
    }
  }

  private void complain(RuntimeException failure) {
    if (!isFailing) {
      warn("cannot look after " + lease + ", and will keep trying: " + failure);
    }
    isFailing = true;
  }

  private static void daemon(Runnable work, String name) {
    Thread thread = new Thread(work, name);
    thread.setDaemon(true);
    thread.start();
  }

  private static void warn(String message) {
    System.getLogger(Keeper.class.getPackageName()).log(Level.WARNING, "gpudibs: " + message);
  }
}
