package io.epp.kvevents.zmq;

import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One ZeroMQ connection. It shakes hands, sends one opening message, and from then on only reads.
 *
 * <p>It reads no further ahead than a few headers, and queues no messages. The last frame of a message is its payload,
 * which is read only once a {@link PayloadQueue} has given it memory. Of any other frame only the start is kept.
 */
final class Connection {
    /** Usually enough for a topic, a sequence number and the payload's header in one read. */
    private static final int READ_AHEAD_BYTES = 128;

    private static final int MAX_OTHER_FRAME_BYTES = 1024;
    private static final int MAX_FRAMES = 5;
    private static final int READS_PER_TURN = 32;
    private static final ByteBuffer NOTHING = ByteBuffer.allocate(0);

    enum State {
        CONNECTING,
        GREETING,
        HANDSHAKE,
        OPEN,
        CLOSED
    }

    /** It is never called from within {@link Sockets#dial}, nor after {@link Connection#close}. */
    interface Listener {
        default void onOpen() {}

        void onMessage(Frames frames);

        /** The connection has failed or was closed by its peer, in that state. */
        void onEnded(State reached, String cause);
    }

    private final Sockets sockets;
    private final SelectionKey key;
    private final SocketChannel channel;
    private final Zmtp.Role role;
    private final byte[] opening;
    private final Listener listener;
    private final ByteBuffer ahead = ByteBuffer.allocate(READ_AHEAD_BYTES).flip();
    private State state = State.CONNECTING;
    private List<byte[]> frames = new ArrayList<>();

    // The frame that is being read.
    private boolean isInFrame;
    private int flags;
    private long unread;
    private ByteBuffer kept = NOTHING;
    private boolean isOversize;
    private @Nullable PayloadQueue queue;
    private boolean isWaiting;
    private long givenRoomAt;

    Connection(Sockets sockets, SelectionKey key, Zmtp.Role role, byte[] opening, Listener listener) {
        this.sockets = sockets;
        this.key = key;
        this.role = role;
        this.opening = opening;
        this.listener = listener;
        channel = (SocketChannel) key.channel();
    }

    State state() {
        return state;
    }

    /** Whether it is the picker that keeps the next message from arriving. */
    boolean isWaitingForMemory() {
        return isWaiting;
    }

    /** Handles what has arrived, up to a fair amount. */
    void serve() {
        try {
            if (state == State.CONNECTING) {
                finishConnecting();
            }
            for (int left = READS_PER_TURN; isReadable(); left--) {
                parse();
                if (left == 0 || !isReadable() || !read()) {
                    return;
                }
            }
        } catch (IOException e) {
            fail(String.valueOf(e.getMessage()));
        } catch (RuntimeException defect) {
            sockets.stats().logOnce("a connection", defect);
            fail("an internal error");
        }
    }

    /** The payload's memory has been taken for this connection. */
    void onRoom() {
        isWaiting = false;
        key.interestOps(SelectionKey.OP_READ);
        allocatePayload();
        // All of the payload may have been read ahead, and then the selector has nothing to report.
        sockets.later(this::serve);
    }

    void closeIfStalled(long now) {
        if (isOverdue(now)) {
            // The delay may have been the picker's own.
            serve();
        }
        if (isOverdue(now)) {
            String cause = "a message of " + kept.capacity() + " bytes took over " + PayloadQueue.PATIENCE.toSeconds()
                    + " s to arrive while others waited for its memory";
            sockets.stats().count(EventCounter.STALLED_MESSAGES);
            sockets.stats().logOnce(channel.socket().getInetAddress().getHostAddress(), Fault.STALLED, cause);
            fail(cause);
        }
    }

    private boolean isOverdue(long now) {
        return queue != null && !isWaiting && now - givenRoomAt >= PayloadQueue.PATIENCE.toNanos();
    }

    void fail(String cause) {
        State reached = state;
        close();
        if (reached != State.CLOSED) {
            listener.onEnded(reached, cause);
        }
    }

    void close() {
        state = State.CLOSED;
        releasePayload();
        sockets.forget(this);
        Sockets.closeQuietly(channel);
    }

    private boolean isReadable() {
        return state != State.CONNECTING && state != State.CLOSED && !isWaiting;
    }

    private void finishConnecting() throws IOException {
        if (channel.finishConnect()) {
            state = State.GREETING;
            key.interestOps(SelectionKey.OP_READ);
            sockets.awaitHandshake(this);
            send(Zmtp.greeting());
        }
    }

