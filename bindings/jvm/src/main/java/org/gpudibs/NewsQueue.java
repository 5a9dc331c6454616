package org.gpudibs;

import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.Set;

/** The leases that {@link Pool#next} has yet to return, oldest first and each at most once. */
final class NewsQueue {
  final Listeners listeners = new Listeners();
  private final Set<Lease> leases = new LinkedHashSet<>();

  void add(Lease lease) {
    synchronized (this) {
      leases.add(lease);
    }
    listeners.fire();
  }

  synchronized void remove(Lease lease) {
    leases.remove(lease);
  }

  synchronized Optional<Lease> take() {
    Optional<Lease> first = leases.stream().findFirst();
    first.ifPresent(leases::remove);
    return first;
  }
}
