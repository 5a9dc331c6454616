package org.gpudibs;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class FutureTest extends PoolFixture {
  private final Set<Thread> threadsBefore = new HashSet<>(Thread.getAllStackTraces().keySet());

  @Test
  void futureGetsItsLeaseWhenAnotherProcessIsKilled() throws Exception {
    Child holder = start(java(Programs.Hold.class.getName()));
    holder.firstLine();
    CompletableFuture<Lease> future = pool.acquireAsync(ALL);
    assertFalse(future.isDone());
    holder.kill();
    assertEquals(8, keep(future.get()).indices().size());
    assertFalse(future.cancel(true));
    assertEquals(List.of(LeaseState.HELD), states());
  }

  @Test
  void refusalFailsTheFuture() {
    assertInstanceOf(
        GpuDibsException.Impossible.class, failure(pool.acquireAsync(Request.gpus(9))));
  }

  @Test
  void threadRunsOnlyWhileAFutureWaits() throws Exception {
    Lease holder = keep(pool.acquireAsync(ALL).getNow(null));
    assertThrows(GpuDibsException.Busy.class, () -> pool.acquire(ONE, Duration.ofMillis(10)));
    assertEquals(Optional.empty(), holder.awaitStop(Duration.ofMillis(10)));
    assertEquals(Optional.empty(), pool.next(Duration.ofMillis(10)));
    assertEquals(List.of(), newThreads());

    CompletableFuture<Lease> future = pool.acquireAsync(ONE);
    Thread dispatcher = newThreads().get(0);
    assertTrue(dispatcher.isDaemon());
    future.cancel(false);
    dispatcher.join();

    pool.acquireAsync(ONE);
    dispatcher = newThreads().get(0);
    pool.close();
    dispatcher.join();
  }

  @Test
  void threadOutlivesAFullHeap() throws Exception {
    assertEquals("", start(java("-Xmx192m", Programs.FullHeap.class.getName())).output(0));
  }

  @Test
  void timeoutFailsEveryStageAndWithdrawsTheRequest() throws Exception {
    Lease holder = keep(pool.acquireAsync(ALL, Duration.ZERO).get());
    for (Duration timeout : List.of(Duration.ZERO, Duration.ofMillis(200))) {
      Throwable busy = failure(pool.acquireAsync(ONE, timeout).thenApply(Lease::indices));
      assertInstanceOf(GpuDibsException.Busy.class, busy);
      assertEquals(List.of(LeaseState.HELD), states());
    }
    CompletableFuture<Lease> inTime = pool.acquireAsync(ONE, LONG);
    holder.close();
    assertTrue(keep(inTime.get()).isGranted());
  }

  @Test
  void callbackThatBlocksAfterATimeoutDelaysNoOtherTimeout() throws Exception {
    hold(ALL);
    CompletableFuture<Throwable> second = new CompletableFuture<>();
    pool.acquireAsync(ONE, Duration.ofMillis(300))
        .whenComplete(
            (lease, busy) ->
                second.complete(failure(pool.acquireAsync(ONE, Duration.ofMillis(200)))));
    assertInstanceOf(GpuDibsException.Busy.class, second.get());
  }

  @Test
  void cancelReleasesTheUnseenGrantOfALaterAttempt() throws Exception {
    Lease lease = hold(Request.gpus(8).requeue(true));
    pool.drain("0");
    lease.requeue();
    assertEquals(1, lease.attempt());
    lease.onStop();
    pool.undrain("0");
    awaitStates(LeaseState.HELD);
    lease.cancel();
    assertEquals(List.of(), states());
  }

  @Test
  void cancelReleasesAGrantThatOnlyThePoolsThreadHasSeen() throws Exception {
    Lease holder = hold(ALL);
    Lease unseen = keep(pool.submit(ONE));
    List<Lease> seen =
        List.of(keep(pool.submit(ONE)), keep(pool.submit(ONE)), keep(pool.submit(ONE)));
    CompletableFuture<StopNotice> stop = unseen.onStop();
    holder.close();
    awaitStates(LeaseState.HELD, LeaseState.HELD, LeaseState.HELD, LeaseState.HELD);
    assertTrue(seen.get(0).isGranted());
    eventually(() -> !seen.get(1).devices().isEmpty());
    assertEquals(LeaseState.HELD, seen.get(2).info().state());
    seen.forEach(Lease::cancel);
    unseen.cancel();
    assertEquals(List.of(LeaseState.HELD, LeaseState.HELD, LeaseState.HELD), states());
    assertThrows(GpuDibsException.Cancelled.class, unseen::isGranted);
    assertInstanceOf(GpuDibsException.Cancelled.class, failure(stop));
  }

  @Test
  void pendingFuturesShareOneThreadAndAreServedInOrder() throws Exception {
    // A queue of 1,000 takes minutes in a debug build, so that is left to `make test-jdks`.
    int count = Integer.parseInt(System.getenv().getOrDefault("TEST_FUTURES", "100"));
    Lease holder = hold(ALL);
    Stream.generate(holder::onStop).limit(1000).forEach(stop -> assertFalse(stop.isDone()));
    List<CompletableFuture<Lease>> futures = repeat(count, ALL);
    assertEquals(1, newThreads().size());
    assertEquals(count + 1, states().size());
    holder.close();
    for (CompletableFuture<Lease> future : futures) {
      future.get().close();
    }
    assertEquals(List.of(), states());
  }

  @Test
  void futureThatIsGivenUpWithdrawsItsRequestBeforeItsCallbacksRun() throws Exception {
    hold(ALL);
    List<CompletableFuture<Lease>> futures = repeat(3, ONE);
    List<CompletableFuture<Integer>> leasesSeen = new ArrayList<>();
    futures.forEach(it -> leasesSeen.add(it.handle((lease, failure) -> states().size())));

    assertTrue(futures.get(0).cancel(false));
    assertEquals(3, leasesSeen.get(0).get());
    assertInstanceOf(TimeoutException.class, failure(futures.get(1).orTimeout(1, MILLISECONDS)));
    assertEquals(2, leasesSeen.get(1).get());
    assertNull(futures.get(2).completeOnTimeout(null, 1, MILLISECONDS).get());
    assertEquals(1, leasesSeen.get(2).get());
  }

  @Test
  void grantThatNobodyGetsIsReleased() throws Exception {
    Lease holder = hold(ALL);
    // Unlike cancel, this leaves the request in the queue, as if it had come just after the grant.
    pool.acquireAsync(ALL).obtrudeException(new TimeoutException());
    assertEquals(List.of(LeaseState.HELD, LeaseState.WAITING), states());
    holder.close();
    awaitStates();
  }

  @Test
  void cancelThatRacesWithTheGrantLeaksNothing() throws Exception {
    long delayNanos = 1_000_000;
    for (int round = 0; round < 200; round++) {
      Lease holder = pool.acquire(ALL, LONG);
      CompletableFuture<Lease> future = pool.acquireAsync(ALL);
      holder.close();
      LockSupport.parkNanos(delayNanos);
      // The delay homes in on the moment of the grant, however fast the machine is.
      if (future.cancel(false)) {
        delayNanos += delayNanos / 8 + 1;
      } else {
        assertTrue(future.get().isGranted());
        future.get().close();
        delayNanos -= delayNanos / 8;
      }
    }
    awaitStates();
  }

  @Test
  void callbacksThatBlockOrThrowHoldUpNoOtherFuture() throws Exception {
    Lease holder = hold(ALL);
    CompletableFuture<Void> letGo = new CompletableFuture<>();
    keep(() -> letGo.complete(null));
    CountDownLatch blocked = new CountDownLatch(20);
    for (CompletableFuture<Lease> future : repeat(20, ALL)) {
      future.thenAccept(
          lease -> {
            lease.close();
            blocked.countDown();
            // A plain block, for which no ForkJoinPool would add a thread.
            while (!letGo.isDone()) {
              LockSupport.parkNanos(10_000_000);
            }
          });
    }
    CompletableFuture<Void> thrown =
        pool.acquireAsync(ALL)
            .thenAccept(
                lease -> {
                  lease.close();
                  throw new StackOverflowError();
                });
    CompletableFuture<Lease> nested =
        pool.acquireAsync(ALL)
            .thenApply(
                lease -> {
                  CompletableFuture<Lease> inner = pool.acquireAsync(ONE);
                  lease.close();
                  return inner.join();
                });
    holder.close();
    // A thread in get() may run callbacks itself.
    blocked.await();
    assertInstanceOf(StackOverflowError.class, failure(thrown));
    assertEquals(1, keep(nested.get()).indices().size());
  }

  @Test
  void closingThePoolWithdrawsPendingFuturesAndKeepsGrantedLeases() throws Exception {
    Pool other = keep(Pool.open(options()));
    Lease held = keep(other.acquireAsync(ALL).get());
    List<CompletableFuture<Lease>> pending =
        List.of(other.acquireAsync(ONE), other.acquireAsync(ALL));
    other.close();
    assertEquals(List.of(LeaseState.HELD), states());
    pending.forEach(it -> assertInstanceOf(GpuDibsException.Cancelled.class, failure(it)));
    assertTrue(held.isGranted());
    assertThrows(IllegalStateException.class, () -> other.acquireAsync(ONE));
  }

  @Test
  void requestThatAnOperatorEndsFailsItsFuture() throws Exception {
    hold(ALL);
    CompletableFuture<Lease> future = pool.acquireAsync(ONE);
    cli("release", "--force", pool.status().leases().get(1).id()).output(0);
    assertInstanceOf(GpuDibsException.Ended.class, failure(future));
  }

  @Test
  void onStopTellsOfEachAttemptsStop() throws Exception {
    Lease holder = hold(ONE.requeue(true).grace(LONG));
    holder.onStop().cancel(true);
    CompletableFuture<StopNotice> first = holder.onStop();
    assertFalse(first.isDone());
    cli("evict", holder.id()).output(0);
    assertEquals(StopCause.EVICTED, first.get().cause());
    assertTrue(holder.onStop().isDone());

    holder.requeue();
    CompletableFuture<StopNotice> second = holder.onStop();
    assertTrue(holder.await(LONG));
    assertFalse(second.isDone());
    pool.suspend(holder.id());
    assertEquals(StopCause.SUSPENDED, second.get().cause());
  }

  @Test
  void onStopFailsHoweverTheLeaseEnds() {
    List<Lease> leases = List.of(hold(ONE), hold(ONE), hold(ONE), hold(ONE));
    List<CompletableFuture<StopNotice>> stops = new ArrayList<>();
    leases.forEach(lease -> stops.add(lease.onStop()));
    leases.get(0).close();
    leases.get(1).release();
    leases.get(2).detach();
    pool.forceRelease(leases.get(3).id());
    stops.forEach(stop -> assertInstanceOf(GpuDibsException.Ended.class, failure(stop)));
    assertThrows(IllegalStateException.class, leases.get(0)::onStop);
  }

  @Test
  void onStopOutlivesThePool() throws Exception {
    Pool other = keep(Pool.open(options()));
    Lease early = keep(other.acquire(ONE));
    Lease late = keep(other.acquire(ONE));
    CompletableFuture<StopNotice> stop = early.onStop();
    Thread dispatcher = newThreads().get(0);
    other.close();
    pool.evict(early.id());
    assertEquals(StopCause.EVICTED, stop.get().cause());
    dispatcher.join();

    stop = late.onStop();
    pool.evict(late.id());
    assertEquals(StopCause.EVICTED, stop.get().cause());
  }

  @Test
  void futuresWaitsAndNextEachLearnOfTheirOwn() throws Exception {
    Lease holder = hold(ALL);
    Waiter<Lease> blocking = new Waiter<>(() -> pool.acquire(ONE));
    Waiter<Optional<Lease>> next = new Waiter<>(() -> pool.next(LONG));
    CompletableFuture<Lease> future = pool.acquireAsync(ONE);
    Lease submitted = keep(pool.submit(ONE, "job"));
    Waiter<Boolean> awaiting = new Waiter<>(() -> submitted.await(LONG));
    holder.close();
    keep(blocking.get());
    Lease acquired = keep(future.get());
    assertTrue(awaiting.get());
    assertSame(submitted, next.get().orElseThrow());
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));

    CompletableFuture<StopNotice> stop = acquired.onStop();
    Waiter<StopNotice> awaitingStop = new Waiter<>(acquired::awaitStop);
    pool.evict(acquired.id());
    assertEquals(stop.get().deadline(), awaitingStop.get().deadline());
    assertSame(acquired, pool.next(LONG).orElseThrow());
    assertEquals(Optional.empty(), pool.next(Duration.ZERO));
  }

  private List<CompletableFuture<Lease>> repeat(int count, Request request) {
    return Stream.generate(() -> pool.acquireAsync(request))
        .limit(count)
        .collect(Collectors.toList());
  }

  /** The threads that the binding has started during this test. */
  private List<Thread> newThreads() {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> !threadsBefore.contains(thread) && thread.getName().startsWith("gpudibs"))
        .collect(Collectors.toList());
  }
}
