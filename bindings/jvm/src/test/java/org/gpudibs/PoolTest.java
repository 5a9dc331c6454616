package org.gpudibs;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

class PoolTest extends PoolFixture {
  @Test
  void leasesGetDifferentGpusAndGiveThemBackWhenClosed() throws Exception {
    try (Lease first = pool.acquire(Request.gpus(6), LONG);
        Lease second = pool.acquire(Request.gpus(2))) {
      assertEquals(6, first.indices().size());
      assertEquals(2, second.uuids().size());
      assertTrue(Collections.disjoint(first.uuids(), second.uuids()));
      assertEquals(Optional.empty(), pool.tryAcquire(ONE));
    }
    assertEquals(8, hold(ALL).devices().size());
  }

  @Test
  void timeoutNamesTheHolderAndLeavesNothingQueued() {
    hold(ALL);
    for (Duration timeout :
        List.of(
            Duration.ofSeconds(-1), Duration.ZERO, Duration.ofNanos(1), Duration.ofMillis(120))) {
      long start = System.nanoTime();
      Exception busy = assertThrows(GpuDibsException.Busy.class, () -> pool.acquire(ONE, timeout));
      assertTrue(System.nanoTime() - start >= timeout.toNanos());
      assertContains(busy.getMessage(), "pid " + ProcessHandle.current().pid());
      assertEquals(List.of(LeaseState.HELD), states());
    }
  }

  @Test
  void eachKindOfFailureHasItsClass() throws Exception {
    assertThrows(GpuDibsException.Impossible.class, () -> pool.acquire(Request.gpus(9)));
    assertThrows(GpuDibsException.Impossible.class, () -> pool.tryAcquire(Request.gpus(9)));
    assertThrows(GpuDibsException.InvalidRequest.class, () -> Pool.open(options().set("x", "y")));
    Files.writeString(stateDir().resolve("config.toml"), "order = [");
    assertThrows(GpuDibsException.BadConfig.class, () -> pool.submit(ONE));
  }

  @Test
  void badValuesAreRefusedAndChangeNothing() {
    for (Request bad :
        List.of(Request.gpus(-1), ONE.minGpuMem(-1), ONE.minGpuMem("20"), ONE.set("", ""))) {
      assertThrows(GpuDibsException.InvalidRequest.class, () -> pool.submit(bad), bad.toString());
    }
    Exception typo =
        assertThrows(
            GpuDibsException.InvalidRequest.class, () -> pool.submit(ONE.set("modle", "x")));
    assertContains(typo.getMessage(), "model");
    assertThrows(GpuDibsException.InvalidArgument.class, () -> ONE.note("a\0b"));
    assertThrows(NullPointerException.class, () -> ONE.note(null));
    assertThrows(NullPointerException.class, () -> pool.submit(null));
    assertThrows(NullPointerException.class, () -> pool.acquire(ONE, null));
    assertEquals(List.of(), states());
  }

  @Test
  void requestKeysReachTheLibrary() {
    assertEquals(List.of(2, 3, 5), hold(Request.defaults().devices("2-3", "5")).indices());
    assertEquals(List.of(7), hold(ONE.prefer("7").model("v100").ignoreUnmanaged(true)).indices());
    Lease exported = hold(ONE.exportUuids(true).minGpuMem(1L << 30));
    assertEquals(exported.uuids().get(0), exported.env().get("CUDA_VISIBLE_DEVICES"));
    for (Request never : List.of(ONE.model("H100"), ONE.minGpuMem("1T"), ONE.minGpuMem(1L << 40))) {
      assertThrows(GpuDibsException.Impossible.class, () -> pool.submit(never));
    }
    assertEquals("Request[gpus=1 note=a=b]", ONE.note("a=b").toString());
    assertEquals("Request[gpus=1]", ONE.toString());
  }

  @Test
  void sharesAndHostResourcesAreBookedAndTyped() throws Exception {
    Files.createDirectories(stateDir());
    Files.writeString(stateDir().resolve("config.toml"), "[resources]\nfpga = ['f1', 'f2']");
    Lease lease =
        hold(
            ONE.gpuMem("4G").cpus(0.5).hostMem(512L << 20).disk("2M").ports(2).resource("fpga", 1));
    Sizes booked = lease.info().booked();
    assertEquals(OptionalLong.of(4L << 30), booked.gpuMemBytes());
    assertEquals(OptionalLong.of(500), booked.millicpus());
    Sizes payload = lease.sizes().orElseThrow();
    assertEquals(OptionalLong.of(480L << 20), payload.hostMemBytes());
    assertEquals(OptionalLong.of(1L << 20), payload.diskBytes());
    assertEquals(2, payload.ports().size());
    assertEquals(List.of("f1"), payload.resources().get(0).addresses());
    assertEquals(List.of("f2"), pool.status().resources().get(0).free());
    double total = lease.devices().get(0).memoryTotal().orElseThrow();
    assertEquals(payload.gpuMemBytes().orElseThrow() / total, lease.gpuMemFraction(), 0.01);
    assertEquals(OptionalLong.empty(), hold(ONE).sizes().orElseThrow().millicpus());
    assertThrows(GpuDibsException.InvalidRequest.class, () -> pool.submit(ONE.cpus(Double.NaN)));
  }

  @Test
  void reservedLeaseIsAdoptedByName() {
    Lease first = hold(ONE.name("worker").restartWindow(Duration.ofHours(1)));
    assertThrows(GpuDibsException.InUse.class, () -> pool.adopt("worker"));
    first.detach();
    assertEquals(List.of(LeaseState.RESERVED), states());
    Lease adopted = keep(pool.adopt("worker"));
    assertEquals(first.id(), adopted.id());
    assertEquals(first.uuids(), adopted.uuids());
  }

