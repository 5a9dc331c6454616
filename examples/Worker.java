import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import org.gpudibs.GpuDibsException;
import org.gpudibs.Lease;
import org.gpudibs.Pool;
import org.gpudibs.Request;

/**
 * A worker that leases GPUs and runs a command on them.
 *
 * <pre>java -cp dist/gpudibs-0.2.0.jar examples/Worker.java 2 python train.py</pre>
 */
public final class Worker {
  private Worker() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    if (args.length < 2) {
      System.err.println("usage: Worker GPUS COMMAND...");
      System.exit(2);
    }
    Request request = Request.defaults().set("gpus", args[0]).note("example worker");
    ProcessBuilder command = new ProcessBuilder(Arrays.copyOfRange(args, 1, args.length));
    int status;
    try (Pool pool = Pool.open();
        Lease lease = pool.acquire(request, Duration.ofMinutes(10))) {
      System.err.println("worker: " + lease + " has GPUs " + lease.indices());
      // The command keeps the GPUs even if this JVM is killed.
      status = lease.start(command.inheritIO()).waitFor();
    } catch (GpuDibsException failure) {
      System.err.println("worker: " + failure.getMessage());
      status = failure instanceof GpuDibsException.Busy ? 75 : 125;
    }
    System.exit(status);
  }
}
