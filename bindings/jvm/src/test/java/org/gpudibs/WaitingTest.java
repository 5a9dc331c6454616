package org.gpudibs;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import org.junit.jupiter.api.Test;

class WaitingTest extends PoolFixture {
  @Test
  void waiterStartsWhenTheHoldingJvmIsKilled() throws Exception {
    Child holder = start(java(Programs.Hold.class.getName()));
    holder.firstLine();
    Waiter<Lease> waiter = new Waiter<>(() -> pool.acquire(ALL));
    awaitStates(LeaseState.HELD, LeaseState.WAITING);
    holder.kill();
    assertEquals(8, keep(waiter.get()).indices().size());
  }

  @Test
  void javaAndTheCommandLineWaitInOneQueue() throws Exception {
    Lease holder = hold(ALL);
    Child first = cli("run", "-g", "8", "--", "cat");
    awaitStates(LeaseState.HELD, LeaseState.WAITING);
    Lease second = keep(pool.submit(ALL));
    assertEquals(OptionalInt.of(2), second.info().position());
    holder.close();
    awaitStates(LeaseState.HELD, LeaseState.WAITING);
    assertFalse(second.isGranted());
    first.process.getOutputStream().close();
    first.output(0);
    assertTrue(second.await(LONG));
  }

  @Test
  void interruptEndsAnAcquireAndWithdrawsIt() throws Exception {
    hold(ALL);
    Waiter<Lease> waiter = new Waiter<>(() -> pool.acquire(ONE));
    waiter.thread.interrupt();
    assertInstanceOf(InterruptedException.class, waiter.failure());
    assertEquals(List.of(LeaseState.HELD), states());
  }

  @Test
  void interruptedThreadAcquiresNothing() {
    Thread.currentThread().interrupt();
    assertThrows(InterruptedException.class, () -> pool.acquire(ONE));
    assertFalse(Thread.interrupted());
    assertEquals(List.of(), states());
  }

  @Test
  void awaitKeepsItsPlaceAfterATimeoutOrAnInterrupt() throws Exception {
    Lease holder = hold(ALL);
    Lease lease = keep(pool.submit(ONE));
    assertFalse(lease.await(Duration.ofMillis(10)));
    assertEquals(List.of(), lease.devices());
    Waiter<Boolean> waiter = new Waiter<>(() -> lease.await(LONG));
    waiter.thread.interrupt();
    assertInstanceOf(InterruptedException.class, waiter.failure());
    holder.close();
    lease.await();
    assertEquals(1, lease.attempt());
  }

  @Test
  void cancelEndsAnotherThreadsWait() throws Exception {
    hold(ALL);
    Lease lease = keep(pool.submit(ONE));
    Waiter<Boolean> waiter = new Waiter<>(() -> lease.await(LONG));
    lease.cancel();
    assertInstanceOf(GpuDibsException.Cancelled.class, waiter.failure());
  }

  @Test
  void closingALeaseEndsAnotherThreadsWait() throws Exception {
    hold(ALL);
    Lease lease = pool.submit(ONE);
    Waiter<Boolean> waiter = new Waiter<>(() -> lease.await(LONG));
    lease.close();
    assertInstanceOf(GpuDibsException.Ended.class, waiter.failure());
    assertEquals(List.of(LeaseState.HELD), states());
  }

  @Test
  void closingAPoolEndsOtherThreadsWaits() throws Exception {
    hold(ALL);
    Pool other = Pool.open(options());
    Waiter<Lease> acquire = new Waiter<>(() -> other.acquire(ONE));
    Waiter<Optional<Lease>> next = new Waiter<>(() -> other.next(LONG));
    other.close();
    assertInstanceOf(GpuDibsException.Cancelled.class, acquire.failure());
    assertInstanceOf(IllegalStateException.class, next.failure());
    assertEquals(List.of(LeaseState.HELD), states());
  }

