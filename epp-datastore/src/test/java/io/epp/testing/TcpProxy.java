package io.epp.testing;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Relays loopback connections to a server of the test's own, and breaks them on demand. */
public final class TcpProxy implements AutoCloseable {
    /** Connects a new client onward, or answers it and gives nothing. */
    interface Dialer {
        Optional<Socket> dial(Socket client) throws IOException;
    }

    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final Set<Socket> sockets = ConcurrentHashMap.newKeySet();
    private final Set<Socket> frozen = ConcurrentHashMap.newKeySet();
    private final Dialer dialer;
    private boolean isCut;

    public TcpProxy(int targetPort) throws IOException {
        this(client -> Optional.of(new Socket(InetAddress.getLoopbackAddress(), targetPort)));
    }

    TcpProxy(Dialer dialer) throws IOException {
        this.dialer = dialer;
        spawn(this::acceptAll);
    }

    public int port() {
        return listener.getLocalPort();
    }

    /** Closes every connection, and each new one until {@link #restore}. */
    public synchronized void cut() {
        isCut = true;
        sockets.forEach(this::discard);
    }

    public synchronized void restore() {
        isCut = false;
    }

    /** Leaves the present connections half open: they carry nothing more, not even a close. New ones work. */
    public synchronized void freeze() {
        frozen.addAll(sockets);
    }

    @Override
    public void close() throws IOException {
        listener.close();
        cut();
    }

    private void acceptAll() {
        try {
            while (true) {
                Socket client = listener.accept();
                if (admit(client)) {
                    spawn(() -> serve(client));
                }
            }
        } catch (IOException closed) {
            // The test is over.
        }
    }

    private synchronized boolean admit(Socket socket) {
        sockets.add(socket);
        if (isCut) {
            discard(socket);
        }
        return !isCut;
    }

    private void serve(Socket client) {
        try {
            Socket server = dialer.dial(client).orElse(null);
            if (server != null && admit(server)) {
                spawn(() -> relay(server, client));
                relay(client, server);
                return;
            }
        } catch (IOException unreachable) {
            // The client sees its connection close.
        }
        discard(client);
    }

    private void relay(Socket from, Socket to) {
        byte[] buffer = new byte[16 * 1024];
        try {
            to.setTcpNoDelay(true);
            for (int length; (length = from.getInputStream().read(buffer)) >= 0; ) {
                if (!frozen.contains(from)) {
                    to.getOutputStream().write(buffer, 0, length);
                }
            }
        } catch (IOException broken) {
            // Passed on like a close.
        }
        if (!frozen.contains(from)) {
            discard(from);
            discard(to);
        }
    }

    private void discard(Socket socket) {
        sockets.remove(socket);
        try {
            socket.close();
        } catch (IOException alreadyBroken) {
            // Closed all the same.
        }
    }

    private static void spawn(Runnable work) {
        var thread = new Thread(work, "tcp-proxy");
        thread.setDaemon(true);
        thread.start();
    }
}
