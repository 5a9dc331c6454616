package org.gpudibs;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/** A native pointer that is freed once it is closed and the last call that uses it has returned. */
final class Handle {
  private static final int CLOSED = Integer.MIN_VALUE;

  private final String name;
  private final long address;
  private final LongConsumer free;

  /** The number of calls in flight, and the CLOSED bit. */
  private final AtomicInteger state = new AtomicInteger();

  Handle(String name, long address, LongConsumer free) {
    this.name = name;
    this.address = address;
    this.free = free;
  }

  <T> T get(LongFunction<T> call) {
    enter(0, true);
    try {
      return call.apply(address);
    } finally {
      exit();
    }
  }

  void run(LongConsumer call) {
    enter(0, true);
    try {
      call.accept(address);
    } finally {
      exit();
    }
  }

  /** Refuses new calls, and makes a last one. Closing again does nothing. */
  void close(LongConsumer lastCall) {
    if (enter(CLOSED, false)) {
      try {
        lastCall.accept(address);
      } finally {
        exit();
      }
    }
  }

  void checkOpen() {
    run(address -> {});
  }

  boolean isClosed() {
    return state.get() < 0;
  }

  private boolean enter(int flag, boolean mustBeOpen) {
    boolean wasOpen = state.getAndUpdate(now -> now < 0 ? now : (now + 1) | flag) >= 0;
    if (mustBeOpen && !wasOpen) {
      throw new IllegalStateException(name + " is closed");
    }
    return wasOpen;
  }

  private void exit() {
    if (state.decrementAndGet() == CLOSED) {
      free.accept(address);
    }
  }
}
