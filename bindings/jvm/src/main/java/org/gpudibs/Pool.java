package org.gpudibs;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.gpudibs.PhaseTracker.Phase;

/**
 * The host's GPUs and their state directory. After {@link #close}, its methods throw {@link
 * IllegalStateException}.
 *
 * <p>A pool has at most one thread, a daemon. It runs while futures or virtual threads wait, and
 * serves them all.
 */
public final class Pool implements AutoCloseable {
  private static final int RELEASE_FORCE = 1;

  private final Handle handle;
  final Dispatcher dispatcher;
  private final PoolOptions options;

  private Pool(PoolOptions options) {
    this.options = options;
    long address = Native.poolOpen(options.settings.bytes);
    handle = new Handle("the pool", address, Native::poolFree);
    dispatcher = new Dispatcher(handle);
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
    return new Pool(options);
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
    Lease lease = enqueue(request, null, false);
    try {
      if (!lease.awaitGrant(timeout, () -> isGrantedWhileOpen(lease))) {
        throw timedOut(lease.info());
      }
      return lease.reportedSince(Phase.HELD);
    } catch (InterruptedException | RuntimeException | Error failure) {
      try (lease) {
        throw failure;
      }
    }
  }

  /** Does what {@link #acquireAsync(Request, Duration)} does, with no time limit. */
  public CompletableFuture<Lease> acquireAsync(Request request) {
    return acquireAsync(request, Waits.FOREVER);
  }

  /**
   * Queues the request, and gives a future that completes with the granted lease, which is yours to
   * close. If the request has to wait, this starts the pool's thread.
   *
   * <p>The future fails as {@link #acquire(Request, Duration)} would throw: with {@link
   * GpuDibsException.Busy} if time runs out, and with {@link GpuDibsException.Cancelled} if this
   * pool is closed first. Its callbacks then, as after a grant, run on another thread than the
   * pool's, so they may block.
   *
   * <p>Cancelling this very future withdraws the request, and a grant that comes too late is
   * released. A stage made from it, such as by {@code thenApply}, passes back neither a
   * cancellation nor {@link CompletableFuture#orTimeout}, so give the time limit here.
   *
   * @param timeout zero or less tries once
   */
  public CompletableFuture<Lease> acquireAsync(Request request, Duration timeout) {
    long start = System.nanoTime();
    Lease lease;
    try {
      if (timeout.isZero() || timeout.isNegative()) {
        return CompletableFuture.completedFuture(acquireNow(request));
      }
      lease = enqueue(request, null, false);
    } catch (GpuDibsException refusal) {
      return CompletableFuture.failedFuture(refusal);
    }
    BooleanSupplier isLate = () -> timeout.minusNanos(System.nanoTime() - start).isNegative();
    CompletableFuture<Lease> future =
        LeaseFuture.of(
            dispatcher,
            lease.tracker.listeners,
            () -> {
              if (isGrantedWhileOpen(lease)) {
                return Optional.of(lease.reportedSince(Phase.HELD));
              }
              if (isLate.getAsBoolean()) {
                throw timedOut(lease.info());
              }
              return Optional.empty();
            },
            lease::close);
    Runnable alarm =
        () -> {
          if (isLate.getAsBoolean()) {
            lease.tracker.listeners.fire();
          }
        };
    dispatcher.ticks.add(alarm);
    future.whenComplete((granted, failure) -> dispatcher.ticks.remove(alarm));
    return future;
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
    return enqueue(request, null, false).reportedSince(Phase.WAITING);
  }

  /**
   * Does what {@link #submit(Request)} does, and sets the lease's {@link Lease#userData}. {@link
   * #next} may give the lease to another thread before this returns, so a map that is filled
   * afterwards would miss it. The user data is always there in time.
   *
   * <p>{@link #next} reports each grant and end of such a lease even if {@link Lease#isGranted} or
   * a wait has returned it, so a loop over {@code next} loses none.
   */
  public Lease submit(Request request, Object userData) {
    return enqueue(request, userData, true).reportedSince(Phase.WAITING);
  }

