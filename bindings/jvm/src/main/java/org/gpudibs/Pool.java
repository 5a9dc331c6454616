package org.gpudibs;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.LongFunction;

/**
 * The host's GPUs and their state directory. After {@link #close}, its methods throw {@link
 * IllegalStateException}.
 */
public final class Pool implements AutoCloseable {
  private static final int RELEASE_FORCE = 1;

  private final Handle handle;

  /** The open leases by native address, which is how the library reports news. */
  private final Map<Long, Lease> leases = new ConcurrentHashMap<>();

  /** Shared while submitting and exclusive while asking for news, so that none is missed. */
  private final ReadWriteLock news = new ReentrantReadWriteLock();

  private Pool(long address) {
    handle = new Handle("the pool", address, Native::poolFree);
  }

  /** Opens the pool that the environment names, or else the host's. */
  public static Pool open() {
    return open(PoolOptions.defaults());
  }

  /**
   * Opens a pool, reading the environment now and not again.
   *
   * @throws UnsatisfiedLinkError if the native library cannot be loaded, with the remedy
   */
  public static Pool open(PoolOptions options) {
    NativeLibrary.load();
    return new Pool(Native.poolOpen(options.settings.bytes));
  }

  /** Does what {@link #acquire(Request, Duration)} does, with no time limit. */
  public Lease acquire(Request request) throws InterruptedException {
    return acquire(request, Waits.FOREVER);
  }

  /**
   * Waits in the queue until the request is granted. However the wait fails, the request is
   * withdrawn.
   *
   * @param timeout zero or less tries once
   * @throws GpuDibsException.Busy if time runs out, naming who is in the way
   * @throws GpuDibsException.Impossible if the request can never fit
   * @throws GpuDibsException.Cancelled if another thread closes this pool meanwhile
   * @throws InterruptedException if the thread is interrupted
   */
  public Lease acquire(Request request, Duration timeout) throws InterruptedException {
    Waits.checkInterrupt();
    if (timeout.isZero() || timeout.isNegative()) {
      return acquireNow(request);
    }
    Lease lease =
        new Lease(handle.get(pool -> Native.poolSubmit(pool, request.settings.bytes)), leases);
    try {
      if (!Waits.until(timeout, millis -> waitWhileOpen(lease, millis))) {
        throw timedOut(lease.info());
      }
      return lease.register();
    } catch (InterruptedException | RuntimeException | Error failure) {
      try (lease) {
        throw failure;
      }
    }
  }

  /** Takes the GPUs if they can be had now. Empty if the pool is busy; other failures throw. */
  public Optional<Lease> tryAcquire(Request request) {
    try {
      return Optional.of(acquireNow(request));
    } catch (GpuDibsException.Busy busy) {
      return Optional.empty();
    }
  }

  /** Queues the request without waiting. Follow it with {@link Lease#await} or {@link #next}. */
  public Lease submit(Request request) {
    return registered(pool -> Native.poolSubmit(pool, request.settings.bytes));
  }

  /**
   * Becomes the owner of an orphaned or reserved lease, and leaves it as it is. It never allocates
   * or waits, and {@link Lease#info} lists the processes that still run.
   *
   * @throws GpuDibsException.NotFound if the lease is gone
   * @throws GpuDibsException.InUse if its owner lives
   */
  public Lease adopt(String nameOrId) {
    return registered(pool -> Native.poolAdopt(pool, Native.encode(nameOrId)));
  }

  /**
   * Waits for one of this pool's open leases to have news: a grant, a request to stop, a failure or
   * an end. Each is reported once. {@link Lease#isGranted} and {@link Lease#stopNotice} tell which.
   * Empty if time runs out.
   *
   * @throws IllegalStateException if the pool is closed, even during the wait
   */
  public Optional<Lease> next(Duration timeout) throws InterruptedException {
    AtomicReference<Lease> found = new AtomicReference<>();
    Waits.until(
        timeout,
        millis -> {
          found.set(handle.get(pool -> awaitNews(pool, millis)));
          return found.get() != null;
        });
    return Optional.ofNullable(found.get());
  }

  /**
   * Releases a lease by its id, whichever process owns it. Only its user or root may. Releasing
   * what is gone gives an empty list.
   */
  public List<Released> release(String leaseId) {
    return release(leaseId, 0);
  }

  /** Does what {@link #release(String)} does, and ends the lease although processes keep it. */
  public List<Released> forceRelease(String leaseId) {
    return release(leaseId, RELEASE_FORCE);
  }

  /** Does what {@link Lease#attach(long...)} does, for a lease that another process owns. */
  public void attach(String leaseId, long... pids) {
    handle.run(pool -> Native.poolAttach(pool, Native.encode(leaseId), Native.pids(pids)));
  }

  /**
   * Asks the leases with this id, name or app to stop, each with the rest of its gang. They stay
   * charged until their processes are gone. Only their user or root may.
   *
   * @return how many leases were found
   */
  public int evict(String lease) {
    return handle.get(pool -> Native.poolEvict(pool, Native.encode(lease)));
  }

  /**
   * Parks leases, found and counted as by {@link #evict}, until they are resumed. A holder is first
   * asked to stop.
   *
   * @throws GpuDibsException.InvalidRequest if a holder lacks {@link Request#requeue}
   */
  public int suspend(String lease) {
    return handle.get(pool -> Native.poolSuspend(pool, Native.encode(lease)));
  }

