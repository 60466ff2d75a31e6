import java.io.File;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.server.DataTree;
import org.apache.zookeeper.server.persistence.FileTxnSnapLog;

/**
 * Writes a snapshot whose directories have seen billions of creates.
 *
 * <p>Arguments: the data directory, the root, then a name, data and counter for each directory.
 */
public class AgedDirectories {
    public static void main(String[] arguments) throws Exception {
        DataTree tree = new DataTree();
        String root = arguments[1];
        tree.createNode(root, new byte[0], Ids.OPEN_ACL_UNSAFE, 0, -1, 1, 0);
        for (int i = 2; i < arguments.length; i += 3) {
            String path = root + "/" + arguments[i];
            tree.createNode(path, arguments[i + 1].getBytes(), Ids.OPEN_ACL_UNSAFE, 0, -1, 1, 0);
            tree.getNode(path).stat.setCversion(Integer.parseInt(arguments[i + 2]));
        }
        tree.lastProcessedZxid = 1;
        File directory = new File(arguments[0]);
        new FileTxnSnapLog(directory, directory).save(tree, new ConcurrentHashMap<>(), true);
    }
}
