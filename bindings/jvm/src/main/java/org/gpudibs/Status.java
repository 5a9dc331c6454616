package org.gpudibs;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** Every device and lease of a pool at one moment. */
public final class Status extends Value {
  Status(Fields fields) {
    super(fields);
  }

  /** The pool's devices. */
  public List<DeviceStatus> devices() {
    return fields.listRecord("devices", DeviceStatus::new);
  }

  /** Holders, then waiters in the order of serving. */
  public List<LeaseStatus> leases() {
    return fields.listRecord("leases", LeaseStatus::new);
  }

  /** What went wrong in looking, such as why NVML could not be read. */
  public List<String> warnings() {
    return fields.listText("warnings");
  }

  /** The state directory. */
  public Path dir() {
    return Path.of(fields.getText("dir"));
  }

  /** The simulated machine. Empty if the GPUs are real. */
  public Optional<String> simulated() {
    return fields.optionalText("simulated");
  }

  /** All of it, as {@code gpudibs status --json} prints it. */
  public String json() {
    return fields.getText("json");
  }

  /** The named resources that {@code config.toml} lists. */
  public List<ResourceStatus> resources() {
    return fields.listRecord("resources", ResourceStatus::new);
  }
}