  /** Puts suspended leases, found and counted as by {@link #evict}, back in their old places. */
  public int resume(String lease) {
    return handle.get(pool -> Native.poolResume(pool, Native.encode(lease)));
  }

  /** Does what {@link #drain(String, String)} does, with no reason. */
  public void drain(String devices) {
    handle.run(pool -> Native.poolDrain(pool, Native.encode(devices), null));
  }

  /**
   * Grants nothing new on these devices until they are undrained. Their holders stay.
   *
   * @param devices indices, ranges or UUIDs, such as {@code "0,2-3"}
   * @param reason what status and waiters are told
   */
  public void drain(String devices, String reason) {
    handle.run(pool -> Native.poolDrain(pool, Native.encode(devices), Native.encode(reason)));
  }

  /** Puts devices back in use. Those that are not drained stay as they are. */
  public void undrain(String devices) {
    handle.run(pool -> Native.poolUndrain(pool, Native.encode(devices)));
  }

  /** All of the pool's past that is kept. */
  public History history() {
    return new History(Fields.of(handle.get(pool -> Native.poolHistory(pool, -1))));
  }

  /** What happened in the last {@code span}. */
  public History history(Duration span) {
    long millis = Native.millis(span);
    return new History(Fields.of(handle.get(pool -> Native.poolHistory(pool, millis))));
  }

  /** The totals of all that is kept, with no events, which takes little memory. */
  public History historySummary() {
    return new History(Fields.of(handle.get(pool -> Native.poolHistorySummary(pool, -1))));
  }

  /** The totals of the last {@code span}, with no events. */
  public History historySummary(Duration span) {
    long millis = Native.millis(span);
    return new History(Fields.of(handle.get(pool -> Native.poolHistorySummary(pool, millis))));
  }

  /** The status in Prometheus's text format. */
  public String metrics() {
    return Native.decode(handle.get(Native::poolMetrics));
  }

  /** Every device and lease as they are now. Without NVML it still works, and warns. */
  public Status status() {
    return new Status(Fields.of(handle.get(Native::poolSnapshot)));
  }

  /** Every device as it is now. */
  public List<DeviceStatus> devices() {
    return status().devices();
  }

  /** The state directory. */
  public Path dir() {
    return Path.of(Fields.of(handle.get(Native::poolFacts)).getText("dir"));
  }

  /** The simulated machine. Empty if the GPUs are real. */
  public Optional<String> simulated() {
    return Fields.of(handle.get(Native::poolFacts)).optionalText("simulated");
  }

  /** The inventory as a machine file, which {@link PoolOptions#simulate} can read. */
  public String machineJson() {
    return Native.decode(handle.get(Native::poolMachineJson));
  }

  /** A warning for each unknown key in {@code config.toml}, as this pool last read it. */
  public List<String> configWarnings() {
    return Fields.of(handle.get(Native::poolConfigWarnings)).listText("items");
  }

  /**
   * Reads {@code config.toml} now.
   *
   * @throws GpuDibsException.BadConfig if it is wrong, as a request would
   */
  public void checkConfig() {
    handle.run(Native::poolCheckConfig);
  }

  /** Ends other threads' waits on this pool. Its leases stay as they are, and stay usable. */
  @Override
  public void close() {
    handle.close(pool -> {});
  }

  private List<Released> release(String leaseId, int flags) {
    byte[] list = handle.get(pool -> Native.poolRelease(pool, Native.encode(leaseId), flags));
    return Fields.of(list).listRecord("items", Released::new);
  }

  private Lease acquireNow(Request request) {
    return registered(pool -> Native.poolAcquire(pool, request.settings.bytes, 0));
  }

  private Lease registered(LongFunction<Long> makeLease) {
    news.readLock().lock();
    try {
      return new Lease(handle.get(makeLease), leases).register();
    } finally {
      news.readLock().unlock();
    }
  }

  private boolean waitWhileOpen(Lease lease, int millis) {
    if (handle.isClosed()) {
      throw new GpuDibsException.Cancelled("the pool was closed while " + lease + " waited");
    }
    return lease.waitMillis(millis);
  }

  private static GpuDibsException timedOut(LeaseStatus waiter) {
    StringBuilder message = new StringBuilder("timed out");
    waiter.reason().ifPresent(why -> message.append(": ").append(GpuDibs.printable(why)));
    waiter.obstacles().forEach(line -> message.append("\n  ").append(GpuDibs.printable(line)));
    return new GpuDibsException.Busy(message + "\nAllow a longer timeout, or ask for less.");
  }

  private Lease awaitNews(long pool, int millis) {
    Lease lease = takeNews(pool);
    if (lease != null) {
      return lease;
    }
    Native.poolPoll(pool, millis);
    return takeNews(pool);
  }

  /** Skips leases that are being closed, and those that an acquire has yet to return. */
  private Lease takeNews(long pool) {
    news.writeLock().lock();
    try {
      for (long address; (address = Native.poolNext(pool)) != 0; ) {
        Lease lease = leases.get(address);
        if (lease != null) {
          return lease;
        }
      }
      return null;
    } finally {
      news.writeLock().unlock();
    }
  }
}
