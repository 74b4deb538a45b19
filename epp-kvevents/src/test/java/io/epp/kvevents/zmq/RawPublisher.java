package io.epp.kvevents.zmq;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;

/** A publisher that connects and writes bytes as a test gives them, which a ZeroMQ library would not allow. */
final class RawPublisher implements AutoCloseable {
    final Socket socket;

    RawPublisher(int port) throws IOException {
        socket = new Socket(SubscriberRig.LOOPBACK, port);
        socket.setTcpNoDelay(true);
        socket.setSoTimeout(60_000);
    }

    static byte[] handshake(String socketType) {
        String ready = "\5READY\10Identity\0\0\0\0\13Socket-Type\0\0\0" + (char) socketType.length() + socketType;
        return join(Zmtp.greeting(), Zmtp.frame(Zmtp.COMMAND, ready.getBytes(ISO_8859_1)));
    }

    static byte[] message(String topic, long sequence, byte[] payload) {
        return join(
                Zmtp.frame(Zmtp.MORE, topic.getBytes(UTF_8)),
                Zmtp.frame(
                        Zmtp.MORE,
                        ByteBuffer.allocate(Long.BYTES).putLong(sequence).array()),
                Zmtp.frame(0, payload));
    }

    static byte[] join(byte[]... parts) {
        var all = new ByteArrayOutputStream();
        for (byte[] part : parts) {
            all.writeBytes(part);
        }
        return all.toByteArray();
    }

    void write(byte[]... parts) throws IOException {
        socket.getOutputStream().write(join(parts));
    }

    /** Returns what the subscriber sent before it closed the connection. */
    String awaitEnd() throws IOException {
        return new String(socket.getInputStream().readAllBytes(), ISO_8859_1);
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
