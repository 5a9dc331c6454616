package org.gpudibs;

import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;

/**
 * A result that a change of a lease brings. If the future ends in any other way, such as a
 * cancellation or {@link #orTimeout}, what was asked for is withdrawn before the callbacks run.
 */
final class LeaseFuture<T> extends CompletableFuture<T> {
  private final Listeners listeners;
  private final Supplier<Optional<T>> result;
  private final Runnable withdrawal;
  private final Runnable listener = () -> check(Daemons::runCallbacks);
  private final AtomicBoolean isClaimed = new AtomicBoolean();

  private LeaseFuture(Listeners listeners, Supplier<Optional<T>> result, Runnable withdrawal) {
    this.listeners = listeners;
    this.result = result;
    this.withdrawal = withdrawal;
  }

  /** Asks for the result now and whenever the listeners fire, until it is present or throws. */
  static <T> CompletableFuture<T> of(
      Dispatcher dispatcher,
      Listeners listeners,
      Supplier<Optional<T>> result,
      Runnable withdrawal) {
    LeaseFuture<T> future = new LeaseFuture<>(listeners, result, withdrawal);
    // There are no callbacks yet, so this thread may complete the future.
    future.check(Runnable::run);
    if (!future.isDone()) {
      listeners.add(future.listener);
      try {
        dispatcher.start();
      } catch (OutOfMemoryError noThread) {
        future.completeExceptionally(noThread);
      }
      future.check(Runnable::run);
    }
    return future;
  }

  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    abandon();
    return super.cancel(mayInterruptIfRunning);
  }

  @Override
  public boolean complete(T value) {
    abandon();
    return super.complete(value);
  }

  @Override
  public boolean completeExceptionally(Throwable failure) {
    abandon();
    return super.completeExceptionally(failure);
  }

  private void check(Executor completer) {
    try {
      // Made before the claim, so that the future is still pending if memory runs out.
      Optional<Runnable> delivery = result.get().map(value -> () -> deliver(value));
      if (delivery.isPresent() && claim()) {
        completer.execute(delivery.get());
      }
    } catch (RuntimeException failure) {
      Runnable delivery = () -> super.completeExceptionally(failure);
      if (abandon()) {
        completer.execute(delivery);
      }
    }
  }

  /** A cancellation may have come since the claim, and then nobody gets the value. */
  private void deliver(T value) {
    if (!super.complete(value)) {
      withdraw();
    }
  }

  private boolean abandon() {
    boolean isFirst = claim();
    if (isFirst) {
      withdraw();
    }
    return isFirst;
  }

  /** True for one caller only, who must then deliver or withdraw. */
  private boolean claim() {
    listeners.remove(listener);
    return !isClaimed.getAndSet(true);
  }

  private void withdraw() {
    try {
      withdrawal.run();
    } catch (GpuDibsException unrecorded) {
      // The lease has lost its owner all the same, and the library records that when it next can.
    }
  }
}
