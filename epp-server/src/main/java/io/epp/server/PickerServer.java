package io.epp.server;

import com.google.common.base.Throwables;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.net.Transport;
import io.epp.datastore.scrape.Scraper;
import io.epp.datastore.yaml.InvalidDocumentException;
import io.epp.datastore.yaml.YamlReader;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.config.Config;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.body.BodyParser;
import io.epp.server.extproc.ExtProcService;
import io.epp.server.metrics.Metrics;
import io.epp.server.metrics.MetricsServer;
import io.epp.server.routing.BodyLimits;
import io.epp.server.routing.Router;
import io.epp.server.tls.ServerTls;
import io.grpc.Server;
import io.grpc.netty.NettyServerBuilder;
import io.netty.channel.EventLoopGroup;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.TimeUnit;
import java.util.random.RandomGenerator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running picker: all its parts, wired by hand and closed in reverse order. */
final class PickerServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(PickerServer.class);
    private static final int MAX_LOOPS = 8;

    /** A buffered body is one message. One somewhat over the limit must still arrive, to be refused with a 413. */
    private static final int MESSAGE_ALLOWANCE = 64 << 20;

    private final ServerOptions options;
    private final Deque<AutoCloseable> parts = new ArrayDeque<>();
    private final Datastore datastore = new Datastore();
    private final HealthService health = new HealthService();
    private final EventLoopGroup loops;
    private final Server extProc;
    private final int healthPort;
    private final int metricsPort;

    /** Returns once the picker is ready. */
    PickerServer(ServerOptions options, Clock clock, RandomGenerator random) throws CommandException {
        this.options = options;
        options.validate();
        ServerOptions.Limits limits = options.limits;
        loops = Transport.newLoops(
                "ext-proc", Math.min(MAX_LOOPS, Runtime.getRuntime().availableProcessors()));
        parts.push(() -> Transport.shutDown(loops));
        try {
            Config config = loadConfig(options);
            own(Discovery.start(options.endpoints, config.discovery(), datastore));
            var metrics = new Metrics(datastore, clock, options.endpoints.poolName, limits.labelValues, Main.version());
            metrics.watch(own(Scraper.start(datastore, options.scraping.settings(), clock)));
            var bodies = new BodyLimits((int) limits.body, limits.heldBodies);
            metrics.watchHeldBodies(bodies::heldBytes);
            var scheduler = new Scheduler(config.policy(), datastore, clock, random, metrics.plugins());
            var router = new Router(scheduler, new BodyParser(limits.jsonDepth), bodies, metrics.requests(), clock);

            extProc = serveExtProc(router, metrics);
            healthPort = listen(grpcOn(options.serving.healthPort), "--grpc-health-port", options.serving.healthPort)
                    .getPort();
            metricsPort = serveMetrics(metrics);
        } catch (InvalidDocumentException e) {
            close();
            throw CommandException.usage(String.valueOf(e.getMessage()));
        } catch (CommandException | RuntimeException e) {
            close();
            throw e;
        }
        health.setReady(true);
        LOG.atInfo()
                .addKeyValue("version", Main.version())
                .addKeyValue("grpcPort", grpcPort())
                .addKeyValue("healthPort", healthPort)
                .addKeyValue("metricsPort", metricsPort)
                .addKeyValue("tls", options.serving.secure)
                .addKeyValue("transport", Transport.name())
                .log("ready");
    }

    int grpcPort() {
        return extProc.getPort();
    }

    int healthPort() {
        return healthPort;
    }

    int metricsPort() {
        return metricsPort;
    }

    Datastore datastore() {
        return datastore;
    }

    /** Turns unready, takes no new streams, and gives the open ones that long to end. */
    void drain(Duration limit) throws InterruptedException {
        health.setReady(false);
        extProc.shutdown().awaitTermination(limit.toMillis(), TimeUnit.MILLISECONDS);
    }

    @Override
    public void close() {
        while (!parts.isEmpty()) {
            try {
                parts.pop().close();
            } catch (Exception e) {
                LOG.warn("a part of the server did not close cleanly", e);
            }
        }
    }

    private static Config loadConfig(ServerOptions options) throws InvalidDocumentException {
        var loader = new ConfigLoader(options.limits.index);
        ServerOptions.Scheduling flags = options.scheduling;
        Config config;
        if (flags.configFile != null) {
            config = loader.load(flags.configFile.toString(), YamlReader.textOf(flags.configFile));
        } else if (flags.configText != null) {
            config = loader.load("--config-text", flags.configText);
        } else {
            config = loader.load("the default config", ConfigLoader.defaultText());
        }
        config.warnings().forEach(LOG::warn);
        LOG.atInfo().addKeyValue("config", config.effective()).log("effective config");
        return config;
    }

    private Server serveExtProc(Router router, Metrics metrics) throws CommandException {
        ServerOptions.Serving serving = options.serving;
        NettyServerBuilder builder = grpcOn(serving.grpcPort)
                .maxInboundMessageSize((int) options.limits.body + MESSAGE_ALLOWANCE)
                .addService(new ExtProcService(router, metrics.streams(), loops, serving.bodyMode, serving.bodyWait));
        try {
            if (serving.secure) {
                builder.sslContext(own(
                        serving.certPath == null ? ServerTls.selfSigned() : ServerTls.fromFolder(serving.certPath)));
            } else if (serving.certPath != null) {
                LOG.warn("--cert-path has no effect with --secure-serving=false");
            }
        } catch (IOException e) {
            throw CommandException.usage("--cert-path: " + e.getMessage());
        }
        return listen(builder, "--grpc-port", serving.grpcPort);
    }

    private NettyServerBuilder grpcOn(int port) throws CommandException {
        return NettyServerBuilder.forAddress(address(port))
                .channelType(Transport.serverChannel())
                .bossEventLoopGroup(loops)
                .workerEventLoopGroup(loops)
                .directExecutor()
                // gRPC's default drops a gateway that pings more often than every five minutes.
                .permitKeepAliveTime(0, TimeUnit.SECONDS)
                .permitKeepAliveWithoutCalls(true)
                .addService(health);
    }

    private Server listen(NettyServerBuilder builder, String flag, int port) throws CommandException {
        try {
            Server server = builder.build().start();
            parts.push(() -> server.shutdownNow().awaitTermination(5, TimeUnit.SECONDS));
            return server;
        } catch (IOException e) {
            throw cannotListen(flag, port, e);
        }
    }

    private int serveMetrics(Metrics metrics) throws CommandException {
        int port = options.serving.metricsPort;
        try {
            return own(new MetricsServer(address(port), metrics)).port();
        } catch (IOException e) {
            throw cannotListen("--metrics-port", port, e);
        }
    }

    private InetSocketAddress address(int port) throws CommandException {
        String host = options.serving.bindAddress;
        var address = host == null ? new InetSocketAddress(port) : new InetSocketAddress(host, port);
        if (address.isUnresolved()) {
            throw CommandException.usage("--bind-address: cannot resolve " + host);
        }
        return address;
    }

    private static CommandException cannotListen(String flag, int port, IOException e) {
        return CommandException.failure("cannot listen on port " + port + " ("
                + Throwables.getRootCause(e).getMessage() + "); change " + flag + " or --bind-address");
    }

    private <T extends AutoCloseable> T own(T part) {
        parts.push(part);
        return part;
    }
}
