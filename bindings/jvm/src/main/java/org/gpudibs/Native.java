package org.gpudibs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/**
 * The C shim. {@link NativeLibrary#load} comes first, and an address comes from a {@link Handle}.
 * Bytes are UTF-8 text, {@link Settings} or {@link Fields}.
 */
final class Native {
  private Native() {}

  static native byte[] version();

  static native long parseDuration(byte[] text);

  static native byte[] printable(byte[] text);

  static native byte[] diagnose(byte[] settings);

  static native long poolOpen(byte[] settings);

  static native byte[] poolFacts(long pool);

  static native long poolAcquireNow(long pool, byte[] settings);

  static native long poolSubmit(long pool, byte[] settings);

  static native long poolAdopt(long pool, byte[] nameOrId);

  static native void poolPoll(long pool, int timeoutMillis);

  static native long poolNext(long pool);

  static native byte[] poolRelease(long pool, byte[] leaseId, boolean force);

  static native void poolAttach(long pool, byte[] leaseId, int[] pids);

  static native int poolEvict(long pool, byte[] lease);

  static native int poolSuspend(long pool, byte[] lease);

  static native int poolResume(long pool, byte[] lease);

  static native void poolDrain(long pool, byte[] devices, byte[] reasonOrNull);

  static native void poolUndrain(long pool, byte[] devices);

  static native byte[] poolHistory(long pool, long spanMillis);

  static native byte[] poolMetrics(long pool);

  static native byte[] poolSnapshot(long pool);

  static native byte[] poolMachineJson(long pool);

  static native byte[] poolConfigWarnings(long pool);

  static native void poolCheckConfig(long pool);

  static native void poolFree(long pool);

  static native byte[] leaseId(long lease);

  static native boolean leaseWait(long lease, int timeoutMillis);

  static native void leaseCancel(long lease);

  static native byte[] leaseGrant(long lease);

  static native byte[] leaseInfo(long lease);

  static native int leaseKeepFd(long lease);

  static native void leaseAttach(long lease, int[] pids);

  static native void leaseHoldFor(long lease, long durationMillis);

  static native void leaseRequeue(long lease);

  static native void leaseDetach(long lease);

  static native void leaseRelease(long lease);

  static native void leaseFree(long lease);

  static native int gateProgram() throws IOException;

  static native void gatePipe(int[] ends) throws IOException;

  static native void gateOpen(int go) throws IOException;

  /** Whether a report, or the pipe's end, came in time. A reported failure is thrown. */
  static native boolean gateHear(int report, int timeoutMillis) throws IOException;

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
