package io.epp.server.state;

import com.google.common.base.Throwables;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.Range;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.SocketOptions;
import io.lettuce.core.SslOptions;
import io.lettuce.core.XAddArgs;
import io.lettuce.core.XReadArgs;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.codec.RedisCodec;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.resource.ClientResources;
import io.netty.resolver.DefaultAddressResolverGroup;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Opens connections to the store. They do not reconnect by themselves, so nothing queues up while it is down. */
public final class StoreClient implements AutoCloseable {
    static final Duration TIMEOUT = Duration.ofSeconds(5);

    static final String PLACEMENTS = "placements";
    static final String LOAD = "load";
    static final RedisCodec<String, byte[]> CODEC = RedisCodec.of(StringCodec.UTF8, ByteArrayCodec.INSTANCE);

    /** Asked at each connection, so that a rotated password is picked up. Empty for none. */
    public interface Password {
        String read() throws IOException;
    }

    private final RedisURI address;
    private final String user;
    private final Password password;
    private final ClientResources resources;
    private final RedisClient client;
    private final EntryLimit entryLimit = new EntryLimit();

    /** @param trusted the CA of a {@code rediss} address; null for the JVM's */
    public StoreClient(URI url, String user, Password password, @Nullable Path trusted) {
        this.user = user;
        this.password = password;
        address = RedisURI.create(url);
        address.setTimeout(TIMEOUT);
        // The JVM's resolver knows the pod's search domains and hosts file as every other connection does.
        resources = ClientResources.builder()
                .ioThreadPoolSize(2)
                .computationThreadPoolSize(2)
                .addressResolverGroup(DefaultAddressResolverGroup.INSTANCE)
                .build();
        client = RedisClient.create(resources);
        SslOptions.Builder tls = SslOptions.builder().jdkSslProvider();
        client.setOptions(ClientOptions.builder()
                .autoReconnect(false)
                .decodeBufferPolicy(entryLimit)
                .socketOptions(SocketOptions.builder().connectTimeout(TIMEOUT).build())
                .sslOptions((trusted == null ? tls : tls.trustManager(trusted.toFile())).build())
                .build());
    }

    /** Null if the store takes every command that a replica sends. Those that write name a stream that is never created. */
    @SuppressWarnings("unchecked") // Lettuce takes the offsets as generic varargs.
    public @Nullable String problem(String pool) {
        String key = keyOf(pool, "probe");
        try (var connection = connect()) {
            var commands = connection.sync();
            commands.xadd(key, XAddArgs.Builder.nomkstream(), Map.of("m", new byte[0]));
            commands.expire(key, 1);
            commands.xrevrange(key, Range.unbounded());
            // In cluster mode each key may live on another shard.
            for (String stream : List.of(PLACEMENTS, LOAD)) {
                commands.xread(XReadArgs.StreamOffset.latest(keyOf(pool, stream)));
            }
            return null;
        } catch (IOException | RuntimeException e) {
            return describe(e);
        }
    }

    long oversizeEntries() {
        return entryLimit.timesExceeded();
    }

    static String keyOf(String pool, String stream) {
        return "epp:" + pool + ":" + stream;
    }

    StatefulRedisConnection<String, byte[]> connect() throws IOException {
        RedisURI.Builder uri = RedisURI.builder(address);
        String secret = password.read();
        if (secret.isEmpty() && !user.isEmpty()) {
            throw new IOException("the URL names a user, but there is no password");
        }
        if (!secret.isEmpty()) {
            uri = user.isEmpty()
                    ? uri.withPassword(secret.toCharArray())
                    : uri.withAuthentication(user, secret.toCharArray());
        }
        return client.connect(CODEC, uri.build());
    }

    String describe(Exception fault) {
        Throwable cause = Throwables.getRootCause(fault);
        String message =
                Objects.requireNonNullElse(cause.getMessage(), cause.getClass().getSimpleName());
        return address.getHost() + ":" + address.getPort() + ": " + message
                + (message.startsWith("MOVED")
                        ? "; a cluster of several shards is not supported, so use one shard or no cluster mode"
                        : "");
    }

    @Override
    public void close() {
        client.shutdown(Duration.ZERO, TIMEOUT);
        resources.shutdown(0, TIMEOUT.toSeconds(), TimeUnit.SECONDS).awaitUninterruptibly();
    }
}
