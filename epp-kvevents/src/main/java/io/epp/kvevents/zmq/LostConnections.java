package io.epp.kvevents.zmq;

import java.nio.channels.SelectableChannel;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import zmq.Ctx;
import zmq.SocketBase;
import zmq.ZMQ;

/**
 * Works round a race in JeroMQ 0.6.0. When a connection is made and handed on in one round of its poller, the poller
 * cancels the key that both owners share, and registers the channel again only at its next change of any kind. On a
 * quiet context that is the handshake's timeout.
 */
final class LostConnections {
    private final Ctx context;
    private final Set<SelectableChannel> recent = ConcurrentHashMap.newKeySet();

    LostConnections(Ctx context) {
        this.context = context;
    }

    /** Any thread. */
    void onConnected(SelectableChannel channel) {
        recent.add(channel);
    }

    void recover() {
        recent.removeIf(channel -> !channel.isOpen() || channel.isRegistered());
        if (!recent.isEmpty()) {
            // Listening for an instant is the one change to the poller that involves no other process.
            SocketBase change = context.createSocket(ZMQ.ZMQ_PUSH);
            change.bind("tcp://127.0.0.1:*");
            change.close();
        }
    }
}
