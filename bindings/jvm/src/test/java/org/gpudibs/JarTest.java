package org.gpudibs;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class JarTest extends PoolFixture {
  private static final String LOAD = Programs.Load.class.getName();

  @Test
  void jarHasTheLibrarysVersion() throws Exception {
    try (JarFile jar = new JarFile(JAR.toFile())) {
      assertEquals(
          GpuDibs.version(),
          jar.getManifest().getMainAttributes().getValue("Implementation-Version"));
    }
  }

  @Test
  void everyCallIsCleanUnderCheckJni() throws Exception {
    assertEquals("", start(java(Programs.Tour.class.getName())).output(0));
  }

  @Test
  void twoClassLoadersShareOnePool() throws Exception {
    assertTrue(Collections.disjoint(acquireInOwnLoader(), acquireInOwnLoader()));
  }

  @Test
  void twoClassLoadersCanNameOneLibrary() throws Exception {
    System.setProperty("gpudibs.library", library().toString());
    try {
      assertTrue(Collections.disjoint(acquireInOwnLoader(), acquireInOwnLoader()));
    } finally {
      System.clearProperty("gpudibs.library");
    }
  }

  @Test
  void namedLibraryNeedsNoExtraction() throws Exception {
    Child jvm =
        start(
            java(
                "-Dgpudibs.library=" + library(),
                "-Dgpudibs.tmpdir=" + scratch.resolve("missing"),
                LOAD));
    assertEquals(GpuDibs.version() + "\n", jvm.output(0));
  }

  @Test
  void extractionUsesTheNamedDirectoryAndLeavesNothing() throws Exception {
    Path dir = Files.createDirectory(scratch.resolve("extracted"));
    Child jvm = start(java("-Dgpudibs.tmpdir=" + dir, Programs.Hold.class.getName()));
    jvm.firstLine();
    assertContains(
        Files.readString(Path.of("/proc/" + jvm.process.pid() + "/maps")), dir + "/libgpudibs_jni");
    assertArrayEquals(new String[0], dir.toFile().list());
  }

  @Test
  void missingFilesAreExplained() throws Exception {
    Path missing = scratch.resolve("missing");
    assertRefused(
        java("-Dgpudibs.tmpdir=" + missing, LOAD),
        "cannot extract it to " + missing,
        "-Dgpudibs.tmpdir");
    assertRefused(
        java("-Dgpudibs.library=" + missing, LOAD), "cannot read " + missing, "-Dgpudibs.library");
  }

  @Test
  void noexecDirectoryIsExplained() throws Exception {
    assumeTrue(System.getProperty("user.name").equals("root"), "mounting a directory needs root");
    Path dir = Files.createDirectory(scratch.resolve("noexec"));
    String script = "mount -t tmpfs -o noexec tmpfs \"$0\" && exec \"$@\"";
    List<String> command =
        new ArrayList<>(List.of("unshare", "--mount", "sh", "-c", script, dir.toString()));
    command.addAll(java("-Djava.io.tmpdir=" + dir, LOAD));
    assertRefused(command, dir + " is mounted noexec", "-Dgpudibs.tmpdir");
  }

  @Test
  void wrongArchitectureIsExplained() throws Exception {
    assertRefused(java("-Dos.arch=sparc", LOAD), "linux-sparc", "make jar");
    byte[] elf = Files.readAllBytes(library());
    elf[18] = 2; // e_machine = EM_SPARC
    Path foreign = Files.write(scratch.resolve("foreign.so"), elf);
    assertRefused(java("-Dgpudibs.library=" + foreign, LOAD), "built for another architecture");
  }

  @Test
  void eachArchitectureFindsItsOwnLibrary() throws Exception {
    Path jar = Files.copy(JAR, scratch.resolve("both.jar"));
    try (FileSystem zip = FileSystems.newFileSystem(jar, (ClassLoader) null)) {
      Path libraries = zip.getPath("org/gpudibs/native");
      Files.createDirectories(libraries.resolve("linux-aarch64"));
      Files.createDirectories(libraries.resolve("linux-x86_64"));
      Files.write(
          libraries.resolve("linux-aarch64/libgpudibs_jni.so"), Files.readAllBytes(library()));
      Files.writeString(libraries.resolve("linux-x86_64/libgpudibs_jni.so"), "not this");
    }
    String classPath = jar + ":" + JAR.resolveSibling("test-classes");
    assertEquals(
        GpuDibs.version() + "\n",
        start(java("-cp", classPath, "-Dos.arch=aarch64", LOAD)).output(0));
    assertRefused(java("-cp", classPath, "-Dos.arch=amd64", LOAD), "is not a shared library");
  }

  @Test
  void libraryOfAnotherVersionIsRefused() throws Exception {
    Path jar = Files.copy(JAR, scratch.resolve("other.jar"));
    try (FileSystem zip = FileSystems.newFileSystem(jar, (ClassLoader) null)) {
      Files.writeString(zip.getPath("org/gpudibs/version"), "0.0.1");
    }
    String classPath = jar + ":" + JAR.resolveSibling("test-classes");
    assertRefused(
        java("-cp", classPath, "-Dgpudibs.library=" + library(), LOAD), "the jar is 0.0.1");
  }

  @Test
  void exampleWorkerRunsItsCommandOnLeasedGpus() throws Exception {
    hold(Request.defaults().devices("0-5"));
    String worker = ROOT.resolve("examples/Worker.java").toString();
    assertContains(
        start(java(worker, "2", "sh", "-c", "echo mask=$CUDA_VISIBLE_DEVICES; exit 3")).output(3),
        "has GPUs [6, 7]",
        "mask=6,7");
    assertEquals(List.of(LeaseState.HELD), states());
  }

  private void assertRefused(List<String> command, String... explanation) throws Exception {
    String output = start(command).output(1);
    assertContains(output, "refused", "UnsatisfiedLinkError: gpudibs cannot load");
    assertContains(output, explanation);
  }

  private static Path library() throws IOException {
    try (Stream<Path> files = Files.walk(JAR.resolveSibling("native"))) {
      return files.filter(Files::isRegularFile).findFirst().orElseThrow();
    }
  }

  /** The UUIDs of four GPUs, leased through a class loader that has only the jar. */
  private List<?> acquireInOwnLoader() throws Exception {
    ClassLoader loader = keep(new URLClassLoader(new URL[] {JAR.toUri().toURL()}, null));
    Class<?> optionsClass = loader.loadClass(PoolOptions.class.getName());
    Class<?> requestClass = loader.loadClass(Request.class.getName());
    Class<?> poolClass = loader.loadClass(Pool.class.getName());
    Object options = optionsClass.getMethod("defaults").invoke(null);
    options = optionsClass.getMethod("dir", Path.class).invoke(options, stateDir());
    options = optionsClass.getMethod("simulate", String.class).invoke(options, "dgx-1");
    Object other =
        keep((AutoCloseable) poolClass.getMethod("open", optionsClass).invoke(null, options));
    Object request = requestClass.getMethod("gpus", int.class).invoke(null, 4);
    Object lease =
        keep((AutoCloseable) poolClass.getMethod("acquire", requestClass).invoke(other, request));
    List<?> uuids = (List<?>) lease.getClass().getMethod("uuids").invoke(lease);
    assertEquals(4, uuids.size());
    return uuids;
  }
}
