package org.gpudibs;

import java.time.Duration;
import java.util.Locale;
import java.util.Objects;

/**
 * What is wanted. A request never changes: each method returns a new one. Its values are checked
 * when it is submitted, and it can be submitted many times.
 */
public final class Request {
  final Settings settings;

  private Request(Settings settings) {
    this.settings = settings;
  }

  /** A request with every default: one GPU, or all that {@link #devices} names. */
  public static Request defaults() {
    return new Request(Settings.NONE);
  }

  /** A request for that many GPUs. */
  public static Request gpus(int count) {
    return defaults().set("gpus", count);
  }

  /** A request for every GPU that could serve it. */
  public static Request allGpus() {
    return defaults().set("gpus", "all");
  }

  /** Chooses only among these: indices, ranges such as {@code "2-3"}, UUIDs or their starts. */
  public Request devices(String... devices) {
    return set("devices", String.join(",", devices));
  }

  /** Tries these first. They are written as for {@link #devices}. */
  public Request prefer(String... devices) {
    return set("prefer", String.join(",", devices));
  }

  /** Takes only GPUs whose name contains this, in any case. */
  public Request model(String text) {
    return set("model", text);
  }

  /** Takes only GPUs with at least this much memory in total, such as {@code "40G"}. */
  public Request minGpuMem(String size) {
    return set("min-gpu-mem", size);
  }

  /** Takes only GPUs with at least this many bytes of memory in total. */
  public Request minGpuMem(long bytes) {
    return set("min-gpu-mem", bytes + "B");
  }

  /** Accepts a GPU that something uses without a lease. */
  public Request ignoreUnmanaged(boolean ignore) {
    return set("ignore-unmanaged", ignore);
  }

  /** Draws on the GPUs of the lease with this id, or with {@code "none"} on the whole pool. */
  public Request within(String lease) {
    return set("within", lease);
  }

  /** Shows this text in status. */
  public Request note(String text) {
    return set("note", text);
  }

  /** Puts UUIDs in {@code CUDA_VISIBLE_DEVICES} in place of indices. */
  public Request exportUuids(boolean export) {
    return set("export-uuids", export);
  }

  /** Books a share of each device in place of the whole, such as {@code "20G"} or {@code "25%"}. */
  public Request gpuMem(String size) {
    return set("gpu-mem", size);
  }

  /** Books this many bytes of each device in place of the whole. */
  public Request gpuMem(long bytes) {
    return set("gpu-mem", bytes + "B");
  }

  /** Takes MIG instances of this profile, such as {@code "1g.10gb"}, in place of GPUs. */
  public Request mig(String profile) {
    return set("mig", profile);
  }

  /** Requires every pair of the GPUs to be joined by NVLink. */
  public Request nvlink(boolean required) {
    return set("nvlink", required);
  }

  /** Books host memory, such as {@code "8G"}. */
  public Request hostMem(String size) {
    return set("host-mem", size);
  }

  /** Books this many bytes of host memory. */
  public Request hostMem(long bytes) {
    return set("host-mem", bytes + "B");
  }

  /** Books disk space, such as {@code "100G"}. */
  public Request disk(String size) {
    return set("disk", size);
  }

  /** Books this many bytes of disk. */
  public Request disk(long bytes) {
    return set("disk", bytes + "B");
  }

  /** Books this many free TCP ports. */
  public Request ports(int count) {
    return set("ports", count);
  }

  /** Names the lease, uniquely for this user, so that a restart gets it back. */
  public Request name(String name) {
    return set("name", name);
  }

  /** Keeps a named lease this long after its last process. */
  public Request restartWindow(Duration window) {
    return set("restart-window", window);
  }

  /** Books CPUs, such as 4 or 0.5. */
  public Request cpus(double count) {
    return set("cpus", String.format(Locale.ROOT, "%.3f", count));
  }

  /** Books addresses of a resource in {@code config.toml}. Call it once for each kind. */
  public Request resource(String name, int count) {
    return set("resource", Objects.requireNonNull(name) + "=" + count);
  }

  /** Shows and charges this user in place of the caller. Only root and delegates may. */
  public Request user(String user) {
    return set("user", user);
  }

  /**
   * Names the application. It defaults to {@code GPUDIBS_APP}, else {@code SPARK_APPLICATION_ID}.
   */
  public Request app(String app) {
    return set("app", app);
  }

  /**
   * Books placeholders for a group of a gang's members, atomically with its other groups. Call it
   * once for each group. The launcher itself has no GPU unless it asks for one.
   *
   * @param each one member's size and filters, such as {@code Request.gpus(1).hostMem("8G")}
   */
  public Request gang(String group, int members, Request each) {
    StringBuilder text = new StringBuilder(group).append(":members=").append(members);
    for (String setting : each.settings.pairs()) {
      if (setting.contains(",")) {
        throw new GpuDibsException.InvalidRequest(
            "group " + group + " has " + setting + ", but a member's values cannot hold a comma");
      }
      text.append(',').append(setting);
    }
    return set("gang", text.toString());
  }

  /** Frees a gang's unclaimed placeholders this long after the grant. */
  public Request claimWithin(Duration time) {
    return set("claim-within", time);
  }

  /** Takes a placeholder in this group of the app's gang. The size defaults to the group's. */
  public Request group(String group) {
    return set("group", group);
  }

  /** Uses the quota of this queue in {@code config.toml}. */
  public Request queue(String queue) {
    return set("queue", queue);
  }

  /** Goes before lower priorities, and may evict them. The default is 0. */
  public Request priority(int priority) {
    return set("priority", priority);
  }

  /** Lets it be evicted for other requests. The holder must heed {@link Lease#stopNotice}. */
  public Request preemptible(boolean preemptible) {
    return set("preemptible", preemptible);
  }

  /** Lets it run again after an eviction or a resume, through {@link Lease#requeue}. */
  public Request requeue(boolean requeue) {
    return set("requeue", requeue);
  }

  /** Gives the holder this long to stop when asked. */
  public Request grace(Duration grace) {
    return set("grace", grace);
  }

  /** Asks the holder to stop after this much held time, over all attempts. */
  public Request timeLimit(Duration limit) {
    return set("time-limit", limit);
  }

  /**
   * Asks the holder to stop once its GPUs have been idle this long and somebody waits for them.
   * Zero turns off the default of {@code config.toml}.
   */
  public Request idleTimeout(Duration timeout) {
    return set("idle-timeout", timeout);
  }

  /** Sets any key to text written as on the command line. */
  public Request set(String key, String value) {
    return new Request(settings.text(key, value));
  }

  private Request set(String key, long value) {
    return set(key, Long.toString(value));
  }

  private Request set(String key, boolean value) {
    return set(key, Boolean.toString(value));
  }

  private Request set(String key, Duration value) {
    return new Request(settings.duration(key, value));
  }

  @Override
  public String toString() {
    return "Request" + settings;
  }
}
