package org.gpudibs;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Keeps the binding level with the C header. */
class HeaderTest {
  /** The Java method for a C function, where it is not the function's name in camel case. */
  private static final Map<String, String> RENAMED =
      Map.ofEntries(
          Map.entry("pool_fd", "next"),
          Map.entry("pool_snapshot", "status"),
          Map.entry("pool_free", "close"),
          Map.entry("lease_wait", "await"),
          Map.entry("lease_wait_for_stop", "awaitStop"),
          Map.entry("lease_device", "devices"),
          Map.entry("lease_free", "close"),
          Map.entry("snapshot_device", "devices"),
          Map.entry("snapshot_lease", "leases"),
          Map.entry("snapshot_resource", "resources"),
          Map.entry("snapshot_warning", "warnings"));

  private static final Map<String, Class<?>> HANDLES =
      Map.of("pool", Pool.class, "lease", Lease.class, "snapshot", Status.class);

  /** Each family of constants, and a look-up that fails if Java lacks one. */
  private static final Map<String, Consumer<String>> ENUMS =
      Map.of(
          "LEASE_", LeaseState::valueOf,
          "DEVICE_", DeviceState::valueOf,
          "STOP_", StopCause::valueOf,
          "EVENT_", EventKind::valueOf,
          "SEVERITY_", Severity::valueOf);

  /** Records that Java shows as plain collections, or has no use for. */
  private static final Pattern NO_CLASS = Pattern.compile("env_var|key_info|\\w+_list");

  private final String header = read("include/gpudibs.h");
  private final String shim =
      read("bindings/jvm/src/main/c/native.c")
          + read(Path.of("generated/operations.h").toAbsolutePath().toString());

  @Test
  void everyRequestKeyHasAMethodThatSetsIt() throws Exception {
    assertSetters("KEY", Request.defaults());
  }

  @Test
  void everyOptionHasAMethodThatSetsIt() throws Exception {
    assertSetters("OPTION", PoolOptions.defaults());
  }

  @Test
  void everyFailureHasAnExceptionOfItsName() {
    String others = "OK |PENDING |RELEASE_|VERSION_|" + String.join("|", ENUMS.keySet());
    for (MatchResult status : find(header, "#define GPUDIBS_(?!" + others + ")(\\w+) (\\d+)\n")) {
      Exception failure = GpuDibsException.of(Integer.parseInt(status.group(2)), "");
      assertEquals(camel("_" + status.group(1)), failure.getClass().getSimpleName());
    }
  }

  @Test
  void everyStateHasAConstant() {
    ENUMS.forEach(
        (prefix, constant) ->
            find(header, "#define GPUDIBS_" + prefix + "(\\w+) \\d")
                .forEach(name -> constant.accept(name.group(1))));
  }

  @Test
  void everyOperationIsCalledByTheShimAndHasAMethod() {
    for (MatchResult function : find(header, "\\bgpudibs_((pool|lease|snapshot)_(\\w+))\\(")) {
      String name = function.group(1);
      if (name.endsWith("_user_data")) {
        continue; // A Java object cannot be kept in a C pointer, so Lease has a field for it.
      }
      assertTrue(
          Pattern.compile("\\bgpudibs_" + name + "\\b").matcher(shim).find(),
          "the shim never calls " + name);
      if (RENAMED.containsKey(name) || !name.matches(".*_(count|free)")) {
        assertHas(
            HANDLES.get(function.group(2)), RENAMED.getOrDefault(name, camel(function.group(3))));
      }
    }
  }

  @Test
  void everyFieldOfEveryRecordIsWrittenAndHasAnAccessor() throws Exception {
    for (MatchResult record : find(header, "typedef struct gpudibs_(\\w+) \\{(.*?)\n\\}")) {
      if (NO_CLASS.matcher(record.group(1)).matches()) {
        continue;
      }
      Class<?> type = Class.forName("org.gpudibs." + camel("_" + record.group(1)));
      String writer = find(shim, "void write_" + record.group(1) + "\\(.*?\n\\}").get(0).group();
      for (MatchResult field : find(record.group(2), "(\\w+);\n?")) {
        String name = field.group(1);
        // A constant travels as its name, and a count as the length of its list.
        if (!record.group(2).contains("*" + name + "_name;") && !name.endsWith("_count")) {
          assertTrue(
              writer.matches("(?s).*\\(" + name + "[,)].*"),
              "the shim omits " + name + " of " + type);
          assertHas(type, camel(name.replaceFirst("_(name|ms)$", "")));
        }
      }
    }
  }

  private void assertSetters(String kind, Object defaults) throws Exception {
    Map<Class<?>, Object> samples =
        Map.of(
            String.class,
            "x",
            String[].class,
            new String[] {"x"},
            int.class,
            1,
            long.class,
            1L,
            double.class,
            1.0,
            boolean.class,
            true,
            Duration.class,
            Duration.ZERO,
            Request.class,
            Request.gpus(1),
            Path.class,
            Path.of("x"));
    for (MatchResult key : find(header, "#define GPUDIBS_" + kind + "_\\w+ \"([^\"]+)\"")) {
      for (Method setter : assertHas(defaults.getClass(), camel(key.group(1)))) {
        Object[] arguments = Stream.of(setter.getParameterTypes()).map(samples::get).toArray();
        PoolFixture.assertContains(
            setter.invoke(defaults, arguments).toString(), "[" + key.group(1) + "=");
      }
    }
  }

  private static List<Method> assertHas(Class<?> type, String name) {
    List<Method> found =
        Stream.of(type.getMethods())
            .filter(method -> method.getDeclaringClass() == type && method.getName().equals(name))
            .collect(Collectors.toList());
    assertFalse(found.isEmpty(), type.getSimpleName() + " has no public method " + name);
    return found;
  }

  private static List<MatchResult> find(String text, String pattern) {
    List<MatchResult> found =
        Pattern.compile(pattern, Pattern.DOTALL)
            .matcher(text)
            .results()
            .collect(Collectors.toList());
    assertFalse(found.isEmpty(), "nothing matches " + pattern);
    return found;
  }

  private static String camel(String name) {
    return Pattern.compile("[-_](.)")
        .matcher(name.toLowerCase(Locale.ROOT))
        .replaceAll(letter -> letter.group(1).toUpperCase(Locale.ROOT));
  }

  /** A C file without its comments. */
  private static String read(String file) {
    try {
      return Files.readString(PoolFixture.ROOT.resolve(file)).replaceAll("(?s)/\\*.*?\\*/", "");
    } catch (IOException cause) {
      throw new UncheckedIOException(cause);
    }
  }
}