  @Test
  void innerLeaseDrawsOnItsOuterOne() {
    Lease outer = hold(Request.defaults().devices("6"));
    Lease inner = hold(ONE.within(outer.id()));
    assertEquals(List.of(6), inner.indices());
    assertEquals(Optional.of(outer.id()), inner.within());
    assertEquals(Optional.empty(), outer.within());
  }

  @Test
  void statusIsTyped() {
    Lease held = hold(Request.defaults().devices("1").note("first"));
    Lease waiting = keep(pool.submit(ALL));
    Status status = pool.status();
    assertEquals(stateDir(), status.dir());
    assertEquals(Optional.of("dgx-1"), status.simulated());
    assertContains(status.json(), held.id());

    DeviceStatus device = status.devices().get(1);
    assertEquals(DeviceState.HELD, device.state());
    assertEquals(OptionalInt.of(1), device.index());
    assertEquals(List.of(held.id()), device.leases());
    assertEquals(held.devices().get(0).memoryTotal(), device.memoryTotal());
    assertContains(device.name(), "V100");
    assertEquals(device, pool.devices().get(1));
    assertNotEquals(device, pool.devices().get(0));

    LeaseStatus holder = status.leases().get(0);
    assertEquals(ProcessHandle.current().pid(), holder.pid());
    assertEquals(Optional.of("first"), holder.note());
    assertEquals(held.uuids(), holder.devices());
    assertEquals(OptionalInt.empty(), holder.position());
    assertTrue(Duration.between(holder.since(), Instant.now()).abs().compareTo(LONG) < 0);

    LeaseStatus waiter = status.leases().get(1);
    assertEquals(waiting.id(), waiter.id());
    assertEquals(LeaseState.WAITING, waiter.state());
    assertEquals(OptionalInt.of(1), waiter.position());
    assertEquals(Optional.empty(), waiter.note());
    assertTrue(waiter.reason().isPresent());
  }

  @Test
  void everyAccessorOfEveryRecordFindsItsField() throws Exception {
    Lease lease = hold(ONE);
    lease.attach(sleeper().pid());
    for (Value record :
        List.of(
            pool.status(),
            pool.devices().get(0),
            lease.devices().get(0),
            lease.info(),
            lease.info().survivors().get(0),
            pool.forceRelease(lease.id()).get(0))) {
      for (Method accessor : record.getClass().getDeclaredMethods()) {
        if (Modifier.isPublic(accessor.getModifiers()) && accessor.getParameterCount() == 0) {
          assertTrue(accessor.invoke(record) != null, accessor.toString());
        }
      }
    }
  }

  @Test
  void emojiSurviveInBothDirections() throws Exception {
    String note = "🚀 größer 訓練";
    assertEquals(Optional.of(note), hold(ONE.note(note)).info().note());
    assertContains(cli("status", "--json").output(0), note);
    Exception failure = assertThrows(GpuDibsException.class, () -> pool.submit(ONE.set("🚀", "1")));
    assertContains(failure.getMessage(), "🚀");
  }

  @Test
  void anotherProcessesLeaseIsAttachedToAndReleasedById() throws Exception {
    String id = start(java(Programs.Hold.class.getName())).firstLine();
    pool.attach(id, sleeper().pid());
    assertFalse(pool.release(id).get(0).ended());
    assertTrue(pool.forceRelease(id).get(0).ended());
    assertEquals(List.of(), pool.release(id));
  }

  @Test
  void optionsReachTheLibrary() throws Exception {
    Process owner = sleeper();
    Pool other = keep(Pool.open(options().owner(owner.pid()).command("trainer").lockTimeout(LONG)));
    LeaseStatus info = keep(other.acquire(ONE)).info();
    assertEquals(owner.pid(), info.pid());
    assertEquals("trainer", info.program());
    assertEquals(stateDir(), other.dir());
  }

  @Test
  void machineJsonCanBeSimulated() throws Exception {
    Path machine = Files.writeString(scratch.resolve("machine.json"), pool.machineJson());
    Pool copy =
        keep(Pool.open(options().dir(scratch.resolve("copy")).simulate(machine.toString())));
    assertEquals(Optional.of(machine.toString()), copy.simulated());
    assertEquals(hold(ALL).uuids(), keep(copy.acquire(ALL)).uuids());
  }

  @Test
  void unknownConfigKeyIsAWarning() throws Exception {
    hold(ONE);
    Files.writeString(stateDir().resolve("config.toml"), "colour = 1");
    hold(ONE);
    assertContains(pool.configWarnings().get(0), "colour");
  }

  @Test
  void checkConfigThrowsForABadConfigAlone() throws Exception {
    hold(ONE);
    Files.writeString(stateDir().resolve("config.toml"), "colour = 1");
    pool.checkConfig();
    Files.writeString(stateDir().resolve("config.toml"), "[resources");
    assertThrows(GpuDibsException.BadConfig.class, pool::checkConfig);
  }

  @Test
  void textHelpersAreTheLibrarys() {
    assertEquals(Duration.ofMinutes(90), GpuDibs.parseDuration("1h30m"));
    assertThrows(GpuDibsException.InvalidRequest.class, () -> GpuDibs.parseDuration("soon"));
    assertFalse(GpuDibs.printable("a\033[2J").contains("\033"));
  }
}
