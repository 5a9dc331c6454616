package org.gpudibs;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;

/** The binding's threads, none of which keeps the JVM alive. */
final class Daemons {
  /**
   * Not the common pool, which a few callbacks that block would fill. A thread is added only when
   * all are busy, and ends after a second with nothing to do.
   */
  private static final Executor CALLBACKS =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          1,
          SECONDS,
          new SynchronousQueue<>(),
          work -> create("gpudibs-callback", work));

  private Daemons() {}

  static Thread create(String name, Runnable work) {
    // The thread serves all callers, so it inherits no thread-local value from the first.
    Thread thread = new Thread(null, work, name, 0, false);
    thread.setDaemon(true);
    return thread;
  }

  /** Runs the user's code where it cannot hold up anyone else's. */
  static void runCallbacks(Runnable callbacks) {
    try {
      CALLBACKS.execute(callbacks);
    } catch (OutOfMemoryError noThread) {
      // At the process's limit of threads, a delay for others is better than a lost grant.
      callbacks.run();
    }
  }
}