  @Test
  void nextReportsEachGrantAndEndOnce() throws Exception {
    Lease first = keep(pool.submit(ALL));
    Lease second = keep(pool.submit(ALL));
    assertSame(first, pool.next(LONG).orElseThrow());
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));
    first.close();
    assertSame(second, pool.next(LONG).orElseThrow());
    assertTrue(second.isGranted());
    cli("release", "--force", second.id()).output(0);
    assertSame(second, pool.next(LONG).orElseThrow());
    assertThrows(GpuDibsException.Ended.class, second::isGranted);
  }

  @Test
  void nextLeavesOutWhatAWaitHasReturned() throws Exception {
    Lease first = keep(pool.submit(ALL));
    Lease second = keep(pool.submit(ALL.requeue(true).name("second")));
    assertTrue(first.isGranted());
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));
    first.close();
    second.await();
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));
    second.requeue();
    second.await();
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));

    second.holdFor(LONG);
    second.detach();
    Lease adopted = keep(pool.adopt("second"));
    assertTrue(adopted.isGranted());
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));
    pool.forceRelease(adopted.id());
    assertThrows(GpuDibsException.Ended.class, adopted::awaitStop);
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));
  }

  @Test
  void forcedReleaseIsLeftForNextToFind() throws Exception {
    Lease lease = hold(ONE);
    cli("release", "--force", lease.id()).output(0);
    assertTrue(lease.isGranted());
    assertSame(lease, pool.next(LONG).orElseThrow());
  }

  @Test
  void cancelKeepsAnImmediateGrantUnlessItIsStillForNextToReport() throws Exception {
    Lease reported = keep(pool.submit(ONE, "reported"));
    assertSame(reported, pool.next(LONG).orElseThrow());
    reported.cancel();
    keep(pool.submit(ONE, "unreported")).cancel();
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));
    assertTrue(reported.isGranted());
    keep(pool.submit(ONE)).cancel();
    assertEquals(List.of(LeaseState.HELD, LeaseState.HELD), states());
  }

  @Test
  void nextReportsEveryGrantOfALeaseWithUserData() throws Exception {
    Lease first = keep(pool.submit(ALL, "first"));
    Lease second = keep(pool.submit(ALL, "second"));
    assertTrue(first.isGranted());
    assertSame(first, pool.next(Duration.ZERO).orElseThrow());
    first.close();
    assertTrue(second.await(LONG));
    assertSame(second, pool.next(Duration.ZERO).orElseThrow());
    assertTrue(second.isGranted());
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));
  }

  @Test
  void nextLeavesOutWhatTheOwnerDidItself() throws Exception {
    Lease released = keep(pool.acquire(Request.gpus(4)));
    Lease closed = pool.submit(Request.gpus(4));
    keep(pool.submit(ALL)).cancel();
    released.release();
    closed.close();
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));
  }

  @Test
  void loopOverNextGetsEveryJobThatAnotherThreadSubmits() throws Exception {
    int jobs = 100;
    Waiter<Set<Object>> loop =
        new Waiter<>(
            () -> {
              Set<Object> done = new HashSet<>();
              while (done.size() < jobs) {
                try (Lease lease = pool.next(LONG).orElseThrow()) {
                  assertTrue(lease.isGranted());
                  assertTrue(done.add(lease.userData()));
                }
              }
              return done;
            });
    Set<Object> submitted = new HashSet<>();
    for (int job = 0; job < jobs; job++) {
      assertEquals(job, pool.submit(ONE, job).userData());
      submitted.add(job);
    }
    assertEquals(submitted, loop.get());
    assertEquals(List.of(), states());
  }

  @Test
  void nextAnswersAnInterrupt() throws Exception {
    Waiter<Optional<Lease>> waiter = new Waiter<>(() -> pool.next(LONG));
    waiter.thread.interrupt();
    assertInstanceOf(InterruptedException.class, waiter.failure());
  }

  @Test
  void closesThatRaceWithCallsNeverCrashTheJvm() throws Exception {
    assertEquals("", start(java(Programs.Races.class.getName())).output(0));
    assertEquals(List.of(), states());
  }
}
