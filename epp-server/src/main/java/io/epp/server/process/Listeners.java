package io.epp.server.process;

import com.google.common.base.Throwables;
import io.epp.datastore.Clock;
import io.epp.datastore.kubernetes.TokenAuth;
import io.epp.datastore.net.Transport;
import io.epp.server.admin.MetricsServer;
import io.epp.server.extproc.ExtProcService;
import io.epp.server.extproc.StreamBuffers;
import io.epp.server.http.Proxy;
import io.epp.server.http.front.Front;
import io.epp.server.memory.MemoryShares;
import io.epp.server.metrics.MetricsPage;
import io.epp.server.pool.ClusterSettings;
import io.epp.server.request.PoolChooser;
import io.epp.server.support.SetupException;
import io.epp.server.tls.MetricsTls;
import io.epp.server.tls.ServerTls;
import io.grpc.Server;
import io.grpc.netty.NettyServerBuilder;
import io.netty.channel.ChannelFactory;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.ReflectiveChannelFactory;
import io.netty.channel.ServerChannel;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens the picker's ports. Each method gives the port that was bound. */
final class Listeners {
    private static final Logger LOG = LoggerFactory.getLogger(Listeners.class);

    /** A buffered body is one message. One somewhat over the limit must still arrive, to be refused with a 413. */
    private static final int MESSAGE_ALLOWANCE = 64 << 20;

    /** A gRPC port takes one connection for each so much heap. */
    private static final int HEAP_FOR_A_CONNECTION = 512 << 10;

    /** A connection takes one stream for each so much heap, which is more than the budget has places for. */
    private static final int HEAP_FOR_A_STREAM = 16 << 10;

    /** Enough for a gateway's workers, so that the pools that it asks last can still be reached. */
    private static final int CONNECTIONS_OF_ANY_PORT = 32;

    /** With election, a gateway's connection lasts this many times as long as a Lease. */
    private static final int LEASES_OF_A_CONNECTION = 4;

    private final ListenSettings settings;
    private final ClusterSettings cluster;
    private final MemoryShares memory;
    private final Clock clock;
    private final EventLoopGroup loops;
    private final HealthService health;
    private final Consumer<AutoCloseable> owner;

    /** The ext-proc ports share this and the certificate. */
    private final ConnectionLimit extProcLimit;

    private @Nullable ServerTls extProcTls;

    /** The owner is handed everything that must be closed. */
    Listeners(
            ServerSettings server,
            EventLoopGroup loops,
            HealthService health,
            Clock clock,
            Consumer<AutoCloseable> owner) {
        settings = server.listen();
        cluster = server.pool().discovery().cluster();
        memory = server.bodies().shares();
        this.clock = clock;
        this.loops = loops;
        this.health = health;
        this.owner = owner;
        extProcLimit = limitFor("ext-proc");
    }

    int openHealth() throws SetupException {
        return listen(
                grpcOn(limitFor("--grpc-health-port"), settings.healthPort()),
                "--grpc-health-port",
                settings.healthPort());
    }

    /** Call before any ext-proc port is opened. */
    void loadCertificate() throws SetupException {
        try {
            if (settings.secure()) {
                extProcTls = ServerTls.forGrpc(settings.certPath(), settings.tlsPolicy(), settings.clientCa());
                owner.accept(extProcTls);
            } else if (settings.certPath() != null) {
                LOG.warn("--cert-path has no effect with --secure-serving=false");
            }
        } catch (IOException e) {
            throw SetupException.usage("TLS on the ext-proc port: " + e.getMessage());
        }
    }

    int openExtProc(ExtProcService service, PoolChooser pools, String flag, int port) throws SetupException {
        return listen(extProcOn(service, pools, port), flag, port);
    }

