package org.gpudibs;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** What the tests run in JVMs of their own. */
final class Programs {
  private Programs() {}

  /** Holds a GPU until stdin ends, starts any command under it, and prints the lease's id. */
  static final class Hold {
    public static void main(String[] command) throws Exception {
      try (Pool pool = Pool.open();
          Lease lease = pool.acquire(Request.gpus(1))) {
        if (command.length > 0) {
          lease.start(new ProcessBuilder(command));
        }
        System.out.println(lease.id());
        System.in.read();
      }
    }
  }

  /** Joins a group of the app in its environment, and stays until stdin ends. */
  static final class Member {
    public static void main(String[] args) throws Exception {
      try (Pool pool = Pool.open();
          Lease lease = pool.acquire(Request.defaults().group(args[0]), Duration.ZERO)) {
        System.out.println(lease.app().orElseThrow() + " " + lease.devices().size());
        System.in.read();
      }
    }
  }

  /** Starts a command once a byte comes on stdin. */
  static final class StartOnCue {
    public static void main(String[] command) throws Exception {
      Pool pool = Pool.open(PoolOptions.defaults().lockTimeout(Duration.ofHours(1)));
      Lease lease = pool.acquire(Request.gpus(1));
      System.out.println(lease.id());
      System.in.read();
      lease.start(new ProcessBuilder(command).inheritIO());
    }
  }

  static final class HoldForAnHour {
    public static void main(String[] args) throws Exception {
      Lease lease = Pool.open().acquire(Request.gpus(1));
      lease.holdFor(Duration.ofHours(1));
      System.out.println(lease.id());
    }
  }

  /** Leaves no memory for a while, during which a future waits. It prints nothing. */
  static final class FullHeap {
    private static Object[] ballast;

    public static void main(String[] args) throws Exception {
      Pool pool = Pool.open();
      Lease holder = pool.acquire(Request.allGpus());
      Future<Lease> future = pool.acquireAsync(Request.gpus(1));
      Thread.sleep(200);
      for (int size = 1 << 16; size > 0; size /= 4) {
        try {
          while (true) {
            Object[] more = new Object[size];
            more[0] = ballast;
            ballast = more;
          }
        } catch (OutOfMemoryError full) {
          // Smaller pieces may still fit.
        }
      }
      try {
        Thread.sleep(500);
      } catch (OutOfMemoryError full) {
        // From Java 21, a sleep may need memory too.
      }
      ballast = null;
      holder.close();
      future.get(1, TimeUnit.MINUTES).close();
    }
  }

  static final class Ordinals {
    public static void main(String[] args) throws Exception {
      try (Pool pool = Pool.open();
          Lease lease = pool.acquire(Request.allGpus())) {
        System.out.println(lease.indices() + " " + lease.ordinals());
      }
    }
  }

  /** Prints why the library does not load. It asks twice, to show that the reason is not lost. */
  static final class Load {
    public static void main(String[] args) {
      try {
        GpuDibs.version();
      } catch (UnsatisfiedLinkError first) {
        System.out.println("refused");
      }
      System.out.println(GpuDibs.version());
    }
  }

  /** Calls every native method, and has some of them fail. It prints nothing. */
  static final class Tour {
    public static void main(String[] args) throws Exception {
      GpuDibs.printable(GpuDibs.version() + GpuDibs.parseDuration("1"));
      long self = ProcessHandle.current().pid();
      try (Pool pool = Pool.open(PoolOptions.defaults().command("tour"));
          Lease lease = pool.acquire(Request.allGpus().note("🚀"));
          Lease waiter = pool.submit(Request.gpus(1))) {
        List.of(
            pool.dir(),
            pool.status(),
            pool.machineJson(),
            pool.configWarnings(),
            pool.tryAcquire(Request.gpus(1)),
            pool.next(Duration.ZERO),
            lease.env(),
            lease.info(),
            lease.gpuMemFraction(),
            lease.keepFd());
        waiter.cancel();
        pool.drain("0");
        pool.drain("1", "🚀");
        pool.undrain("0-1");
        List.of(pool.history(), pool.metrics(), GpuDibs.diagnose());
        mustFail(() -> pool.drain("99"));
        lease.start(new ProcessBuilder("true")).waitFor();
        List.of(pool.resume(lease.id()), pool.evict(lease.id()), lease.awaitStop());
        mustFail(() -> pool.suspend(lease.id()));
        mustFail(lease::requeue);
        lease.attach(self);
        pool.attach(lease.id(), self);
        lease.holdFor(Duration.ofSeconds(1));
        lease.detach();
        pool.forceRelease(lease.id());
        mustFail(waiter::isGranted);
        mustFail(waiter::keepFd);
        mustFail(() -> pool.adopt("nobody"));
        mustFail(() -> lease.attach(self));
        mustFail(() -> pool.attach("🚀", self));
        mustFail(() -> pool.submit(Request.gpus(-1).note("after the failure")));
        mustFail(() -> Pool.open(PoolOptions.defaults().set("a", "").set("b", "")));
        mustFail(() -> GpuDibs.parseDuration(""));
      }
    }

    private static void mustFail(Runnable call) {
      try {
        call.run();
      } catch (GpuDibsException expected) {
        return;
      }
      throw new AssertionError("it did not fail");
    }
  }

  /** Closes leases and pools while other threads use them. It prints only what is unexpected. */
  static final class Races {
    public static void main(String[] args) throws Exception {
      for (int round = 0; round < 100; round++) {
        Pool pool = Pool.open();
        Lease held = pool.acquire(Request.allGpus());
        Lease waiting = pool.submit(Request.gpus(1));
        List<Callable<?>> calls =
            new ArrayList<>(
                List.of(
                    held::devices,
                    held::info,
                    pool::status,
                    held::onStop,
                    () -> waiting.await(Duration.ofMinutes(1)),
                    () -> pool.next(Duration.ZERO)));
        for (AutoCloseable closeable : List.of(waiting, waiting, held, held, pool, pool)) {
          calls.add(
              () -> {
                closeable.close();
                return null;
              });
        }
        List<Thread> threads = new ArrayList<>();
        calls.forEach(call -> threads.add(new Thread(() -> repeat(call))));
        threads.forEach(Thread::start);
        for (Thread thread : threads) {
          thread.join();
        }
      }
    }

    private static void repeat(Callable<?> call) {
      try {
        for (int i = 0; i < 200; i++) {
          call.call();
        }
      } catch (IllegalStateException | GpuDibsException.Ended closed) {
        return;
      } catch (Exception unexpected) {
        unexpected.printStackTrace();
      }
    }
  }
}
