import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;

/** Obeys the lines "acquire", "try" and "release" for one mutex, and echoes each that succeeds. */
public class CuratorMutex {
    public static void main(String[] args) throws Exception {
        String hosts = args[0];
        String path = args[1];
        try (CuratorFramework client =
                CuratorFrameworkFactory.newClient(hosts, new RetryOneTime(100))) {
            client.start();
            InterProcessMutex mutex = new InterProcessMutex(client, path);
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                if (line.equals("acquire")) {
                    mutex.acquire();
                } else if (line.equals("try")) {
                    if (!mutex.acquire(0, TimeUnit.SECONDS)) {
                        line = "refused";
                    }
                } else {
                    mutex.release();
                }
                System.out.println(line);
            }
        }
    }
}
