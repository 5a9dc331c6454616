package org.gpudibs;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Keys and values in the order they were set, encoded for native.c. It never changes. */
final class Settings {
  static final Settings NONE = new Settings(new byte[0]);

  /** For each setting: '=', the key, NUL, the value, NUL. */
  final byte[] bytes;

  private Settings(byte[] bytes) {
    this.bytes = bytes;
  }

  Settings text(String key, String value) {
    byte[] name = Native.encode(key);
    byte[] text = Native.encode(value);
    ByteBuffer out = ByteBuffer.allocate(bytes.length + name.length + text.length + 3);
    out.put(bytes).put((byte) '=').put(name).put((byte) 0).put(text);
    return new Settings(out.array());
  }

  Settings duration(String key, Duration value) {
    return text(key, Native.millis(value) + "ms");
  }

  /** Each setting as {@code key=value}. */
  List<String> pairs() {
    String[] parts = Native.decode(bytes).split("\0", -1);
    List<String> pairs = new ArrayList<>();
    for (int i = 0; i + 1 < parts.length; i += 2) {
      pairs.add(parts[i].substring(1) + "=" + parts[i + 1]);
    }
    return pairs;
  }

  @Override
  public String toString() {
    return "[" + String.join(" ", pairs()) + "]";
  }
}
