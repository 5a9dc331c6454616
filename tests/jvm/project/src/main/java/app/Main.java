package app;

import org.gpudibs.Lease;
import org.gpudibs.Pool;
import org.gpudibs.Request;

public final class Main {
  public static void main(String[] args) throws Exception {
    try (Pool pool = Pool.open();
        Lease lease = pool.acquireAsync(Request.gpus(2).devices("4-5")).get()) {
      lease.start(new ProcessBuilder("printenv", "CUDA_VISIBLE_DEVICES").inheritIO()).waitFor();
    }
  }
}
