package org.gpudibs;

import java.nio.file.Path;
import java.time.Duration;

/** Settings for {@link Pool#open(PoolOptions)}. Each method returns new options. */
public final class PoolOptions {
  final Settings settings;

  private PoolOptions(Settings settings) {
    this.settings = settings;
  }

  /** Options that leave everything to the environment. */
  public static PoolOptions defaults() {
    return new PoolOptions(Settings.NONE);
  }

  /** The state directory, in place of {@code GPUDIBS_DIR}. */
  public PoolOptions dir(Path dir) {
    return set("dir", dir.toString());
  }

  /** A built-in machine or a machine file, in place of {@code GPUDIBS_SIMULATE}. */
  public PoolOptions simulate(String machine) {
    return set("simulate", machine);
  }

  /** How long to wait for the pool's lock. */
  public PoolOptions lockTimeout(Duration timeout) {
    return new PoolOptions(settings.duration("lock-timeout", timeout));
  }

  /** Takes leases on behalf of this process, which keeps them while it lives. */
  public PoolOptions owner(long pid) {
    return set("owner", Long.toString(pid));
  }

  /** Names a command that this JVM supervises. Status shows it, and a release by id needs force. */
  public PoolOptions command(String name) {
    return set("command", name);
  }

  /**
   * Whether NVML stays open until the pool is closed, as it does by default. That spares each
   * request its start, but keeps an admin from resetting a GPU.
   */
  public PoolOptions keepDriver(boolean keep) {
    return set("keep-driver", Boolean.toString(keep));
  }

  /** Sets any option by its name in the C header. */
  public PoolOptions set(String key, String value) {
    return new PoolOptions(settings.text(key, value));
  }

  @Override
  public String toString() {
    return "PoolOptions" + settings;
  }
}
