package org.gpudibs.spark;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.gpudibs.Lease;
import org.gpudibs.LeaseState;
import org.gpudibs.Pool;

/** A granted lease, and the Worker or driver that it serves. */
final class Booking {
  final Lease lease;
  final Optional<String> name;
  private final Pool pool;
  private final Needs needs;
  private final Map<String, List<String>> addresses = new HashMap<>();

  /** A Worker discovers on a thread of its own, which ends when that Worker stops. */
  private Thread user = Thread.currentThread();

  private volatile boolean isGivenBack;

  Booking(Pool pool, Lease lease, Needs needs, Optional<String> name) {
    this.pool = pool;
    this.lease = lease;
    this.needs = needs;
    this.name = name;
    if (lease.devices().stream().anyMatch(device -> device.ordinal().isEmpty())) {
      throw new IllegalStateException(
          "CUDA may number this host's GPUs differently from NVML, so an address could name"
              + " someone else's GPU\nBefore Spark starts, set CUDA_DEVICE_ORDER=PCI_BUS_ID. If a"
              + " GPU is lost or in MIG mode, list the usable GPUs' UUIDs in"
              + " CUDA_VISIBLE_DEVICES.");
    }
    lease.info().booked().resources().forEach(it -> addresses.put(it.name(), it.addresses()));
    addresses.put(
        Needs.GPU, lease.ordinals().stream().map(String::valueOf).collect(Collectors.toList()));
  }

  /** Whether the Worker or driver has stopped. A JVM has one SparkContext at a time. */
  boolean isLeftBy(String component) {
    return needs.component.equals(component) && (component.equals(Needs.DRIVER) || !user.isAlive());
  }

  boolean covers(Needs next, Set<String> managed) {
    return needs.settings.equals(next.settings)
        && managed.stream()
            .allMatch(it -> addresses.getOrDefault(it, List.of()).size() >= next.amounts.get(it))
        && lease.info().state() == LeaseState.HELD;
  }

  /** Gives no more addresses than were asked for, since Spark uses all that it is given. */
  Map<String, List<String>> serve(Needs next, Set<String> managed) {
    user = Thread.currentThread();
    return managed.stream()
        .collect(
            Collectors.toMap(it -> it, it -> addresses.get(it).subList(0, next.amounts.get(it))));
  }

  boolean isGivenBack() {
    return isGivenBack;
  }

  /** Releases by force, since the driver's own program may be attached and still running. */
  void end() {
    isGivenBack = true;
    try (pool;
        lease) {
      pool.forceRelease(lease.id());
    }
  }
}
