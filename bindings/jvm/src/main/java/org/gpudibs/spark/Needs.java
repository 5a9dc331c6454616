package org.gpudibs.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.gpudibs.GpuDibs;
import org.gpudibs.GpuDibsException;
import org.gpudibs.PoolOptions;
import org.gpudibs.Request;

/** What Spark's configuration asks of gpudibs for one Worker or driver. */
final class Needs {
  static final String GPU = "gpu";
  static final String WORKER = "spark.worker";
  static final String DRIVER = "spark.driver";
  static final String PREFIX = "spark.gpudibs.";

  private static final String AMOUNT = ".amount";
  private static final String DEFAULT_TIMEOUT = "1m";
  private static final Set<String> POOL_OPTIONS = Set.of("dir", "simulate", "lock-timeout");
  private static final Set<String> REPEATABLE = Set.of("resource", "gang");

  final String component;
  final Map<String, String> conf;

  /** The {@code spark.gpudibs.} settings without that prefix, apart from the timeout. */
  final Map<String, String> settings;

  /** Each resource that Spark will ask the plugin for. */
  final Map<String, Integer> amounts = new TreeMap<>();

  Needs(String component, Map<String, String> conf) {
    this.component = component;
    this.conf = conf;
    settings = under(PREFIX);
    settings.remove("timeout");
    under(component + ".resource.")
        .forEach(
            (key, value) -> {
              if (key.endsWith(AMOUNT) && Integer.parseInt(value) > 0) {
                amounts.put(key.substring(0, key.indexOf('.')), Integer.parseInt(value));
              }
            });
    Optional.ofNullable(conf.get(component + ".resourcesFile")).ifPresent(this::dropListed);
  }

  Duration timeout() {
    try {
      return GpuDibs.parseDuration(conf.getOrDefault(PREFIX + "timeout", DEFAULT_TIMEOUT));
    } catch (GpuDibsException bad) {
      throw new IllegalArgumentException(PREFIX + "timeout: " + bad.getMessage(), bad);
    }
  }

  PoolOptions poolOptions() {
    // As a command, so that nobody releases the lease by mistake while Spark offers its GPUs.
    PoolOptions options =
        PoolOptions.defaults().command(component.replace('.', '-')).keepDriver(false);
    for (String key : POOL_OPTIONS) {
      options = settings.containsKey(key) ? options.set(key, settings.get(key)) : options;
    }
    return options;
  }

  /** One request for all of {@code managed}, with the label at the start of its note. */
  Request request(Set<String> managed, String label, Optional<String> name) {
    String gpus = amounts.getOrDefault(GPU, 0).toString();
    if (amounts.containsKey(GPU) && !gpus.equals(settings.getOrDefault("gpus", gpus))) {
      throw new IllegalArgumentException(
          String.format(
              "%sgpus is %s but %s.resource.gpu.amount is %s; set only the amount",
              PREFIX, settings.get("gpus"), component, gpus));
    }
    if (settings.containsKey("requeue")) {
      throw new IllegalArgumentException(
          PREFIX
              + "requeue: Spark cannot change its GPUs while it runs; remove the setting, and have"
              + " a supervisor start it again");
    }
    Map<String, String> keys = new TreeMap<>(settings);
    keys.keySet().removeAll(POOL_OPTIONS);
    keys.put("gpus", gpus);
    keys.merge("note", label, (own, ours) -> ours + "; " + own);
    // Drivers read the same file as the Workers that the window is meant for.
    name.ifPresentOrElse(it -> keys.put("name", it), () -> keys.remove("restart-window"));

    Request request = Request.defaults();
    for (Map.Entry<String, String> key : keys.entrySet()) {
      String text = key.getValue();
      boolean isList = REPEATABLE.contains(key.getKey());
      for (String value : isList ? text.strip().split("\\s+") : new String[] {text}) {
        request = request.set(key.getKey(), value);
      }
    }
    for (String resource : managed) {
      if (!resource.equals(GPU)) {
        request = request.set("resource", resource + "=" + amounts.get(resource));
      }
    }
    return request;
  }

  private Map<String, String> under(String prefix) {
    Map<String, String> found = new TreeMap<>();
    conf.forEach(
        (key, value) -> {
          if (key.startsWith(prefix)) {
            found.put(key.substring(prefix.length()), value);
          }
        });
    return found;
  }

  /** Spark takes what a resources file lists from there, and never asks the plugin for it. */
  private void dropListed(String file) {
    try {
      for (JsonNode entry : new ObjectMapper().readTree(new File(file))) {
        if (entry.at("/id/componentName").asText().equals(component)) {
          amounts.remove(entry.at("/id/resourceName").asText());
        }
      }
    } catch (IOException cause) {
      throw new UncheckedIOException("gpudibs cannot read the resources file " + file, cause);
    }
  }
}
