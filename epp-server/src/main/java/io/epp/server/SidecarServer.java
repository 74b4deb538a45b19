package io.epp.server;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.file.FileDiscovery;
import io.epp.datastore.kubernetes.KubernetesDiscovery;
import io.epp.datastore.kubernetes.PoolSource;
import io.epp.datastore.yaml.InvalidDocumentException;
import io.epp.server.body.BodyParser;
import io.epp.server.metrics.MetricsPage;
import io.epp.server.metrics.MetricsServer;
import io.epp.server.proxy.Proxy;
import io.epp.server.proxy.Sidecar;
import io.epp.server.routing.BodyLimits;
import io.epp.server.tls.ServerTls;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running sidecar. */
final class SidecarServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(SidecarServer.class);
    private static final int MAX_LOOPS = 4;

    private final Parts parts = new Parts();
    private final MetricsPage metrics = new MetricsPage();
    private final Datastore pool = new Datastore();
    private final List<Integer> ports = new ArrayList<>();
    private final Proxy proxy;

    SidecarServer(SidecarCommand flags, Clock clock) throws CommandException {
        flags.validate();
        flags.notices().forEach(LOG::warn);
        Proxy.Settings settings = flags.connector.settings(new BodyParser(flags.jsonDepth), flags.environment);
        try {
            followPool(flags);
            proxy = parts.own(
                    new Proxy(parts.newLoops("sidecar", MAX_LOOPS), settings, metrics.skippedSplits(), clock));
            listen(flags);
        } catch (InvalidDocumentException e) {
            close();
            throw CommandException.usage(String.valueOf(e.getMessage()));
        } catch (CommandException | RuntimeException e) {
            close();
            throw e;
        }
        LOG.atInfo()
                .addKeyValue("version", Main.version())
                .addKeyValue("port", ports.get(0))
                .addKeyValue("modelServerPort", flags.enginePort)
                .addKeyValue("ranks", flags.ranks)
                .addKeyValue("connector", settings.connector())
                .addKeyValue("tls", flags.secure)
                .log("listening");
    }

    /** By rank. */
    List<Integer> ports() {
        return ports;
    }

    Proxy proxy() {
        return proxy;
    }

    private void followPool(SidecarCommand flags) throws CommandException, InvalidDocumentException {
        if (flags.endpointsFile != null) {
            parts.own(FileDiscovery.start(flags.endpointsFile, true, pool));
        } else {
            PoolSource.Pool source = flags.poolSource();
            KubernetesClient client = parts.own(ClusterConnection.connect(flags.kubeconfig));
            parts.own(KubernetesDiscovery.startWithoutRules(client, source, pool));
        }
    }

    private void listen(SidecarCommand flags) throws CommandException {
        ServerTls tls;
        try {
            tls = flags.secure ? parts.own(ServerTls.forHttp1(flags.certPath)) : null;
        } catch (IOException e) {
            throw CommandException.usage("TLS on the sidecar's ports: " + e.getMessage());
        }
        var limits = new BodyLimits((int) flags.maxBody, flags.maxHeldBodies);
        Map<Integer, Address> engines = new ConcurrentHashMap<>();
        for (int rank = 0; rank < flags.ranks; rank++) {
            int wanted = flags.port == 0 ? 0 : flags.port + rank;
            var engine = new Address("127.0.0.1", flags.enginePort + rank);
            try {
                var service = new Sidecar(proxy, pool, limits, engine, engines);
                ports.add(proxy.listen(Listeners.address(flags.bindAddress, wanted), tls, service));
            } catch (IOException e) {
                throw Listeners.cannotListen("--port", wanted, e);
            }
            engines.put(ports.get(rank), engine);
        }
        if (flags.metricsPort != 0) {
            metrics.watch(proxy);
            metrics.gauge(
                    "epp_sidecar_pool_endpoints",
                    "Ready endpoints that may be dialled",
                    () -> pool.snapshot().endpoints().size());
            try {
                parts.own(new MetricsServer(
                        Listeners.address(flags.bindAddress, flags.metricsPort), metrics, null, null, null));
            } catch (IOException e) {
                throw Listeners.cannotListen("--metrics-port", flags.metricsPort, e);
            }
        }
    }

    /** Serves on while the picker learns that the pod is going, then returns once the open requests have ended. */
    void drain(Duration timeout) throws InterruptedException {
        Thread.sleep(timeout.toMillis());
        proxy.refuseNewRequests();
        LOG.info("stopping once {} open requests have ended", proxy.openRequests());
        while (proxy.openRequests() > 0) {
            Thread.sleep(PickerServer.DRAIN_POLL_MILLIS);
        }
    }

    @Override
    public void close() {
        parts.close();
    }
}
