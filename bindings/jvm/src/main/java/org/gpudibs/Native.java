package org.gpudibs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/**
 * The C shim. {@link NativeLibrary#load} comes first, and an address comes from a {@link Handle}.
 * Bytes are UTF-8 text, {@link Settings} or {@link Fields}. The generated superclass has a method
 * for each C function that takes an error.
 */
final class Native extends Operations {
  private Native() {}

  static native byte[] version();

  static native byte[] poolFacts(long pool);

  static native void poolPoll(long pool, int timeoutMillis);

  static native int poolUpdate(long pool, byte[] lease, byte[] settings);

  static native void poolFree(long pool);

  static native byte[] leaseId(long lease);

  static native void leaseCancel(long lease);

  static native byte[] leaseGrant(long lease);

  static native void leaseFree(long lease);

  static native int gateProgram() throws IOException;

  static native void gatePipe(int[] ends) throws IOException;

  static native void gateOpen(int go) throws IOException;

  /** Whether a report, or the pipe's end, came in time. */
  static native boolean gatePoll(int report, int timeoutMillis);

  /** A reported failure is thrown. */
  static native void gateReadReport(int report) throws IOException;

  static native void gateClose(int fd);

  /** The shim calls this to throw. */
  private static void fail(int status, byte[] message) {
    throw GpuDibsException.of(status, decode(message));
  }

  static String decode(byte[] text) {
    return new String(text, UTF_8);
  }

  static byte[] encode(String text) {
    if (text.indexOf('\0') >= 0) {
      throw new GpuDibsException.InvalidArgument(
          "\"" + text.replace("\0", "\\0") + "\" contains a NUL character; remove it");
    }
    return text.getBytes(UTF_8);
  }

  static int[] pids(long[] pids) {
    int[] narrow = new int[pids.length];
    for (int i = 0; i < pids.length; i++) {
      narrow[i] = (int) pids[i];
      if (narrow[i] != pids[i]) {
        throw new GpuDibsException.InvalidArgument(pids[i] + " is not a pid");
      }
    }
    return narrow;
  }

  /** Rounds up, so that a short duration does not become none. */
  static long millis(Duration duration) {
    if (duration.isNegative()) {
      throw new GpuDibsException.InvalidArgument("the duration " + duration + " is negative");
    }
    long nanos = TimeUnit.NANOSECONDS.convert(duration);
    return nanos == 0 ? 0 : (nanos - 1) / 1_000_000 + 1;
  }
}
