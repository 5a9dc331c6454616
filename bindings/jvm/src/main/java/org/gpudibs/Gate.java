package org.gpudibs;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongConsumer;

/**
 * Starts a process whose command does not run until the process has been admitted, and never if
 * this JVM dies first. The process begins as gate/main.c, which describes the exchange.
 */
final class Gate implements AutoCloseable {
  private static final int READ = 0;
  private static final int WRITE = 1;
  private static final int CLOSED = -1;

  /** What ProcessBuilder searches when the JVM has no PATH. */
  private static final String DEFAULT_PATH = ":/bin:/usr/bin";

  /**
   * A start changes its builder for a moment. The builder's own monitor would pin a virtual thread
   * to its carrier before Java 24.
   */
  private static final Map<ProcessBuilder, Lock> LOCKS =
      Collections.synchronizedMap(new WeakHashMap<>());

  private final int[] program = {CLOSED};
  private final int[] go = {CLOSED, CLOSED};
  private final int[] report = {CLOSED, CLOSED};

  private Gate() {}

  /** Does what the builder's own start does, with more variables, and leaves it as it was. */
  static Process start(ProcessBuilder builder, Map<String, String> variables, LongConsumer admit)
      throws IOException {
    Lock lock = LOCKS.computeIfAbsent(builder, key -> new ReentrantLock());
    lock.lock();
    try {
      String failure = "Cannot run program \"" + builder.command().get(0) + '"';
      if (builder.directory() != null) {
        failure += " (in directory \"" + builder.directory() + "\")";
      }
      try (Gate gate = new Gate()) {
        return gate.admitAndRun(spawn(builder, gate.wrap(builder.command()), variables), admit);
      } catch (IOException refused) {
        // The builder's own message would name the gate.
        Throwable cause = refused.getCause() == null ? refused : refused.getCause();
        throw new IOException(failure + ": " + cause.getMessage(), cause);
      }
    } finally {
      lock.unlock();
    }
  }

  @Override
  public void close() {
    close(program, 0);
    for (int[] pipe : List.of(go, report)) {
      close(pipe, READ);
      close(pipe, WRITE);
    }
  }

  private static void close(int[] descriptors, int which) {
    if (descriptors[which] != CLOSED) {
      Native.gateClose(descriptors[which]);
      descriptors[which] = CLOSED;
    }
  }

  private List<String> wrap(List<String> command) throws IOException {
    program[0] = Native.gateProgram();
    Native.gatePipe(go);
    Native.gatePipe(report);
    // Not the JVM's own idea of its pid: /proc may belong to another PID namespace.
    String fds = "/proc/" + Files.readSymbolicLink(Path.of("/proc/self")) + "/fd/";
    String search = "PATH=" + System.getenv().getOrDefault("PATH", DEFAULT_PATH);
    List<String> words =
        new ArrayList<>(List.of(fds + program[0], fds + go[READ], fds + report[WRITE], search));
    words.addAll(command);
    return words;
  }

  private static Process spawn(
      ProcessBuilder builder, List<String> command, Map<String, String> variables)
      throws IOException {
    List<String> original = builder.command();
    Map<String, String> env = builder.environment();
    Map<String, String> before = new HashMap<>();
    try {
      variables.forEach((name, value) -> before.put(name, env.put(name, value)));
      return builder.command(command).start();
    } finally {
      builder.command(original);
      before.forEach((name, value) -> env.compute(name, (key, ours) -> value));
    }
  }

  private Process admitAndRun(Process process, LongConsumer admit) throws IOException {
    try {
      if (!awaitReport(process)) {
        throw new IOException("it ended with status " + process.exitValue() + " before it began");
      }
      admit.accept(process.pid());
      // The process now has the only writing end, which its exec closes.
      close(report, WRITE);
      Native.gateOpen(go[WRITE]);
      awaitReport(process);
      return process;
    } catch (IOException | RuntimeException | Error failure) {
      process.destroyForcibly();
      Waits.uninterruptibly(
          () -> !process.isAlive(), millis -> process.waitFor(millis, TimeUnit.MILLISECONDS));
      throw failure;
    }
  }

  /** False if the process ended without reporting. */
  private boolean awaitReport(Process process) throws IOException {
    // A virtual thread can sleep without its carrier, and the report comes within milliseconds.
    Waits.Pause pause =
        Waits.isOnVirtualThread()
            ? millis -> Thread.sleep(1)
            : Waits.inSlices(millis -> Native.gatePoll(report[READ], millis));
    Waits.uninterruptibly(() -> hasReport() || !process.isAlive(), pause);
    if (!hasReport()) {
      return false;
    }
    Native.gateReadReport(report[READ]);
    return true;
  }

  private boolean hasReport() {
    return Native.gatePoll(report[READ], 0);
  }
}