    /** Returns whether anything came. */
    private boolean read() throws IOException {
        int count;
        if (isInFrame && unread > READ_AHEAD_BYTES) {
            ByteBuffer part = sockets.scratch(unread);
            count = channel.read(part);
            takeBody(part.flip());
        } else {
            count = channel.read(ahead.compact());
            ahead.flip();
        }
        if (count < 0) {
            throw new EOFException("the connection was closed");
        }
        return count > 0;
    }

    private void parse() throws IOException {
        if (state == State.GREETING) {
            if (!Zmtp.readGreeting(ahead)) {
                return;
            }
            state = State.HANDSHAKE;
            send(Zmtp.ready(role));
        }
        while (isReadable() && (isInFrame || readHeader()) && !isWaiting) {
            takeBody(ahead);
            if (unread > 0) {
                return;
            }
            endFrame();
        }
    }

    private boolean readHeader() throws ProtocolException {
        boolean isLong = ahead.hasRemaining() && (ahead.get(ahead.position()) & Zmtp.LONG) != 0;
        if (ahead.remaining() < 1 + (isLong ? Long.BYTES : 1)) {
            return false;
        }
        flags = ahead.get();
        unread = isLong ? ahead.getLong() : Byte.toUnsignedInt(ahead.get());
        boolean isCommand = (flags & Zmtp.COMMAND) != 0;
        if (unread < 0 || (state != State.OPEN && !isCommand)) {
            throw new ProtocolException("a frame breaks ZeroMQ's protocol");
        }
        isInFrame = true;
        boolean isPayload = !isCommand && (flags & Zmtp.MORE) == 0;
        isOversize = isPayload && unread > sockets.memory().maxMessageBytes();
        if (!isPayload) {
            kept = ByteBuffer.allocate((int) Math.min(unread, MAX_OTHER_FRAME_BYTES));
        } else if (!isOversize) {
            askForRoom();
        }
        return true;
    }

    private void askForRoom() {
        queue = sockets.memory().queueFor(unread);
        if (queue.take(this, unread)) {
            allocatePayload();
        } else {
            isWaiting = true;
            key.interestOps(0);
        }
    }

    private void allocatePayload() {
        kept = ByteBuffer.allocate((int) unread);
        givenRoomAt = sockets.clock().nanos();
    }

    /** Passes the frame's bytes in that buffer, and keeps those that there is room for. */
    private void takeBody(ByteBuffer from) {
        int count = (int) Math.min(unread, from.remaining());
        int keep = Math.min(count, kept.remaining());
        if (keep > 0) {
            from.get(kept.array(), kept.arrayOffset() + kept.position(), keep);
            kept.position(kept.position() + keep);
        }
        from.position(from.position() + count - keep);
        unread -= count;
    }

    @SuppressWarnings("ByteBufferBackingArray") // The buffer was allocated at its exact size.
    private void endFrame() throws IOException {
        byte[] body = kept.array();
        isInFrame = false;
        kept = NOTHING;
        if ((flags & Zmtp.COMMAND) != 0) {
            onCommand(body);
            return;
        }
        if (frames.size() < MAX_FRAMES) {
            frames.add(body);
        }
        if ((flags & Zmtp.MORE) == 0) {
            var message = new Frames(frames, isOversize, sockets.memory());
            frames = new ArrayList<>();
            if (isOversize) {
                sockets.stats().count(EventCounter.OVERSIZE_MESSAGES);
            }
            listener.onMessage(message);
            releasePayload();
        }
    }

    private void onCommand(byte[] command) throws IOException {
        if (state == State.HANDSHAKE) {
            Zmtp.checkReady(command, role);
            send(opening);
            state = State.OPEN;
            sockets.forget(this);
            listener.onOpen();
            return;
        }
        byte[] answer = Zmtp.answerTo(command);
        if (answer != null) {
            send(answer);
        }
    }

    private void releasePayload() {
        kept = NOTHING;
        isWaiting = false;
        if (queue != null) {
            queue.leave(this);
            queue = null;
        }
    }

    /** So little is ever sent that the kernel takes it at once, unless the peer has long stopped reading. */
    private void send(byte[] bytes) throws IOException {
        if (channel.write(ByteBuffer.wrap(bytes)) < bytes.length) {
            throw new IOException("the peer does not read");
        }
    }
}
