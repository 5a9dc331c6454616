package org.gpudibs.spark;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.gpudibs.GpuDibsException;
import org.gpudibs.Lease;

/**
 * This JVM's descendants, attached to a lease as they appear. Executors inherit no descriptor, and
 * Spark has no hook for their start.
 */
final class Descendants {
  private final Lease lease;

  /** A process stays in this set when its parent dies. */
  private final Set<ProcessHandle> running = new HashSet<>();

  private final Set<ProcessHandle> attached = new HashSet<>();
  private final Set<ProcessHandle> terminated = new HashSet<>();

  Descendants(Lease lease) {
    this.lease = lease;
  }

  /** Sends TERM to each process that has not had it yet. */
  void terminateNew() throws InterruptedException {
    List<String> pids = new ArrayList<>();
    for (ProcessHandle process : running) {
      if (terminated.add(process) && process.destroy()) {
        pids.add(Long.toString(process.pid()));
      }
    }
    if (!pids.isEmpty()) {
      resume(pids);
    }
  }

  /** A paused process acts on TERM only once it is continued, and Java cannot send CONT itself. */
  private static void resume(List<String> pids) throws InterruptedException {
    try {
      new ProcessBuilder("/bin/sh", "-c", "kill -s CONT " + String.join(" ", pids))
          .redirectError(ProcessBuilder.Redirect.DISCARD)
          .start()
          .waitFor();
    } catch (IOException noShell) {
      // A paused process is still killed at the end of the grace period.
    }
  }

  void kill() {
    running.forEach(ProcessHandle::destroyForcibly);
  }

  void attachNew() {
    running.removeIf(process -> !process.isAlive());
    running.addAll(ProcessHandle.current().descendants().collect(Collectors.toSet()));
    attached.retainAll(running);
    long[] pids =
        running.stream()
            .filter(process -> !attached.contains(process))
            .mapToLong(ProcessHandle::pid)
            .toArray();
    if (pids.length > 0) {
      try {
        lease.attach(pids);
      } catch (GpuDibsException.NotFound alreadyExited) {
        // Nothing is left to attach.
      }
      attached.addAll(running);
    }
  }
}
