package io.epp.server.support;

import io.epp.datastore.net.Transport;
import io.netty.channel.EventLoopGroup;
import java.util.ArrayDeque;
import java.util.Deque;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a server has started, to be closed in reverse order. */
public final class Closer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Closer.class);

    private final Deque<AutoCloseable> started = new ArrayDeque<>();

    public <T extends AutoCloseable> T own(T part) {
        started.push(part);
        return part;
    }

    public EventLoopGroup newLoops(String name, int atMost) {
        EventLoopGroup loops =
                Transport.newLoops(name, Math.min(atMost, Runtime.getRuntime().availableProcessors()));
        started.push(() -> Transport.shutDown(loops));
        return loops;
    }

    @Override
    public void close() {
        while (!started.isEmpty()) {
            try {
                started.pop().close();
            } catch (Exception e) {
                LOG.warn("a part of the server did not close cleanly", e);
            }
        }
    }
}
