package org.gpudibs;

import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.gpudibs.PhaseTracker.Phase;

/**
 * A request in the ledger, waiting or granted. It lasts until it is closed or this JVM ends:
 * garbage collection never releases it.
 *
 * <p>Before the grant it has no devices and no environment. After {@link #close}, every method but
 * {@link #id} and {@link #userData} throws {@link IllegalStateException}.
 */
public final class Lease implements AutoCloseable {
  final PhaseTracker tracker;
  private final Pool pool;
  private final Dispatcher dispatcher;
  private final Object userData;
  private final String id;
  private final Handle handle;

  /** After a requeue, the library shows this attempt's grant until there is another. */
  private volatile int requeuedAttempt;

  private Lease(long address, Pool pool, Object userData, boolean reportsAll) {
    this.pool = pool;
    dispatcher = pool.dispatcher;
    this.userData = userData;
    id = Native.decode(Native.leaseId(address));
    handle = new Handle(toString(), address, Native::leaseFree);
    tracker = new PhaseTracker(this, handle, dispatcher.news, reportsAll);
  }

  /** {@link Pool#next} passes over the lease until {@link #reportedSince}. */
  static Lease of(long address, Pool pool, Object userData, boolean reportsAll) {
    Lease lease = new Lease(address, pool, userData, reportsAll);
    pool.dispatcher.add(address, lease.tracker);
    return lease;
  }

  Lease reportedSince(Phase known) {
    tracker.reportSince(known);
    return this;
  }

  /** Its id, which it has from submission and which is never used again. */
  public String id() {
    return id;
  }

  /** What was given to {@link Pool#submit(Request, Object)}, or else null. */
  public Object userData() {
    return userData;
  }

  /** The granted devices, in the order of the exported mask. */
  public List<Device> devices() {
    return grant().listRecord("devices", Device::new);
  }

  /** The devices' indices, as nvidia-smi prints them. */
  public List<Integer> indices() {
    return eachDevice(Device::index);
  }

  /** The devices' UUIDs. */
  public List<String> uuids() {
    return eachDevice(Device::uuid);
  }

  /**
   * What CUDA calls the devices inside this JVM.
   *
   * @throws IllegalStateException if that is not known for one of them
   */
  public List<Integer> ordinals() {
    return eachDevice(device -> device.ordinal().orElseThrow(() -> noOrdinal(device)));
  }

  /** The variables to set for a program that runs under this lease. */
  public Map<String, String> env() {
    Map<String, String> env = new LinkedHashMap<>();
    for (Fields variable : grant().listRecord("env", fields -> fields)) {
      env.put(variable.getText("name"), variable.getText("value"));
    }
    return Collections.unmodifiableMap(env);
  }

  /**
   * What the payload may use besides whole devices: what was booked, less the overhead. Empty
   * before the grant.
   */
  public Optional<Sizes> sizes() {
    return grant().optionalRecord("sizes", Sizes::new);
  }

  /** The payload's share as a fraction of each device's memory. It is 0 without a share. */
  public double gpuMemFraction() {
    return grant().getDouble("gpu_mem_fraction");
  }

  /** The attempt that was last granted, counted from 1. It is 0 before the grant. */
  public int attempt() {
    return grant().getInt("attempt");
  }

  /** The id of the outer lease whose GPUs this one was granted. */
  public Optional<String> within() {
    return grant().optionalText("within");
  }

  /** The application of a granted lease. One is generated for a gang that names none. */
  public Optional<String> app() {
    return grant().optionalText("app");
  }

  /** The lease as the ledger has it now, with the reason if it waits. */
  public LeaseStatus info() {
    LeaseStatus info = new LeaseStatus(Fields.of(handle.get(Native::leaseInfo)));
    if (info.state() == LeaseState.HELD || info.stop().isPresent()) {
      tracker.noteGrantKnown();
    }
    return info;
  }

  /**
   * Whether it is granted now, as opposed to waiting.
   *
   * @throws GpuDibsException if it has ended or will never be granted
   */
  public boolean isGranted() {
    return tracker.isGranted();
  }

  /** Does what {@link #await(Duration)} does, with no time limit. */
  public void await() throws InterruptedException {
    await(Waits.FOREVER);
  }

  /**
   * Waits for the grant. After a timeout or an interrupt the request keeps its place.
   *
   * @return false if time ran out
   * @throws GpuDibsException.Cancelled if another thread cancels it
   * @throws GpuDibsException.Ended if another thread closes it during the wait
   */
  public boolean await(Duration timeout) throws InterruptedException {
    return isGranted() || awaitGrant(timeout, () -> duringWait(this::isGranted));
  }

  /** Why and by when the holder should stop, if it has been asked to. */
  public Optional<StopNotice> stopNotice() {
    return info().stop();
  }

  /** Does what {@link #awaitStop(Duration)} does, with no time limit. */
  public StopNotice awaitStop() throws InterruptedException {
    return awaitStop(Waits.FOREVER).orElseThrow();
  }

  /**
   * Waits until the holder is asked to stop.
   *
   * @return empty if time ran out
   * @throws GpuDibsException.Ended if the lease ends, or another thread closes it, during the wait
   */
  public Optional<StopNotice> awaitStop(Duration timeout) throws InterruptedException {
    isGranted();
    AtomicReference<Optional<StopNotice>> notice = new AtomicReference<>();
    dispatcher.await(
        timeout,
        () -> {
          // What this wait sees is no more news than what await sees.
          tracker.refresh();
          duringWait(this::isGranted);
          notice.set(noticeIfStopping());
          return notice.get().isPresent();
        },
        tracker.listeners,
        millis -> block(lease -> Native.leaseWaitForStop(lease, millis)));
    return notice.get();
  }

