package org.gpudibs;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** What to call after a change. A listener is never the user's code. */
final class Listeners {
  private final Set<Runnable> listeners = ConcurrentHashMap.newKeySet();

  void add(Runnable listener) {
    listeners.add(listener);
  }

  void remove(Runnable listener) {
    listeners.remove(listener);
  }

  boolean isEmpty() {
    return listeners.isEmpty();
  }

  void fire() {
    listeners.forEach(Runnable::run);
  }
}
