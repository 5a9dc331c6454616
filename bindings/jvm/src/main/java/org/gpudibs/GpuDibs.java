package org.gpudibs;

import java.time.Duration;
import java.util.List;

/** What the library offers apart from a pool. */
public final class GpuDibs {
  private GpuDibs() {}

  /** The native library's version. */
  public static String version() {
    NativeLibrary.load();
    return Native.decode(Native.version());
  }

  /** Does what {@link #diagnose(PoolOptions)} does, for the pool of {@link Pool#open()}. */
  public static List<Finding> diagnose() {
    return diagnose(PoolOptions.defaults());
  }

  /** Runs the checks of {@code gpudibs doctor}. It works even where the pool cannot be opened. */
  public static List<Finding> diagnose(PoolOptions options) {
    NativeLibrary.load();
    return Fields.of(Native.diagnose(options.settings.bytes)).listRecord("items", Finding::new);
  }

  /** Reads a duration as the command line does: {@code 90}, {@code 500ms} or {@code 1h30m}. */
  public static Duration parseDuration(String text) {
    NativeLibrary.load();
    return Duration.ofMillis(Native.parseDuration(Native.encode(text)));
  }

  /** Escapes control and bidirectional characters, so that text is safe to show on a terminal. */
  public static String printable(String text) {
    NativeLibrary.load();
    return Native.decode(Native.printable(Native.encode(text)));
  }
}
