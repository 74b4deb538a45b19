package io.epp.datastore.scrape;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.datastore.Address;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.net.ServerSocketFactory;

/** A loopback server that answers each request with whatever bytes the test likes. */
final class FakeEngine implements AutoCloseable {
    /** One that writes nothing leaves the request hanging. */
    interface Answer {
        void write(String requestHead, Socket socket) throws IOException, InterruptedException;
    }

    private final ServerSocket server;
    private final List<Socket> connections = new CopyOnWriteArrayList<>();
    private final List<String> requests = new CopyOnWriteArrayList<>();
    private volatile Answer answer;

    FakeEngine(ServerSocketFactory sockets, String ip, Answer answer) throws IOException {
        this.answer = answer;
        server = sockets.createServerSocket(0, 1000, InetAddress.getByName(ip));
        inBackground(this::acceptAll);
    }

    static Answer page(String text) {
        return raw("HTTP/1.1 200 OK\r\nContent-Length: " + text.getBytes(UTF_8).length + "\r\n\r\n" + text);
    }

    static Answer chunked(String text) {
        StringBuilder answer = new StringBuilder("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
        for (int start = 0; start < text.length(); start += 25) {
            String chunk = text.substring(start, Math.min(start + 25, text.length()));
            answer.append(Integer.toHexString(chunk.getBytes(UTF_8).length) + "\r\n" + chunk + "\r\n");
        }
        return raw(answer + "0\r\n\r\n");
    }

    static Answer status(int code) {
        return raw("HTTP/1.1 " + code + " No\r\nContent-Length: 0\r\n\r\n");
    }

    static Answer redirect(String location) {
        return raw("HTTP/1.1 307 Temporary Redirect\r\nLocation: " + location + "\r\nContent-Length: 0\r\n\r\n");
    }

    static Answer hang() {
        return raw("");
    }

    static Answer raw(String bytes) {
        return (request, socket) -> socket.getOutputStream().write(bytes.getBytes(UTF_8));
    }

    static Answer thenClose(Answer first) {
        return (request, socket) -> {
            first.write(request, socket);
            socket.close();
        };
    }

    void answerWith(Answer next) {
        answer = next;
    }

    Address address() {
        return new Address(server.getInetAddress().getHostAddress(), server.getLocalPort());
    }

    /** The head of every request so far. */
    List<String> requests() {
        return List.copyOf(requests);
    }

    int connectionsAccepted() {
        return connections.size();
    }

    long connectionsOpen() {
        return connections.stream().filter(socket -> !socket.isClosed()).count();
    }

    @Override
    public void close() throws IOException {
        server.close();
        for (Socket socket : connections) {
            socket.close();
        }
    }

    private void acceptAll() throws IOException {
        while (true) {
            Socket socket = server.accept();
            connections.add(socket);
            inBackground(() -> serve(socket));
        }
    }

    private void serve(Socket socket) throws IOException, InterruptedException {
        try (socket) {
            BufferedReader input = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
            StringBuilder head = new StringBuilder();
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                head.append(line).append('\n');
                if (line.isEmpty()) {
                    Answer current = answer;
                    requests.add(head.toString());
                    current.write(head.toString(), socket);
                    head.setLength(0);
                }
            }
        }
    }

    private interface SocketWork {
        void run() throws IOException, InterruptedException;
    }

    private static void inBackground(SocketWork work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException | InterruptedException closed) {
                // A closed socket is how this work ends.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }
}
