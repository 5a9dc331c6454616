package org.gpudibs;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** Drains, history, metrics and the doctor. */
class OperationsTest extends PoolFixture {
  @Test
  void drainedDeviceIsGrantedOnlyAfterItsUndrain() throws Exception {
    pool.drain("3", "new fan 🌀");
    pool.drain("4");
    assertEquals(DeviceState.DRAINED, pool.devices().get(4).state());
    Lease waiter = keep(pool.submit(Request.defaults().devices("3")));
    assertContains(waiter.info().toString(), "new fan 🌀");
    pool.undrain("3-4");
    assertTrue(waiter.await(LONG));
    assertThrows(GpuDibsException.class, () -> pool.drain("99"));
  }

  @Test
  void historyTellsWhoHeldWhatAndHowItEnded() throws Exception {
    Lease share = hold(ONE.gpuMem("25%").name("quarter"));
    assertEquals(0.25, share.info().chargedGpus(), 0.001);
    pool.evict(share.id());
    eventually(() -> pool.history().users().stream().anyMatch(user -> user.gpuHours() > 0));
    share.close();

    History history = pool.history(LONG);
    assertEquals(List.of(), pool.historySummary().events());
    assertEquals(history.users().size(), pool.historySummary(LONG).users().size());
    List<Event> events = history.events();
    assertEquals(
        List.of(EventKind.GRANT, EventKind.EVICT),
        events.stream().map(Event::kind).collect(Collectors.toList()));
    assertEquals(Optional.empty(), events.get(0).held());
    Event end = events.get(1);
    assertEquals(Optional.of(share.id()), end.lease());
    assertEquals(Optional.of("quarter"), end.name());
    assertEquals(Optional.of(StopCause.EVICTED), end.cause());
    assertEquals(0.25, end.gpus(), 0.001);
    assertTrue(end.held().orElseThrow().compareTo(Duration.ZERO) > 0);
    GpuHours queue = history.queues().get(0);
    assertEquals(
        List.of("default", 1, 0, 1),
        List.of(queue.name(), queue.leases(), queue.crashes(), queue.evictions()));
    assertThrows(GpuDibsException.InvalidArgument.class, () -> pool.history(LONG.negated()));
  }

  @Test
  void metricsFollowThePool() {
    String idle = pool.metrics();
    assertContains(idle, "# TYPE gpudibs_", pool.devices().get(7).uuid());
    hold(ONE);
    assertNotEquals(idle, pool.metrics());
  }

  @Test
  void deviceListsItsProcessesWithTheirLeases() throws Exception {
    long self = ProcessHandle.current().pid();
    String machine =
        "{'devices': [{'index': 0, 'uuid': 'GPU-0', 'name': 'Test',"
            + " 'processes': [{'pid': SELF, 'memory': 4096}]}]}";
    Path file = scratch.resolve("machine.json");
    Files.writeString(file, machine.replace('\'', '"').replace("SELF", "" + self));
    Pool busy = keep(Pool.open(options().dir(scratch.resolve("busy")).simulate(file.toString())));
    Lease lease = keep(busy.acquire(ONE, Duration.ZERO));
    DeviceProcess process = busy.devices().get(0).processes().get(0);
    assertEquals(self, process.pid());
    assertEquals(Optional.of(lease.id()), process.lease());
    assertEquals(OptionalLong.of(4096), process.memoryUsed());
  }

  @Test
  void doctorFindsABadConfigAndGivesARemedy() throws Exception {
    hold(ONE).close();
    assertEquals(List.of(), problems());
    Files.writeString(stateDir().resolve("config.toml"), "[queues\n");
    Finding problem = problems().get(0);
    assertContains(problem.message(), "config.toml");
    assertTrue(problem.remedy().isPresent());
  }

  private List<Finding> problems() {
    return GpuDibs.diagnose(options()).stream()
        .filter(finding -> finding.severity() == Severity.PROBLEM)
        .collect(Collectors.toList());
  }
}
