package org.gpudibs;

import static java.time.Duration.ofHours;
import static java.time.Duration.ofMillis;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/** Changing a lease, giving part of it back, and idle timeouts. */
class UpdateTest extends PoolFixture {
  @Test
  void updateChangesOnlyWhatItNames() throws Exception {
    Lease lease = hold(ONE.name("train").note("old").timeLimit(ofHours(1)));
    lease.update(Update.empty().priority(-2).extendTimeLimit(ofHours(2)));
    assertEquals(-2, lease.info().priority());
    assertEquals(Optional.of(ofHours(3)), lease.info().timeLimit());
    assertEquals(Optional.of("old"), lease.info().note());
    assertEquals(1, pool.update("train", Update.empty().note("new 🌀").timeLimit(ofHours(5))));
    assertEquals(Optional.of("new 🌀"), lease.info().note());
    assertEquals(Optional.of(ofHours(5)), lease.info().timeLimit());
    lease.update(Update.empty().note("").noTimeLimit());
    assertEquals(Optional.empty(), lease.info().note());
    assertEquals(Optional.empty(), lease.info().timeLimit());
  }

  @Test
  void refusedUpdateChangesNothing() throws Exception {
    Lease lease = hold(ONE);
    Update note = Update.empty().note("new");
    for (Update wrong :
        List.of(note.set("gpus", "2"), note.term(ofHours(1)), note.extendTerm(ofHours(1)))) {
      assertThrows(GpuDibsException.InvalidRequest.class, () -> lease.update(wrong));
    }
    assertEquals(Optional.empty(), lease.info().note());
    assertEquals(0, pool.update("nobody", Update.empty()));
  }

  @Test
  void releasedDevicesLeaveTheGrantAndReachAWaiter() throws Exception {
    Lease lease = hold(Request.defaults().devices("0-3").name("train"));
    Lease waiter = keep(pool.submit(Request.defaults().devices("3")));
    lease.releaseDevices("2,3");
    assertEquals(List.of(0, 1), lease.indices());
    assertTrue(waiter.await(LONG));
    pool.releaseDevices("train", lease.uuids().get(0));
    assertEquals("1", lease.env().get("CUDA_VISIBLE_DEVICES"));
    assertThrows(GpuDibsException.InvalidRequest.class, () -> lease.releaseDevices("3"));
  }

  @Test
  void leaseCanBeChangedAfterItsPoolIsClosed() throws Exception {
    Lease lease = hold(Request.defaults().devices("0-1"));
    pool.close();
    lease.update(Update.empty().note("later"));
    lease.releaseDevices("0");
    assertEquals(List.of(1), lease.indices());
    assertEquals(Optional.of("later"), lease.info().note());
  }

  @Test
  void idleHolderIsAskedToStopForAWaiter() throws Exception {
    Path file = scratch.resolve("machine.json");
    String machine = "{'devices': [{'index': 0, 'uuid': 'GPU-0', 'name': 'T', 'utilization': 0}]}";
    Files.writeString(file, machine.replace('\'', '"'));
    Pool idle = keep(Pool.open(options().dir(scratch.resolve("idle")).simulate(file.toString())));
    Lease holder = keep(idle.acquire(ONE.idleTimeout(ofMillis(300))));
    assertEquals(Optional.of(ofMillis(300)), holder.info().idleTimeout());
    // A request of the holder's own process stops nothing.
    cli("run", "--dir", scratch + "/idle", "--simulate", file.toString(), "--", "true");
    assertEquals(StopCause.IDLE, holder.awaitStop(LONG).orElseThrow().cause());
  }
}
