import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;

/** Obeys the lines "acquire" and "release" for one mutex, and echoes each once it is done. */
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
                } else {
                    mutex.release();
                }
                System.out.println(line);
            }
        }
    }
}
