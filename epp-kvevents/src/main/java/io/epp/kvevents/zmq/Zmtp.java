package io.epp.kvevents.zmq;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The bytes of ZeroMQ's wire protocol, ZMTP 3.0 without security, as far as a subscriber needs them. */
final class Zmtp {
    static final int GREETING_BYTES = 64;

    /** The flags in a frame's first byte. Its size follows, in one byte or, if it is long, in eight. */
    static final int MORE = 1;

    static final int LONG = 2;
    static final int COMMAND = 4;

    private static final int VERSION_AT = 10;
    private static final int MECHANISM_AT = 12;
    private static final String MECHANISM = "NULL\0";
    private static final String READY = "\5READY";
    private static final String PING = "\4PING";
    private static final String SOCKET_TYPE = "Socket-Type";

    /** The kinds of socket that the picker plays. */
    enum Role {
        SUB,
        DEALER;

        private boolean talksTo(String type) {
            return (this == SUB ? Set.of("PUB", "XPUB") : Set.of("ROUTER", "DEALER", "REP")).contains(type);
        }
    }

    private Zmtp() {}

    static byte[] greeting() {
        byte[] greeting = new byte[GREETING_BYTES];
        greeting[0] = (byte) 0xFF;
        greeting[VERSION_AT - 1] = 0x7F;
        greeting[VERSION_AT] = 3;
        ByteBuffer.wrap(greeting).put(MECHANISM_AT, bytesOf(MECHANISM));
        return greeting;
    }

    /** Passes the peer's greeting and returns true if all of it is there. A wrong start is refused at once. */
    static boolean readGreeting(ByteBuffer in) throws ProtocolException {
        int at = in.position();
        if ((in.hasRemaining() && in.get(at) != (byte) 0xFF)
                || (in.remaining() > VERSION_AT && in.get(at + VERSION_AT) < 3)) {
            throw new ProtocolException("it does not speak version 3 of ZeroMQ's protocol");
        }
        if (in.remaining() < GREETING_BYTES) {
            return false;
        }
        if (!in.slice(at + MECHANISM_AT, MECHANISM.length()).equals(ByteBuffer.wrap(bytesOf(MECHANISM)))) {
            throw new ProtocolException("it asks for authentication");
        }
        in.position(at + GREETING_BYTES);
        return true;
    }

    static byte[] ready(Role role) {
        String type = role.name();
        return frame(
                COMMAND,
                bytesOf(READY + (char) SOCKET_TYPE.length() + SOCKET_TYPE + "\0\0\0" + (char) type.length() + type));
    }

    /** The peer's first command lists its properties, each a name and a value behind their lengths. */
    static void checkReady(byte[] command, Role role) throws ProtocolException {
        String text = new String(command, ISO_8859_1);
        int at = text.startsWith(READY) ? READY.length() : text.length();
        while (at < text.length()) {
            int nameEnd = at + 1 + text.charAt(at);
            int value = nameEnd + Integer.BYTES;
            int length = value <= text.length() ? ByteBuffer.wrap(command).getInt(nameEnd) : -1;
            if (length < 0 || length > text.length() - value) {
                break;
            }
            if (text.substring(at + 1, nameEnd).equalsIgnoreCase(SOCKET_TYPE)
                    && role.talksTo(text.substring(value, value + length))) {
                return;
            }
            at = value + length;
        }
        throw new ProtocolException("its kind of socket does not talk to a " + role);
    }

    /** The answer to a heartbeat, which echoes what follows its two bytes of lifetime. Null for any other command. */
    static byte @Nullable [] answerTo(byte[] command) {
        String text = new String(command, ISO_8859_1);
        int context = PING.length() + Short.BYTES;
        return text.startsWith(PING) && text.length() >= context
                ? frame(COMMAND, bytesOf("\4PONG" + text.substring(context)))
                : null;
    }

    static byte[] subscription(byte[] topicPrefix) {
        return frame(
                0,
                ByteBuffer.allocate(1 + topicPrefix.length)
                        .put((byte) 1)
                        .put(topicPrefix)
                        .array());
    }

    /** An empty frame, then the first sequence number that is wanted. */
    static byte[] replayRequest(long from) {
        var request = new ByteArrayOutputStream();
        request.writeBytes(frame(MORE, new byte[0]));
        request.writeBytes(
                frame(0, ByteBuffer.allocate(Long.BYTES).putLong(from).array()));
        return request.toByteArray();
    }

    static byte[] frame(int flags, byte[] body) {
        ByteBuffer frame = ByteBuffer.allocate(1 + Long.BYTES + body.length);
        if (body.length > 0xFF) {
            frame.put((byte) (flags | LONG)).putLong(body.length);
        } else {
            frame.put((byte) flags).put((byte) body.length);
        }
        return Arrays.copyOf(frame.put(body).array(), frame.position());
    }

    private static byte[] bytesOf(String text) {
        return text.getBytes(ISO_8859_1);
    }
}