  /**
   * A future that completes once the holder is asked to stop, or at once if it has been. It fails
   * with {@link GpuDibsException.Ended} if the lease ends or is closed first. Each call gives a new
   * future, so call again after {@link #requeue}. Cancelling the future leaves the lease as it is.
   *
   * <p>This starts the pool's thread, as {@link Pool#acquireAsync} does, and works after the pool
   * is closed too.
   */
  public CompletableFuture<StopNotice> onStop() {
    handle.checkOpen();
    return LeaseFuture.of(dispatcher, tracker.listeners, this::noticeIfStopping, () -> {});
  }

  /**
   * Gives the resources back and queues for the next attempt, with the same id and arrival. Call it
   * once the work has stopped, and then {@link #await}: the next grant may have other devices. The
   * old ones stay charged while attached processes or inner leases live.
   *
   * @throws GpuDibsException.InvalidRequest if the lease lacks {@link Request#requeue}, or is not
   *     granted, or its time is up
   */
  public void requeue() {
    requeuedAttempt = attempt();
    tracker.requeue();
  }

  /**
   * Withdraws a waiting request, and releases a grant that you have not heard of. It has no effect
   * once a call such as {@link #isGranted}, {@link #devices} or {@link Pool#next} has shown the
   * grant, nor on a lease that {@link Pool#submit(Request)} or {@link Pool#adopt} gave already
   * granted.
   */
  public void cancel() {
    tracker.cancel();
  }

  /**
   * Starts a process with {@link #env}. It is attached before its command runs, so it keeps the
   * lease whenever this JVM closes it or dies. The builder is left as it was.
   *
   * @throws IOException if the command cannot run, as from {@link ProcessBuilder#start}
   * @throws GpuDibsException if the lease is not held; the command never runs
   */
  public Process start(ProcessBuilder builder) throws IOException {
    // Fails unless the lease is held. Without a grant there is no mask, and a child sees every GPU.
    keepFd();
    return Gate.start(builder, env(), this::attach);
  }

  /**
   * Makes processes keep the lease while they run, even past its release.
   *
   * @throws GpuDibsException.NotFound if none of them exists
   */
  public void attach(long... pids) {
    handle.run(lease -> Native.leaseAttach(lease, Native.pids(pids)));
  }

  /** Does what {@link #attach(long...)} does, for one process. */
  public void attach(ProcessHandle process) {
    attach(process.pid());
  }

  /**
   * A descriptor for native code that forks: if this JVM dies, the lease lasts while any process
   * has it open. The lease owns it, and it is closed on exec.
   */
  public int keepFd() {
    int fd = handle.get(Native::leaseKeepFd);
    tracker.noteGrantKnown();
    return fd;
  }

  /** Keeps the lease for that long from now even with no process left, unless it is released. */
  public void holdFor(Duration duration) {
    handle.run(lease -> Native.leaseHoldFor(lease, Native.millis(duration)));
  }

  /** Changes the lease, waiting or granted. It keeps its place. */
  public void update(Update update) {
    handle.checkOpen();
    pool.callForLease(open -> open.update(id, update));
  }

  /**
   * Gives back some of its devices, which then leave {@link #devices} and {@link #env}. Its
   * processes must be done with them.
   *
   * @param devices indices, ranges or UUIDs, such as {@code "2,3"}
   * @throws GpuDibsException.InUse if an inner lease has one of them
   */
  public void releaseDevices(String devices) {
    handle.checkOpen();
    pool.callForLease(open -> open.releaseDevices(id, devices));
    info();
  }

  /** Gives up ownership without releasing. The lease lasts while something else keeps it. */
  public void detach() {
    tracker.end(Native::leaseDetach);
  }

  /**
   * Ends the lease, at once or with its last attached process or inner lease. Unlike {@link
   * #close}, it leaves this object usable.
   */
  public void release() {
    tracker.end(Native::leaseRelease);
  }

  /** Releases the lease, unless it was detached, and frees it. Closing again does nothing. */
  @Override
  public void close() {
    handle.close(
        lease -> {
          dispatcher.remove(lease);
          try {
            Native.leaseRelease(lease);
          } finally {
            tracker.close();
          }
        });
  }

  @Override
  public String toString() {
    return "lease " + id;
  }

  boolean awaitGrant(Duration timeout, BooleanSupplier isGranted) throws InterruptedException {
    return dispatcher.await(
        timeout,
        isGranted,
        tracker.listeners,
        millis -> block(lease -> Native.leaseWait(lease, millis)));
  }

  private void block(LongFunction<Boolean> nativeWait) {
    duringWait(
        () -> {
          tracker.block(nativeWait);
          return null;
        });
  }

  private Optional<StopNotice> noticeIfStopping() {
    return duringWait(() -> tracker.current() == Phase.STOPPING ? stopNotice() : Optional.empty());
  }

  private static <T> T duringWait(Supplier<T> step) {
    try {
      return step.get();
    } catch (IllegalStateException closed) {
      throw new GpuDibsException.Ended(closed.getMessage());
    }
  }

  private Fields grant() {
    Fields grant = Fields.of(handle.get(Native::leaseGrant));
    if (grant.getInt("attempt") > requeuedAttempt) {
      tracker.noteGrantKnown();
    }
    return grant;
  }

  private <T> List<T> eachDevice(Function<Device, T> field) {
    return devices().stream().map(field).collect(Collectors.toUnmodifiableList());
  }

  private static IllegalStateException noOrdinal(Device device) {
    return new IllegalStateException(
        "CUDA's number for GPU "
            + device.index()
            + " is not known in this JVM. Start it with CUDA_DEVICE_ORDER=PCI_BUS_ID and a mask"
            + " that includes the GPU, or select the device by its UUID.");
  }
}
