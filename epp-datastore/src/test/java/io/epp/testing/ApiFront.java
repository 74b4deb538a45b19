package io.epp.testing;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.internal.SSLUtils;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.ToIntFunction;
import javax.net.ssl.SSLContext;

/** Plain HTTP in front of the {@link ApiServer}, so that a test can see requests and answer some with an error. */
public final class ApiFront implements AutoCloseable {
    public static final int PASS = 0;

    private final List<String> requests = new CopyOnWriteArrayList<>();
    private final ApiServer api;
    private final SSLContext tls;
    private final TcpProxy proxy;
    private volatile ToIntFunction<String> statusOfRequest = request -> PASS;

    public ApiFront(ApiServer api) throws Exception {
        this.api = api;
        tls = SSLUtils.sslContext(api.admin().getConfiguration());
        proxy = new TcpProxy(this::dial);
    }

    /** An administrator's client that comes this way. The caller closes it. */
    public KubernetesClient newClient() {
        Config config = Config.empty();
        config.setMasterUrl("http://127.0.0.1:" + proxy.port() + "/");
        config.setOauthToken(api.admin().getConfiguration().getAutoOAuthToken());
        config.setHttp2Disable(true);
        config.setRequestRetryBackoffLimit(0);
        return new KubernetesClientBuilder().withConfig(config).build();
    }

    /** From now on, each request line gets the status that this gives it, or is let through by {@link #PASS}. */
    public void answer(ToIntFunction<String> statusOfRequest) {
        this.statusOfRequest = statusOfRequest;
    }

    /** The request lines so far. */
    public List<String> requests() {
        return List.copyOf(requests);
    }

    public TcpProxy proxy() {
        return proxy;
    }

    @Override
    public void close() throws IOException {
        proxy.close();
    }

    private Optional<Socket> dial(Socket client) throws IOException {
        String head = readHead(client.getInputStream());
        String request = head.lines().findFirst().orElseThrow();
        int status = statusOfRequest.applyAsInt(request);
        requests.add(request);
        if (status != PASS) {
            String answer = "HTTP/1.1 " + status + " Error\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
            client.getOutputStream().write(answer.getBytes(ISO_8859_1));
            return Optional.empty();
        }
        // Only a connection's first request is seen here, so there must be no second.
        String onward = request.contains("watch=true") ? head : head.stripTrailing() + "\r\nConnection: close\r\n\r\n";
        Socket server = tls.getSocketFactory().createSocket(InetAddress.getLoopbackAddress(), api.port());
        server.getOutputStream().write(onward.getBytes(ISO_8859_1));
        return Optional.of(server);
    }

    private static String readHead(InputStream in) throws IOException {
        var head = new StringBuilder();
        while (head.indexOf("\r\n\r\n", head.length() - 4) < 0) {
            int next = in.read();
            if (next < 0) {
                throw new EOFException();
            }
            head.append((char) next);
        }
        return head.toString();
    }
}