    /** The caller starts and stops this server. */
    NettyServerBuilder extProcOn(ExtProcService service, PoolChooser pools, int port) throws SetupException {
        NettyServerBuilder builder = grpcOn(extProcLimit, port)
                .maxInboundMessageSize(memory.largestBody() + MESSAGE_ALLOWANCE)
                .addStreamTracerFactory(service.bufferCounter())
                .addServices(service.forPools(pools));
        if (cluster.electsLeader()) {
            // A gateway that dials a Service's address would otherwise stay with a standby. Open streams are not cut.
            builder.maxConnectionAge(
                    LEASES_OF_A_CONNECTION * cluster.timing().lease().toMillis(), TimeUnit.MILLISECONDS);
        }
        return extProcTls == null ? builder : builder.sslContext(extProcTls);
    }

    int openMetrics(MetricsPage metrics, @Nullable TokenAuth auth, MetricsServer.Routes routes) throws SetupException {
        MetricsTls tls = null;
        try {
            if (settings.metricsCertDir() != null) {
                tls = MetricsTls.fromFolder(
                        settings.metricsCertDir(), settings.metricsClientCa(), settings.tlsPolicy());
                owner.accept(tls);
            }
        } catch (IOException e) {
            throw SetupException.usage("TLS on the metrics port: " + e.getMessage());
        }
        try {
            var server = new MetricsServer(
                    address(settings.bindAddress(), settings.metricsPort()), metrics, tls, auth, routes);
            owner.accept(server);
            return server.port();
        } catch (IOException e) {
            throw cannotListen("--metrics-port", settings.metricsPort(), e);
        }
    }

    /** It authenticates nobody, so it keeps to loopback unless told otherwise. */
    int openFront(Proxy proxy, Front front, int port) throws SetupException {
        try {
            return proxy.listen(
                    address(Objects.requireNonNullElse(settings.bindAddress(), "127.0.0.1"), port), null, front);
        } catch (IOException e) {
            throw cannotListen("--http-port", port, e);
        }
    }

    private ConnectionLimit limitFor(String flag) {
        return new ConnectionLimit((int) (memory.heap() / HEAP_FOR_A_CONNECTION), flag, clock);
    }

    private NettyServerBuilder grpcOn(ConnectionLimit limit, int port) throws SetupException {
        ChannelFactory<ServerChannel> limited = () -> {
            ServerChannel channel = new ReflectiveChannelFactory<>(Transport.serverChannel()).newChannel();
            channel.pipeline().addFirst(limit.forOnePort(CONNECTIONS_OF_ANY_PORT));
            return channel;
        };
        return NettyServerBuilder.forAddress(address(settings.bindAddress(), port))
                .channelFactory(limited)
                .bossEventLoopGroup(loops)
                .workerEventLoopGroup(loops)
                .directExecutor()
                .maxConcurrentCallsPerConnection((int) (memory.heap() / HEAP_FOR_A_STREAM))
                // A fixed window turns off the pings that would tune it, each of which costs a further wake-up.
                .flowControlWindow(StreamBuffers.WINDOW_BYTES)
                // gRPC's default drops a gateway that pings more often than every five minutes.
                .permitKeepAliveTime(0, TimeUnit.SECONDS)
                .permitKeepAliveWithoutCalls(true)
                .addService(health);
    }

    private int listen(NettyServerBuilder builder, String flag, int port) throws SetupException {
        try {
            Server server = builder.build().start();
            owner.accept(() -> stop(List.of(server.shutdown())));
            return server.getPort();
        } catch (IOException e) {
            throw cannotListen(flag, port, e);
        }
    }

    /** Without a host, every interface. */
    static InetSocketAddress address(@Nullable String host, int port) throws SetupException {
        var address = host == null ? new InetSocketAddress(port) : new InetSocketAddress(host, port);
        if (address.isUnresolved()) {
            throw SetupException.usage("--bind-address: cannot resolve " + host);
        }
        return address;
    }

    static SetupException cannotListen(String flag, int port, IOException e) {
        return SetupException.failure("cannot listen on port " + port + " ("
                + Throwables.getRootCause(e).getMessage() + "); change " + flag + " or --bind-address");
    }

    /** Ends servers that have been shut down, after a pause that lets their last replies out. */
    static void stop(List<Server> servers) {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(200);
        try {
            for (Server server : servers) {
                server.awaitTermination(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
                server.shutdownNow().awaitTermination(5, TimeUnit.SECONDS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
