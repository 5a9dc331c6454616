package org.gpudibs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Gives each test a pool of its own on a simulated DGX-1, and ends what the test started. */
abstract class PoolFixture {
  static final Path ROOT = Path.of(System.getProperty("test.root"));
  static final Path JAR = Path.of("gpudibs.jar").toAbsolutePath();
  static final Path JAVA_HOME = Path.of(System.getProperty("java.home"));
  static final String CLI = System.getProperty("test.cli");
  static final Duration LONG = Duration.ofMinutes(2);
  static final Request ONE = Request.gpus(1);
  static final Request ALL = Request.allGpus();

  @TempDir Path scratch;
  Pool pool;
  private final List<AutoCloseable> cleanUp = new ArrayList<>();

  @BeforeEach
  void openPool() {
    pool = keep(Pool.open(options()));
  }

  @AfterEach
  void cleanUp() throws Exception {
    Collections.reverse(cleanUp);
    for (AutoCloseable thing : cleanUp) {
      thing.close();
    }
  }

  Path stateDir() {
    return scratch.resolve("state");
  }

  PoolOptions options() {
    return PoolOptions.defaults().dir(stateDir()).simulate("dgx-1");
  }

  <T extends AutoCloseable> T keep(T thing) {
    cleanUp.add(thing);
    return thing;
  }

  Process keep(Process process) {
    cleanUp.add(() -> killTree(process));
    return process;
  }

  /** A keeper that outlived its `run` would write to the directory while JUnit deletes it. */
  private static void killTree(Process process) throws Exception {
    List<ProcessHandle> descendants =
        process.isAlive() ? process.descendants().collect(Collectors.toList()) : List.of();
    process.destroyForcibly().waitFor();
    descendants.forEach(ProcessHandle::destroyForcibly);
    // A zombie counts as alive until it is reaped, but has no command.
    eventually(() -> descendants.stream().allMatch(it -> it.info().command().isEmpty()));
  }

  Lease hold(Request request) {
    return keep(pool.tryAcquire(request).orElseThrow());
  }

  Process sleeper() throws IOException {
    return keep(new ProcessBuilder("sleep", "600").start());
  }

  List<LeaseState> states() {
    return pool.status().leases().stream().map(LeaseStatus::state).collect(Collectors.toList());
  }

  void awaitStates(LeaseState... states) throws Exception {
    eventually(() -> states().equals(List.of(states)));
  }

  Child start(List<String> command) throws IOException {
    ProcessBuilder builder = new ProcessBuilder(command);
    builder.environment().remove("JAVA_TOOL_OPTIONS");
    builder.environment().put("GPUDIBS_DIR", stateDir().toString());
    builder.environment().put("GPUDIBS_SIMULATE", "dgx-1");
    Child child = new Child(builder, scratch);
    keep(child.process);
    return child;
  }

  Child cli(String... args) throws IOException {
    return start(join(List.of(CLI), args));
  }

  /** A command line for a JVM that has the jar and the test classes, and checks every JNI call. */
  static List<String> java(String... args) throws IOException {
    return java(JAVA_HOME, args);
  }

  static List<String> java(Path home, String... args) throws IOException {
    String java = home.resolve("bin/java").toString();
    String classPath = JAR + ":" + JAR.resolveSibling("test-classes");
    List<String> command =
        new ArrayList<>(
            List.of(
                java,
                "-Xcheck:jni",
                "-XX:TieredStopAtLevel=1",
                "-XX:-UsePerfData",
                "-cp",
                classPath));
    if (featureVersion(home) >= 24) {
      command.add("--enable-native-access=ALL-UNNAMED");
    }
    return join(command, args);
  }

  /** Such as 21, for the JDK in this directory. */
  static int featureVersion(Path home) throws IOException {
    if (home.equals(JAVA_HOME)) {
      return Runtime.version().feature();
    }
    Process java = new ProcessBuilder(home + "/bin/java", "-fullversion").start();
    String version = new String(java.getErrorStream().readAllBytes(), UTF_8);
    return Integer.parseInt(version.replaceFirst("(?s).*version \"(\\d+).*", "$1"));
  }

  static List<String> join(List<String> first, String... more) {
    return Stream.concat(first.stream(), Stream.of(more)).collect(Collectors.toList());
  }

  static void eventually(Callable<Boolean> condition) throws Exception {
    long start = System.nanoTime();
    while (!condition.call()) {
      assertTrue(System.nanoTime() - start < LONG.toNanos(), "the condition never held");
      Thread.sleep(10);
    }
  }

  static void assertContains(String text, String... parts) {
    for (String part : parts) {
      assertTrue(text.contains(part), "no \"" + part + "\" in: " + text);
    }
  }

  static Throwable failure(Future<?> future) {
    return assertThrows(ExecutionException.class, future::get).getCause();
  }

  /** A call that another thread is making, and that has begun to wait. */
  static final class Waiter<T> extends FutureTask<T> {
    final Thread thread = new Thread(this);

    Waiter(Callable<T> call) throws Exception {
      super(call);
      thread.setDaemon(true);
      thread.start();
      eventually(
          () ->
              isDone()
                  || Stream.of(thread.getStackTrace())
                      .anyMatch(frame -> frame.getClassName().equals(Waits.class.getName())));
    }

    Throwable failure() {
      return PoolFixture.failure(this);
    }
  }
}
