package org.gpudibs.spark;

import static org.gpudibs.spark.Needs.DRIVER;
import static org.gpudibs.spark.Needs.WORKER;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.FutureTask;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.gpudibs.LeaseStatus;
import org.gpudibs.Pool;
import org.gpudibs.PoolOptions;
import org.gpudibs.Request;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The plugin's logic on a real pool, called as Spark calls it. */
class BookingsTest {
  @TempDir Path dir;
  private final Map<String, String> conf = new HashMap<>();
  private Bookings bookings = new Bookings(Launch.current());
  private Pool pool;

  @BeforeEach
  void openPool() throws Exception {
    Files.writeString(dir.resolve("config.toml"), "[resources]\nfpga = [\"f1\", \"f2\"]\n");
    pool = Pool.open(PoolOptions.defaults().dir(dir).simulate("dgx-1"));
    set("dir", dir.toString());
    set("simulate", "dgx-1");
    set("timeout", "0");
    set("prefer", "0-7");
  }

  @AfterEach
  void closePool() throws InterruptedException {
    leases(LeaseStatus::id).forEach(pool::forceRelease);
    // A keeper that is still running would write to the directory while JUnit deletes it.
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (thread.getName().startsWith("gpudibs-keep-")) {
        thread.join(10_000);
      }
    }
    pool.close();
  }

  @Test
  void firstCallBooksEveryManagedKindAndLeavesTheRestToSpark() throws Exception {
    want(WORKER, "gpu", 2);
    want(WORKER, "fpga", 1);
    want(WORKER, "tpu", 1);
    assertEquals(Optional.empty(), ask(WORKER, "tpu"));
    assertEquals(List.of(List.of("f1")), leases(it -> it.booked().resources().get(0).addresses()));
    assertEquals(Optional.of(List.of("f1")), ask(WORKER, "fpga"));
    assertEquals(Optional.of(List.of("0", "1")), ask(WORKER, "gpu"));
    assertEquals(List.of(2), leases(LeaseStatus::gpus));
  }

  @Test
  void shortageOfOneKindBooksNothingAndNamesTheHolder() throws Exception {
    pool.tryAcquire(Request.gpus(0).set("resource", "fpga=2")).orElseThrow();
    want(WORKER, "gpu", 1);
    want(WORKER, "fpga", 1);
    set("timeout", "100ms");
    assertRefused(WORKER, "gpu", "pid " + ProcessHandle.current().pid());
    assertEquals(List.of(0), leases(LeaseStatus::gpus));
  }

  @Test
  void nothingIsBookedForExecutorsOrUnmanagedResources() throws Exception {
    want("spark.executor", "gpu", 1);
    want(WORKER, "tpu", 1);
    want(WORKER, "gpu", 0);
    assertEquals(Optional.empty(), ask("spark.executor", "gpu"));
    assertEquals(Optional.empty(), ask(WORKER, "tpu"));
    assertEquals(List.of(), leases(LeaseStatus::id));
  }

  @Test
  void whatTheResourcesFileListsIsNotBooked() throws Exception {
    String listing =
        "[{'id':{'componentName':'spark.worker','resourceName':'gpu'},'addresses':['0']}]";
    Path file = Files.writeString(dir.resolve("listed.json"), listing.replace('\'', '"'));
    conf.put("spark.worker.resourcesFile", file.toString());
    want(WORKER, "gpu", 1);
    want(WORKER, "fpga", 2);
    assertEquals(Optional.of(List.of("f1", "f2")), ask(WORKER, "fpga"));
    assertEquals(List.of(0), leases(LeaseStatus::gpus));
  }

  @Test
  void badConfigDoesNotPassAResourceToSpark() throws Exception {
    Files.writeString(dir.resolve("config.toml"), "[resources\n");
    want(WORKER, "fpga", 1);
    assertRefused(WORKER, "fpga", "config.toml");
  }

  @Test
  void driverKeepsItsLeaseUntilItNeedsMore() throws Exception {
    set("restart-window", "1m");
    want(DRIVER, "gpu", 2);
    assertEquals(ask(DRIVER, "gpu"), ask(DRIVER, "gpu"));
    List<String> first = leases(LeaseStatus::id);
    want(DRIVER, "gpu", 1);
    assertEquals(Optional.of(List.of("0")), ask(DRIVER, "gpu"));
    assertEquals(first, leases(LeaseStatus::id));
    want(DRIVER, "gpu", 8);
    assertEquals(8, ask(DRIVER, "gpu").orElseThrow().size());
    assertEquals(List.of(8), leases(LeaseStatus::gpus));
  }

  @Test
  void driverAsksAgainIfItsLeaseWasTakenAway() throws Exception {
    want(DRIVER, "gpu", 1);
    Optional<List<String>> first = ask(DRIVER, "gpu");
    leases(LeaseStatus::id).forEach(pool::forceRelease);
    pool.tryAcquire(Request.defaults().devices("0")).orElseThrow();
    assertNotEquals(first, ask(DRIVER, "gpu"));
  }

  @Test
  void workersOfOneJvmGetALeaseEachAndAStoppedOnesIsReused() throws Exception {
    want(WORKER, "gpu", 2);
    set("name", "w");
    FutureTask<Optional<List<String>>> first = new FutureTask<>(() -> ask(WORKER, "gpu"));
    Thread stopped = new Thread(first);
    stopped.start();
    stopped.join();
    assertEquals(first.get(), ask(WORKER, "gpu"));
    assertEquals(Optional.of(List.of("2", "3")), ask(WORKER, "gpu"));
    assertEquals(List.of("w", "w#2"), leases(lease -> lease.name().orElseThrow()));
  }

  @Test
  void neighboursNumberADefaultNameButNotAGivenOne() throws Exception {
    want(WORKER, "gpu", 1);
    set("note", "night shift");
    for (int started = 0; started < 2; started++) {
      bookings = new Bookings(LaunchTest.worker(""));
      ask(WORKER, "gpu");
    }
    String name = "spark-worker:/spark/work:8081";
    assertEquals(List.of(name, name + "#2"), leases(lease -> lease.name().orElseThrow()));
    assertEquals(
        Optional.of("spark worker ip:8081; night shift"), leases(LeaseStatus::note).get(0));
    set("name", name);
    assertRefused(WORKER, "gpu", "still has its owner");
  }

  @Test
  void requestKeysApplyAndBadOnesAreRefused() throws Exception {
    want(WORKER, "gpu", 2);
    set("devices", "5-6");
    assertEquals(Optional.of(List.of("5", "6")), ask(WORKER, "gpu"));
    set("modle", "V100");
    assertRefused(WORKER, "gpu", "did you mean \"model\"");
    set("requeue", "true");
    assertRefused(WORKER, "gpu", "have a supervisor start it again");
    set("gpus", "3");
    assertRefused(WORKER, "gpu", "set only the amount");
    set("timeout", "soon");
    assertRefused(WORKER, "gpu", "spark.gpudibs.timeout");
  }

  @Test
  void driverBooksAGangOfSeveralGroups() throws Exception {
    want(DRIVER, "gpu", 1);
    set("gang", "a:members=2,gpus=1 b:members=1,gpus=3");
    ask(DRIVER, "gpu");
    assertEquals(List.of(3), leases(LeaseStatus::placeholders));
  }

  @Test
  void unknownCudaOrderIsRefusedWithTheRemedy() throws Exception {
    String mixed = pool.machineJson().replaceFirst("\"name\": \"", "\"name\": \"Another ");
    set("simulate", Files.writeString(dir.resolve("mixed.json"), mixed).toString());
    want(DRIVER, "gpu", 1);
    assertRefused(DRIVER, "gpu", "CUDA_DEVICE_ORDER=PCI_BUS_ID");
    assertEquals(List.of(), leases(LeaseStatus::id));
  }

  private void set(String key, String value) {
    conf.put(Needs.PREFIX + key, value);
  }

  private void want(String component, String resource, int amount) {
    conf.put(component + ".resource." + resource + ".amount", String.valueOf(amount));
  }

  private Optional<List<String>> ask(String component, String resource) throws Exception {
    return bookings.addresses(component, resource, Map.copyOf(conf));
  }

  private <T> List<T> leases(Function<LeaseStatus, T> field) {
    return pool.status().leases().stream().map(field).collect(Collectors.toList());
  }

  private void assertRefused(String component, String resource, String explanation) {
    String message =
        assertThrows(RuntimeException.class, () -> ask(component, resource)).getMessage();
    assertTrue(message.contains(explanation), message);
  }
}
