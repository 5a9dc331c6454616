package org.gpudibs;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.TimeUnit;

/**
 * Far more tasks than there are threads to carry them, each waiting for what another task must do.
 * The arguments are the kind of thread, and the waits to try. It prints each wait that came
 * through.
 */
final class Crowd {
  private static final int TASKS = 64;
  private static final Duration LONG = Duration.ofMinutes(10);

  private final Pool pool;
  private final Executor executor;

  private Crowd(Pool pool, Executor executor) {
    this.pool = pool;
    this.executor = executor;
  }

  public static void main(String[] args) throws Exception {
    Executor executor =
        args[0].equals("virtual")
            ? (ExecutorService)
                Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
            : ForkJoinPool.commonPool();
    for (String wait : List.of(args).subList(1, args.length)) {
      // A new pool has no thread yet.
      try (Pool pool = Pool.open()) {
        Crowd.class.getDeclaredMethod(wait).invoke(new Crowd(pool, executor));
      }
      System.out.println(wait);
    }
  }

  void acquire() throws Exception {
    holdBriefly(() -> pool.acquire(Request.gpus(1)));
  }

  void await() throws Exception {
    holdBriefly(
        () -> {
          Lease lease = pool.submit(Request.gpus(1));
          lease.await();
          return lease;
        });
  }

  void next() throws Exception {
    wakeAll(
        () -> pool.next(LONG).orElseThrow().id(),
        () -> {
          for (int i = 0; i < TASKS; i++) {
            pool.submit(Request.gpus(1).gpuMem("1G"));
          }
          return null;
        });
    pool.status().leases().forEach(lease -> pool.forceRelease(lease.id()));
  }

  void awaitStop() throws Exception {
    try (Lease lease = pool.acquire(Request.gpus(1))) {
      wakeAll(lease::awaitStop, () -> pool.evict(lease.id()));
    }
  }

  void awaitStopAfterClose() throws Exception {
    try (Pool other = Pool.open();
        Lease lease = pool.acquire(Request.gpus(1))) {
      pool.close();
      wakeAll(lease::awaitStop, () -> other.evict(lease.id()));
    }
  }

  void start() throws Exception {
    ProcessBuilder shared = new ProcessBuilder("true");
    try (Lease lease = pool.acquire(Request.gpus(1))) {
      wakeAll(() -> lease.start(shared).waitFor(), () -> null);
    }
  }

  /** No task needs another, so all end once stdin does, even if there is no spare thread. */
  void acquireAndClose() throws Exception {
    Lease holder = pool.acquire(Request.allGpus());
    List<CompletableFuture<?>> tasks = new ArrayList<>();
    for (int i = 0; i < TASKS; i++) {
      tasks.add(task(() -> pool.acquire(Request.allGpus())).thenAccept(Lease::close));
    }
    System.in.read();
    holder.close();
    join(tasks);
  }

  private void holdBriefly(Callable<Lease> acquire) throws Exception {
    Executor later = CompletableFuture.delayedExecutor(100, MILLISECONDS, executor);
    List<CompletableFuture<?>> tasks = new ArrayList<>();
    for (int i = 0; i < TASKS; i++) {
      tasks.add(task(acquire).thenAcceptAsync(Lease::close, later));
    }
    join(tasks);
  }

  /** Every waiter has begun before the task that wakes them. */
  private void wakeAll(Callable<?> wait, Callable<?> wake) throws Exception {
    CountDownLatch begun = new CountDownLatch(TASKS);
    List<CompletableFuture<?>> tasks = new ArrayList<>();
    for (int i = 0; i < TASKS; i++) {
      tasks.add(
          task(
              () -> {
                begun.countDown();
                return wait.call();
              }));
    }
    awaitOrFail(begun);
    tasks.add(task(wake));
    join(tasks);
  }

  private <T> CompletableFuture<T> task(Callable<T> call) {
    return CompletableFuture.supplyAsync(
        () -> {
          try {
            return call.call();
          } catch (Exception failure) {
            throw new CompletionException(failure);
          }
        },
        executor);
  }

  private static void join(List<CompletableFuture<?>> tasks) throws Exception {
    CompletableFuture<Void> all = CompletableFuture.allOf(tasks.toArray(CompletableFuture[]::new));
    // This thread must not help with the tasks, as it might in get().
    CountDownLatch done = new CountDownLatch(1);
    all.whenComplete((nothing, failure) -> done.countDown());
    awaitOrFail(done);
    all.get();
  }

  private static void awaitOrFail(CountDownLatch latch) throws InterruptedException {
    if (!latch.await(2, TimeUnit.MINUTES)) {
      throw new AssertionError("deadlock");
    }
  }
}
