package org.gpudibs.spark;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.gpudibs.GpuDibsException;
import org.gpudibs.Lease;
import org.gpudibs.Pool;
import org.gpudibs.Request;

/**
 * The leases of one JVM. None is released when the JVM shuts down: its executors outlive the
 * shutdown hooks, and a restart may want it back.
 */
final class Bookings {
  private static final Logger LOG = System.getLogger(Bookings.class.getPackageName());

  private final Launch launch;
  private final List<Booking> bookings = new ArrayList<>();

  /** Held while waiting for GPUs, where a monitor would pin a virtual thread before Java 24. */
  private final Lock lock = new ReentrantLock();

  /** Spark asks for one component's resources in a row, on one thread, once each. */
  private final ThreadLocal<Discovery> discoveries = new ThreadLocal<>();

  Bookings(Launch launch) {
    this.launch = launch;
  }

  /**
   * Empty if gpudibs does not manage the resource. A component's first call books all of its
   * resources.
   */
  Optional<List<String>> addresses(String component, String resource, Map<String, String> conf)
      throws InterruptedException {
    if (!component.equals(Needs.WORKER) && !component.equals(Needs.DRIVER)) {
      return Optional.empty();
    }
    Discovery discovery = discoveries.get();
    if (discovery == null || !discovery.continues(component, resource, conf)) {
      discoveries.remove();
      Needs needs = new Needs(component, conf);
      lock.lockInterruptibly();
      try {
        discovery = new Discovery(needs, book(needs));
      } finally {
        lock.unlock();
      }
      discoveries.set(discovery);
    }
    discovery.unasked.remove(resource);
    return Optional.ofNullable(discovery.addresses.get(resource));
  }

  private Map<String, List<String>> book(Needs needs) throws InterruptedException {
    Duration timeout = needs.timeout();
    Pool pool = Pool.open(needs.poolOptions());
    boolean isPoolKept = false;
    try {
      Set<String> managed = managed(pool, needs);
      if (managed.isEmpty()) {
        return Map.of();
      }
      Booking booking = reusable(needs, managed);
      if (booking == null) {
        booking = obtain(pool, needs, managed, timeout);
        isPoolKept = true;
        bookings.add(booking);
        Keeper.follow(booking);
      }
      Map<String, List<String>> addresses = booking.serve(needs, managed);
      LOG.log(Level.INFO, "gpudibs: {0} gives {1} {2}", booking.lease, needs.component, addresses);
      return addresses;
    } finally {
      if (!isPoolKept) {
        pool.close();
      }
    }
  }

  private static Set<String> managed(Pool pool, Needs needs) {
    Set<String> managed = new TreeSet<>(Set.of(Needs.GPU));
    if (!managed.containsAll(needs.amounts.keySet())) {
      // A bad config lists nothing, and Spark's own discovery must not take over unnoticed.
      pool.checkConfig();
      pool.status().resources().forEach(resource -> managed.add(resource.name()));
    }
    managed.retainAll(needs.amounts.keySet());
    return managed;
  }

  /** The booking of an earlier SparkContext, if it is large enough. A smaller one is released. */
  private Booking reusable(Needs needs, Set<String> managed) {
    for (Booking left : List.copyOf(bookings)) {
      if (left.isLeftBy(needs.component)) {
        if (left.covers(needs, managed)) {
          return left;
        }
        left.end();
        bookings.remove(left);
      }
    }
    return null;
  }

  /** Adds a number to the name if this JVM already uses it, or another process uses the default. */
  private Booking obtain(Pool pool, Needs needs, Set<String> managed, Duration timeout)
      throws InterruptedException {
    boolean isWorker = needs.component.equals(Needs.WORKER);
    boolean isStandalone = isWorker && launch.isWorker();
    String label =
        isStandalone
            ? launch.workerLabel(needs.conf)
            : isWorker ? "spark local-cluster worker" : "spark driver";
    if (isStandalone && System.getenv("CUDA_VISIBLE_DEVICES") != null) {
      LOG.log(
          Level.WARNING,
          "gpudibs: this Worker has CUDA_VISIBLE_DEVICES set, so the tasks of TorchDistributor would"
              + " ignore their addresses and all take its first GPU; start it without the mask, and"
              + " limit it with spark.gpudibs.devices");
    }
    Optional<String> given = Optional.ofNullable(needs.settings.get("name"));
    Optional<String> stem =
        isStandalone ? given.or(() -> Optional.of(launch.workerName(needs.conf))) : given;
    for (int number = 1; ; number++) {
      String suffix = number == 1 ? "" : "#" + number;
      Optional<String> name = stem.map(it -> it + suffix);
      if (name.isPresent() && bookings.stream().anyMatch(it -> it.name.equals(name))) {
        continue;
      }
      try {
        Lease lease = acquire(pool, needs.request(managed, label, name), timeout);
        return bookingOf(pool, lease, needs, name);
      } catch (GpuDibsException.InUse taken) {
        if (given.isPresent() || name.isEmpty()) {
          throw taken;
        }
      }
    }
  }

  private static Booking bookingOf(Pool pool, Lease lease, Needs needs, Optional<String> name) {
    try {
      return new Booking(pool, lease, needs, name);
    } catch (RuntimeException refusal) {
      lease.close();
      throw refusal;
    }
  }

  private static Lease acquire(Pool pool, Request request, Duration timeout)
      throws InterruptedException {
    try {
      return pool.acquire(request, Duration.ZERO);
    } catch (GpuDibsException.Busy busy) {
      if (timeout.isZero()) {
        throw busy;
      }
      LOG.log(
          Level.WARNING, "gpudibs: waiting for {0}timeout: {1}", Needs.PREFIX, busy.getMessage());
      return pool.acquire(request, timeout);
    }
  }

  /** The calls that Spark makes for one Worker or SparkContext. */
  private static final class Discovery {
    final Needs needs;
    final Map<String, List<String>> addresses;
    final Set<String> unasked;

    Discovery(Needs needs, Map<String, List<String>> addresses) {
      this.needs = needs;
      this.addresses = addresses;
      unasked = new TreeSet<>(needs.amounts.keySet());
    }

    boolean continues(String component, String resource, Map<String, String> conf) {
      return needs.component.equals(component)
          && needs.conf.equals(conf)
          && unasked.contains(resource);
    }
  }
}
