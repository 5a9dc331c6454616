package org.gpudibs;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.abort;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/** No wait keeps the JVM's own schedulers from running the task that would end it. */
class SchedulerTest extends PoolFixture {
  private static final String CROWD = Crowd.class.getName();
  private static final String FOUR_CORES = "-XX:ActiveProcessorCount=4";
  private static final String[] WAITS = {
    "acquire", "await", "next", "awaitStop", "awaitStopAfterClose", "start"
  };

  @Test
  void waitsLeaveTheCommonPoolAThread() throws Exception {
    assertAllEnd(java(FOUR_CORES, CROWD, "common"));
  }

  @Test
  void waitsFreeAVirtualThreadsCarrier() throws Exception {
    // Up to Java 23, the property prints the stack of a thread that parks inside a monitor.
    assertAllEnd(
        java(
            jdkWithVirtualThreads(),
            FOUR_CORES,
            "-Djdk.tracePinnedThreads=full",
            CROWD,
            "virtual"));
  }

  @Test
  void poolWithNoSpareThreadStillWaitsAndSaysWhatToDo() throws Exception {
    String noSpares = "-Djava.util.concurrent.ForkJoinPool.common.maximumSpares=0";
    Child crowd = start(java(FOUR_CORES, noSpares, CROWD, "common", "acquireAndClose"));
    crowd.firstLine();
    crowd.process.getOutputStream().close();
    assertContains(crowd.output(0), "no spare thread", "acquireAsync", "acquireAndClose\n");
  }

  private void assertAllEnd(List<String> command) throws Exception {
    assertEquals(String.join("\n", WAITS) + "\n", start(join(command, WAITS)).output(0));
    assertEquals(List.of(), states());
  }

  /** This JDK if it will do, or else the oldest that will, since later ones pin less. */
  private static Path jdkWithVirtualThreads() throws IOException {
    if (Runtime.version().feature() >= 21) {
      return JAVA_HOME;
    }
    TreeMap<Integer, Path> found = new TreeMap<>();
    for (Path parent : List.of(ROOT.resolve("build/jdk"), Path.of("/usr/lib/jvm"))) {
      for (File dir : Files.isDirectory(parent) ? parent.toFile().listFiles() : new File[0]) {
        if (new File(dir, "bin/java").canExecute()) {
          found.put(featureVersion(dir.toPath()), dir.toPath());
        }
      }
    }
    Integer version = found.ceilingKey(21);
    return version == null
        ? abort("needs JDK 21 or later: run `make build/jdk/21/ready`")
        : found.get(version);
  }
}
