package org.gpudibs;

import java.time.Duration;

/**
 * What to change with {@link Lease#update} or {@link Pool#update}. What is not set stays as it is.
 * Each method returns a new update, and a wrong value is reported when the update is made.
 */
public final class Update {
  final Settings settings;

  private Update(Settings settings) {
    this.settings = settings;
  }

  /** An update that changes nothing. */
  public static Update empty() {
    return new Update(Settings.NONE);
  }

  /** Replaces {@link Request#priority}. */
  public Update priority(int priority) {
    return set("priority", Integer.toString(priority));
  }

  /** Replaces {@link Request#timeLimit}. The time that was already held counts. */
  public Update timeLimit(Duration limit) {
    return new Update(settings.duration("time-limit", limit));
  }

  /** Adds to the time limit that the lease has. */
  public Update extendTimeLimit(Duration more) {
    return set("time-limit", "+" + Native.millis(more) + "ms");
  }

  /** Removes the time limit. */
  public Update noTimeLimit() {
    return set("time-limit", "none");
  }

  /** Replaces the time of a {@code gpudibs acquire --for}, which counts from the grant. */
  public Update term(Duration term) {
    return new Update(settings.duration("for", term));
  }

  /** Adds to the time of a {@code gpudibs acquire --for}. */
  public Update extendTerm(Duration more) {
    return set("for", "+" + Native.millis(more) + "ms");
  }

  /** Replaces {@link Request#note}. Empty text removes it. */
  public Update note(String note) {
    return set("note", note);
  }

  /** Sets any key to text written as for {@code gpudibs update}. */
  public Update set(String key, String value) {
    return new Update(settings.text(key, value));
  }

  @Override
  public String toString() {
    return "Update" + settings;
  }
}
