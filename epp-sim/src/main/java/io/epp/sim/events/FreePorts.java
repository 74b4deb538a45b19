package io.epp.sim.events;

import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.ThreadLocalRandom;

/** Finds neighbouring ports for a pod's ranks, which port 0 cannot give. */
public final class FreePorts {
    // Below the ports that systems give to outgoing connections, which could take one before its owner binds it.
    private static final int LOWEST = 12_000;
    private static final int HIGHEST = 32_000;
    private static final int ATTEMPTS = 50;

    private FreePorts() {}

    /** The first of that many ports in a row, all free just now on that literal IP address. */
    public static int consecutive(String ip, int count) throws IOException {
        InetAddress address = InetAddress.getByName(ip);
        for (int attempt = 1; ; attempt++) {
            int first = ThreadLocalRandom.current().nextInt(LOWEST, HIGHEST - count);
            try {
                for (int port = first; port < first + count; port++) {
                    new ServerSocket(port, 1, address).close();
                }
                return first;
            } catch (BindException e) {
                if (attempt == ATTEMPTS) {
                    throw new IOException("cannot find " + count + " free ports on " + ip + ": " + e.getMessage(), e);
                }
            }
        }
    }
}
