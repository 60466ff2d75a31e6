// Runs the orders of bench/peers.py on Curator's recipes and on the naive one-znode lock.

import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMultiLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.retry.RetryOneTime;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

public final class ZooKeeperClient {
    private static final BufferedReader INPUT =
            new BufferedReader(new InputStreamReader(System.in));

    private final CuratorFramework curator;
    private final Map<String, String> order;
    private final AtomicLong nextFresh;
    private final int names;
    private final boolean skewed;
    private final int ownPercent;
    private final long ownFirst;
    private final long otherFirst;
    private final int size;
    private final int sharedPercent;
    private final int holdMs;

    private ZooKeeperClient(CuratorFramework curator, Map<String, String> order) {
        this.curator = curator;
        this.order = order;
        ownFirst = Long.parseLong(order.get("own_first"));
        otherFirst = Long.parseLong(order.get("other_first"));
        nextFresh = new AtomicLong(ownFirst);
        names = number("names");
        skewed = number("skewed") != 0;
        ownPercent = number("own_percent");
        size = number("size");
        sharedPercent = number("shared_percent");
        holdMs = number("hold_ms");
    }

    public static void main(String[] arguments) throws Exception {
        for (String line; (line = INPUT.readLine()) != null; ) {
            Map<String, String> order = new HashMap<>();
            for (String field : line.split(" ")) {
                String[] pair = field.split("=", 2);
                order.put(pair[0], pair[1]);
            }
            try (CuratorFramework curator =
                    CuratorFrameworkFactory.builder()
                            .connectString(order.get("address"))
                            // Tracking would swap a proxy's address for the server's own.
                            .ensembleTracker(false)
                            .retryPolicy(new RetryOneTime(100))
                            .build()) {
                curator.start();
                curator.blockUntilConnected();
                new ZooKeeperClient(curator, order).serve();
            } catch (Exception error) {
                error.printStackTrace();
                System.exit(1);
            }
        }
    }

    private int number(String key) {
        return Integer.parseInt(order.get(key));
    }

    private static void awaitGo() throws Exception {
        System.out.println("ready");
        INPUT.readLine();
    }

    private void serve() throws Exception {
        int threads = number("threads");
        if (threads == 0) {
            AutoCloseable held = acquire(ownFirst);
            awaitGo();
            held.close();
            System.out.println("0 0");
            return;
        }
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        CompletableFuture<Long> deadline = new CompletableFuture<>();
        List<Future<Long>> counts = new ArrayList<>();
        for (int i = 0; i < threads; i++) {
            counts.add(pool.submit(() -> cycleUntil(deadline.get())));
        }
        awaitGo();
        long start = System.nanoTime();
        deadline.complete(start + SECONDS.toNanos(number("seconds")));
        long cycles = 0;
        for (Future<Long> count : counts) {
            cycles += count.get();
        }
        System.out.println(cycles + " " + (System.nanoTime() - start) / 1e9);
        pool.shutdown();
    }

    private long cycleUntil(long deadline) throws Exception {
        long cycles = 0;
        for (; System.nanoTime() - deadline < 0; cycles++) {
            AutoCloseable held = acquire(nextName());
            if (holdMs > 0) {
                Thread.sleep(holdMs);
            }
            held.close();
        }
        return cycles;
    }

    private long nextName() {
        if (names == 0) {
            return nextFresh.getAndIncrement();
        }
        var random = ThreadLocalRandom.current();
        long first = random.nextInt(100) < ownPercent ? ownFirst : otherFirst;
        return first + (skewed ? (long) Math.pow(names, random.nextDouble()) : random.nextInt(names));
    }

    /** Takes the lock, and returns what releases it. */
    private AutoCloseable acquire(long name) throws Exception {
        if (order.get("system").equals("naive")) {
            return acquireNaive("/naive-" + name);
        }
        return switch (order.get("recipe")) {
            case "mutex" -> take(new InterProcessMutex(curator, path(name)));
            case "read_write" -> {
                var lock = new InterProcessReadWriteLock(curator, path(name));
                boolean shared = ThreadLocalRandom.current().nextInt(100) < sharedPercent;
                yield take(shared ? lock.readLock() : lock.writeLock());
            }
            case "semaphore" ->
                    new InterProcessSemaphoreV2(curator, "/semaphore/" + name, size).acquire();
            case "multi" -> {
                var paths = LongStream.range(0, size).mapToObj(n -> path(name) + "-" + n).toList();
                yield take(new InterProcessMultiLock(curator, paths));
            }
            case "refused_try" ->
                    refused(new InterProcessMutex(curator, path(name)).acquire(0, SECONDS));
            case "queue" -> takeFirstFree();
            default -> throw new IllegalArgumentException(order.get("recipe"));
        };
    }

    private AutoCloseable takeFirstFree() throws Exception {
        for (int item = 0; item < names; item++) {
            var lock = new InterProcessMutex(curator, path(ownFirst + item));
            if (lock.acquire(0, SECONDS)) {
                return lock::release;
            }
        }
        throw new IllegalStateException("no item of the queue is free");
    }

    private String path(long name) {
        return "/curator/" + name;
    }

    private static AutoCloseable take(InterProcessLock lock) throws Exception {
        lock.acquire();
        return lock::release;
    }

    private static AutoCloseable refused(boolean granted) {
        if (granted) {
            throw new IllegalStateException("a try at a held lock succeeded");
        }
        return () -> {};
    }

    /** Every waiter watches the one znode, so each release wakes them all. */
    private AutoCloseable acquireNaive(String path) throws Exception {
        ZooKeeper zookeeper = curator.getZookeeperClient().getZooKeeper();
        if (order.get("recipe").equals("refused_try")) {
            return refused(create(zookeeper, path));
        }
        while (!create(zookeeper, path)) {
            CountDownLatch changed = new CountDownLatch(1);
            try {
                zookeeper.getData(path, event -> changed.countDown(), null);
            } catch (KeeperException.NoNodeException released) {
                continue;
            }
            changed.await();
        }
        return () -> zookeeper.delete(path, -1);
    }

    private static boolean create(ZooKeeper zookeeper, String path) throws Exception {
        try {
            zookeeper.create(path, null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
            return true;
        } catch (KeeperException.NodeExistsException held) {
            return false;
        }
    }
}
