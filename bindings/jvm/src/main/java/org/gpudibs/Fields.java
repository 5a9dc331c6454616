package org.gpudibs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.function.Function;

/**
 * A C record as records.h writes it, by the header's field names.
 *
 * <p>A field is {@code =name NUL value NUL}, or a name and more fields between braces. A list
 * repeats its name, and absent text is left out.
 */
final class Fields {
  /** Each value is text, a map like this one, or a list of either where the name repeats. */
  final Map<?, ?> values;

  private Fields(Map<?, ?> values) {
    this.values = values;
  }

  static Fields of(byte[] written) {
    return new Fields(read(ByteBuffer.wrap(written)));
  }

  private static Map<String, Object> read(ByteBuffer in) {
    Map<String, List<Object>> lists = new LinkedHashMap<>();
    for (byte kind; in.hasRemaining() && (kind = in.get()) != '}'; ) {
      List<Object> list = lists.computeIfAbsent(readText(in), name -> new ArrayList<>(1));
      list.add(kind == '{' ? read(in) : readText(in));
    }
    Map<String, Object> values = new LinkedHashMap<>();
    lists.forEach((name, list) -> values.put(name, list.size() == 1 ? list.get(0) : list));
    return values;
  }

  private static String readText(ByteBuffer in) {
    int start = in.position();
    int end = start;
    while (in.get(end) != 0) {
      end++;
    }
    in.position(end + 1);
    return new String(in.array(), start, end - start, UTF_8);
  }

  // bindings/generator calls these by name: get, optional or list, and then the type.

  String getText(String name) {
    return optionalText(name).orElseThrow();
  }

  long getLong(String name) {
    return Long.parseLong(getText(name));
  }

  int getInt(String name) {
    return Math.toIntExact(getLong(name));
  }

  double getDouble(String name) {
    return Double.longBitsToDouble(getLong(name));
  }

  boolean getBoolean(String name) {
    return getLong(name) != 0;
  }

  Instant getInstant(String name) {
    return Instant.ofEpochSecond(getLong(name));
  }

  Duration getDuration(String name) {
    return Duration.ofMillis(getLong(name));
  }

  <E extends Enum<E>> E getConstant(String name, Class<E> type) {
    return Enum.valueOf(type, getText(name).toUpperCase(Locale.ROOT).replaceAll("[- ]", "_"));
  }

  <T> T getRecord(String name, Function<Fields, T> type) {
    return optionalRecord(name, type).orElseThrow();
  }

  Optional<String> optionalText(String name) {
    return Optional.ofNullable((String) values.get(name));
  }

  OptionalLong optionalLong(String name) {
    return getLong(name) == -1 ? OptionalLong.empty() : OptionalLong.of(getLong(name));
  }

  OptionalInt optionalInt(String name) {
    return getLong(name) == -1 ? OptionalInt.empty() : OptionalInt.of(getInt(name));
  }

  Optional<Instant> optionalInstant(String name) {
    return getLong(name) == -1 ? Optional.empty() : Optional.of(getInstant(name));
  }

  Optional<Duration> optionalDuration(String name) {
    return getLong(name) == -1 ? Optional.empty() : Optional.of(getDuration(name));
  }

  <E extends Enum<E>> Optional<E> optionalConstant(String name, Class<E> type) {
    return optionalText(name).map(word -> getConstant(name, type));
  }

  <T> Optional<T> optionalRecord(String name, Function<Fields, T> type) {
    return listRecord(name, type).stream().findFirst();
  }

  List<String> listText(String name) {
    return list(name, String.class::cast);
  }

  List<Integer> listInt(String name) {
    return list(name, value -> Integer.valueOf((String) value));
  }

  <T> List<T> listRecord(String name, Function<Fields, T> type) {
    return list(name, value -> type.apply(new Fields((Map<?, ?>) value)));
  }

  private <T> List<T> list(String name, Function<Object, T> convert) {
    Object value = values.get(name);
    List<?> items =
        value == null ? List.of() : value instanceof List ? (List<?>) value : List.of(value);
    List<T> converted = new ArrayList<>(items.size());
    items.forEach(item -> converted.add(convert.apply(item)));
    return Collections.unmodifiableList(converted);
  }
}