  /**
   * Becomes the owner of an orphaned or reserved lease, and leaves it as it is. It never allocates
   * or waits, and {@link Lease#info} lists the processes that still run.
   *
   * @throws GpuDibsException.NotFound if the lease is gone
   * @throws GpuDibsException.InUse if its owner lives
   */
  public Lease adopt(String nameOrId) {
    long address = handle.get(pool -> Native.poolAdopt(pool, Native.encode(nameOrId)));
    return Lease.of(address, this, null, false).reportedSince(Phase.WAITING);
  }

  /**
   * Waits for one of this pool's open leases to have news: a grant, a request to stop, a failure or
   * an end. Each is reported once. A grant, failure or end that {@link Lease#isGranted} or a wait
   * has returned is not reported, unless the lease is from {@link #submit(Request, Object)}. Empty
   * if time runs out.
   *
   * <p>{@link Lease#isGranted} and {@link Lease#stopNotice} tell where the lease stands now. It may
   * have been both granted and asked to stop since it was last reported.
   *
   * @throws IllegalStateException if the pool is closed, even during the wait
   */
  public Optional<Lease> next(Duration timeout) throws InterruptedException {
    AtomicReference<Optional<Lease>> found = new AtomicReference<>();
    dispatcher.await(
        timeout,
        () -> {
          dispatcher.dispatch();
          found.set(dispatcher.news.take());
          return found.get().isPresent();
        },
        dispatcher.news.listeners,
        dispatcher::waitForEvents);
    found.get().ifPresent(lease -> lease.tracker.noteTold());
    return found.get();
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
   * Changes the leases with this id, name or app, which keep their places. If one cannot be
   * changed, none is.
   *
   * @return how many leases were found
   */
  public int update(String lease, Update update) {
    return handle.get(pool -> Native.poolUpdate(pool, Native.encode(lease), update.settings.bytes));
  }

  /** Does what {@link Lease#releaseDevices} does, for the one lease with this id or name. */
  public void releaseDevices(String lease, String devices) {
    handle.run(
        pool -> Native.poolReleaseDevices(pool, Native.encode(lease), Native.encode(devices)));
    // If the lease is this pool's, that brings its grant up to date.
    dispatcher.dispatch();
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

  /**
   * Ends other threads' waits on this pool, and withdraws the requests of pending {@link
   * #acquireAsync} futures. Its leases stay as they are, and stay usable.
   */
  @Override
  public void close() {
    dispatcher.close();
  }

  /** Leases stay usable after {@link #close}, so their calls then go through another pool. */
  void callForLease(Consumer<Pool> call) {
    if (!handle.isClosed()) {
      call.accept(this);
      return;
    }
    try (Pool reopened = open(options)) {
      call.accept(reopened);
    }
  }

  private List<Released> release(String leaseId, int flags) {
    byte[] list = handle.get(pool -> Native.poolRelease(pool, Native.encode(leaseId), flags));
    return Fields.of(list).listRecord("items", Released::new);
  }

  private Lease acquireNow(Request request) {
    long address = handle.get(pool -> Native.poolAcquire(pool, request.settings.bytes, 0));
    return Lease.of(address, this, null, false).reportedSince(Phase.HELD);
  }

  private Lease enqueue(Request request, Object userData, boolean reportsAll) {
    long address = handle.get(pool -> Native.poolSubmit(pool, request.settings.bytes));
    return Lease.of(address, this, userData, reportsAll);
  }

  private boolean isGrantedWhileOpen(Lease lease) {
    if (handle.isClosed()) {
      throw new GpuDibsException.Cancelled("the pool was closed while " + lease + " waited");
    }
    return lease.isGranted();
  }

  private static GpuDibsException timedOut(LeaseStatus waiter) {
    StringBuilder message = new StringBuilder("timed out");
    waiter.reason().ifPresent(why -> message.append(": ").append(GpuDibs.printable(why)));
    waiter.obstacles().forEach(line -> message.append("\n  ").append(GpuDibs.printable(line)));
    return new GpuDibsException.Busy(message + "\nAllow a longer timeout, or ask for less.");
  }
}
