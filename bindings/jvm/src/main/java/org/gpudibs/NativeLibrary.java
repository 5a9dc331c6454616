package org.gpudibs;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** Loads the shim, from the jar or from where the user says, and explains a failure. */
final class NativeLibrary {
  private static final String LIBRARY_PROPERTY = "gpudibs.library";
  private static final String TMPDIR_PROPERTY = "gpudibs.tmpdir";
  private static final String REBUILD =
      "Build the jar on this host with `make jar`, or name a libgpudibs_jni.so built for it with -D"
          + LIBRARY_PROPERTY
          + "=FILE.";
  private static final String MOVE =
      "Name a directory that is writable and allows execution with -D" + TMPDIR_PROPERTY + "=DIR.";
  private static final int ELF_MACHINE_OFFSET = 18;

  /** The package in the shim's function names. Without the "!", a shading tool would rewrite it. */
  private static final String PACKAGE = "!org.gpudibs".substring(1);

  /** A monitor would pin a virtual thread to its carrier before Java 24. */
  private static final Lock LOCK = new ReentrantLock();

  private static volatile boolean loaded;

  private NativeLibrary() {}

  /**
   * Not a static initialiser, so that every failed call gets the explanation and can be retried.
   */
  static void load() {
    if (loaded) {
      return;
    }
    LOCK.lock();
    try {
      if (!loaded) {
        checkPackage();
        loadAndCheckVersion();
        loaded = true;
      }
    } finally {
      LOCK.unlock();
    }
  }

  private static void checkPackage() {
    String actual = NativeLibrary.class.getPackageName();
    if (!actual.equals(PACKAGE)) {
      throw failure(
          "its classes were relocated to " + actual + ", and JNI finds them only in " + PACKAGE,
          String.format(
              "Exclude them from the relocation: <exclude>%1$s.**</exclude> for Maven Shade,"
                  + " or exclude(\"%1$s.**\") in the relocate block of Gradle Shadow.",
              PACKAGE),
          null);
    }
  }

  private static void loadAndCheckVersion() {
    String named = System.getProperty(LIBRARY_PROPERTY);
    if (named == null) {
      loadCopy(bundled());
    } else {
      loadNamed(Path.of(named).toAbsolutePath());
    }
    String jarVersion = Native.decode(resource("version")).strip();
    String version = Native.decode(Native.version());
    if (!version.equals(jarVersion)) {
      throw failure("it is version " + version + " and the jar is " + jarVersion, REBUILD, null);
    }
  }

  private static byte[] bundled() {
    String arch = System.getProperty("os.arch").replace("amd64", "x86_64");
    String platform = System.getProperty("os.name").toLowerCase(Locale.ROOT) + "-" + arch;
    byte[] library = resource("native/" + platform + "/libgpudibs_jni.so");
    if (library.length == 0) {
      throw failure(
          "the jar has none for this system and architecture, " + platform, REBUILD, null);
    }
    return library;
  }

  /** A file of the jar, or no bytes if it is missing. */
  private static byte[] resource(String name) {
    try (InputStream in = NativeLibrary.class.getResourceAsStream(name)) {
      return in == null ? new byte[0] : in.readAllBytes();
    } catch (IOException cause) {
      throw failure("the jar is unreadable: " + cause, REBUILD, cause);
    }
  }

  private static void loadNamed(Path file) {
    try {
      System.load(file.toString());
    } catch (UnsatisfiedLinkError refused) {
      try {
        if (!String.valueOf(refused.getMessage()).contains("another classloader")) {
          throw explain(file, refused);
        }
        loadCopy(Files.readAllBytes(file));
      } catch (IOException cause) {
        throw failure(
            "cannot read " + file + ": " + cause, "Check -D" + LIBRARY_PROPERTY + ".", cause);
      }
    }
  }

  /** The JVM gives one file to one class loader only, so each loads a copy of its own. */
  private static void loadCopy(byte[] library) {
    Path dir = Path.of(System.getProperty(TMPDIR_PROPERTY, System.getProperty("java.io.tmpdir")));
    try {
      Path file = Files.createTempFile(dir.toAbsolutePath(), "libgpudibs_jni-", ".so");
      try {
        Files.write(file, library);
        System.load(file.toString());
      } catch (UnsatisfiedLinkError refused) {
        if (file.toFile().setExecutable(true) && !Files.isExecutable(file)) {
          throw failure(dir + " is mounted noexec", MOVE, refused);
        }
        throw explain(file, refused);
      } finally {
        Files.deleteIfExists(file);
      }
    } catch (IOException cause) {
      throw failure("cannot extract it to " + dir + ": " + cause, MOVE, cause);
    }
  }

  private static UnsatisfiedLinkError explain(Path file, UnsatisfiedLinkError refused)
      throws IOException {
    byte[] machine = elfMachine(file);
    if (machine == null) {
      return failure(file + " is not a shared library", REBUILD, refused);
    }
    if (!Arrays.equals(machine, elfMachine(Path.of("/proc/self/exe")))) {
      return failure(
          file + " was built for another architecture than " + System.getProperty("os.arch"),
          REBUILD,
          refused);
    }
    return failure(refused.getMessage(), REBUILD + " Its directory must not be noexec.", refused);
  }

  /** The architecture in a file's ELF header, or null if it has none. */
  private static byte[] elfMachine(Path file) throws IOException {
    try (InputStream in = Files.newInputStream(file)) {
      byte[] start = in.readNBytes(ELF_MACHINE_OFFSET);
      return Native.decode(start).startsWith("\177ELF") ? in.readNBytes(2) : null;
    }
  }

  private static UnsatisfiedLinkError failure(String why, String remedy, Throwable cause) {
    UnsatisfiedLinkError error =
        new UnsatisfiedLinkError("gpudibs cannot load its native library: " + why + "\n" + remedy);
    error.initCause(cause);
    return error;
  }
}
