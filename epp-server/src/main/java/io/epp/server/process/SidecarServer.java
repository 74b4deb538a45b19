package io.epp.server.process;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.file.FileDiscovery;
import io.epp.datastore.kubernetes.KubernetesDiscovery;
import io.epp.datastore.kubernetes.OwnPool;
import io.epp.datastore.kubernetes.PoolSource;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.server.admin.MetricsServer;
import io.epp.server.http.Proxy;
import io.epp.server.http.disagg.Forwarder;
import io.epp.server.http.disagg.LegObserver;
import io.epp.server.http.disagg.Plan;
import io.epp.server.http.disagg.Sidecar;
import io.epp.server.metrics.SidecarMetrics;
import io.epp.server.pool.ClusterConnection;
import io.epp.server.request.BodyLimits;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import io.epp.server.support.Version;
import io.epp.server.tls.ClientContexts;
import io.epp.server.tls.ClientTls;
import io.epp.server.tls.MetricsTls;
import io.epp.server.tls.ServerTls;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running sidecar. */
public final class SidecarServer implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(SidecarServer.class);
    private static final int MAX_LOOPS = 4;

    private final Closer closer = new Closer();
    private final SidecarMetrics metrics = new SidecarMetrics();
    private final Datastore pool = new Datastore();
    private final List<Integer> ports = new ArrayList<>();
    private final Proxy proxy;

    public SidecarServer(SidecarSettings settings, Clock clock) throws SetupException {
        settings.notices().forEach(LOG::warn);
        try {
            followPool(settings);
            var limits = closer.own(new BodyLimits(settings.bodies(), clock));
            proxy = closer.own(new Proxy(
                    closer.newLoops("sidecar", MAX_LOOPS),
                    limits.memory(),
                    settings.legs().lentAuthorization(),
                    clock));
            listen(settings, limits);
        } catch (InvalidDocumentException e) {
            close();
            throw SetupException.usage(String.valueOf(e.getMessage()));
        } catch (SetupException | RuntimeException e) {
            close();
            throw e;
        }
        LOG.atInfo()
                .addKeyValue("version", Version.CURRENT)
                .addKeyValue("port", ports.get(0))
                .addKeyValue("modelServerPort", settings.enginePort())
                .addKeyValue("ranks", settings.ranks())
                .addKeyValue("connector", settings.legs().connector().name())
                .addKeyValue("maxBodyBytes", settings.bodies().shares().largestBody())
                .addKeyValue("tls", settings.secure())
                .log("listening");
    }

    /** By rank. */
    public List<Integer> ports() {
        return ports;
    }

    public Proxy proxy() {
        return proxy;
    }

    private void followPool(SidecarSettings settings) throws SetupException, InvalidDocumentException {
        if (settings.members() instanceof SidecarSettings.InFile listed) {
            closer.own(FileDiscovery.start(listed.file(), true, pool));
        } else if (settings.members() instanceof SidecarSettings.InCluster cluster) {
            KubernetesClient client = closer.own(ClusterConnection.connect(cluster.kubeconfig()));
            closer.own(KubernetesDiscovery.startWithoutRules(client, cluster.pool(), pool));
        } else if (settings.members() instanceof SidecarSettings.OfOwnPod own) {
            try {
                KubernetesClient client = closer.own(ClusterConnection.connect(own.kubeconfig()));
                PoolSource.Pool found = OwnPool.of(client, own.namespace(), own.pod(), own.group());
                LOG.info("the InferencePool {} selects this pod, so its members may be dialled", found.name());
                closer.own(KubernetesDiscovery.startWithoutRules(client, found, pool));
            } catch (IOException | SetupException e) {
                throw SetupException.usage(
                        "the sidecar dials only members of its pool, and cannot find that from its pod ("
                                + e.getMessage() + "): give --inference-pool NAMESPACE/NAME or --endpoints-file FILE");
            }
        }
    }

    private void listen(SidecarSettings settings, BodyLimits limits) throws SetupException {
        ServerTls tls;
        try {
            tls = settings.secure() ? closer.own(ServerTls.forHttp1(settings.certPath(), settings.tlsPolicy())) : null;
        } catch (IOException e) {
            throw SetupException.usage("TLS on the sidecar's ports: " + e.getMessage());
        }
        var forwarder = new Forwarder(
                proxy, settings.legs(), settings.parser(), metrics.skippedSplits(), new Counting(metrics));
        var contexts = closer.own(new ClientContexts());
        Map<String, ClientTls> tlsByStage = new HashMap<>();
        for (Map.Entry<String, ClientTls.Settings> stage : settings.tlsByStage().entrySet()) {
            tlsByStage.put(stage.getKey(), Objects.requireNonNull(contexts.of(stage.getValue())));
        }
        Map<Integer, Address> engines = new ConcurrentHashMap<>();
        for (int rank = 0; rank < settings.ranks(); rank++) {
            int wanted = settings.port() == 0 ? 0 : settings.port() + rank;
            var engine = new Address("127.0.0.1", settings.enginePort() + rank);
            try {
                var service = new Sidecar(forwarder, pool, limits, engine, engines, tlsByStage);
                ports.add(proxy.listen(Listeners.address(settings.bindAddress(), wanted), tls, service));
            } catch (IOException e) {
                throw Listeners.cannotListen("--port", wanted, e);
            }
            engines.put(ports.get(rank), engine);
        }
        if (settings.metricsPort() != 0) {
            proxy.exportTo(metrics);
            metrics.watch(limits.memory());
            metrics.gauge(
                    "epp_sidecar_pool_endpoints",
                    "Ready endpoints that may be dialled",
                    () -> pool.snapshot().endpoints().size());
            try {
                closer.own(new MetricsServer(
                        Listeners.address(settings.bindAddress(), settings.metricsPort()),
                        metrics,
                        metricsTls(settings),
                        null,
                        null));
            } catch (IOException e) {
                throw Listeners.cannotListen("--metrics-port", settings.metricsPort(), e);
            }
        }
    }

    private @Nullable MetricsTls metricsTls(SidecarSettings settings) throws SetupException {
        try {
            return settings.metricsCertDir() == null
                    ? null
                    : closer.own(MetricsTls.fromFolder(settings.metricsCertDir(), null, settings.tlsPolicy()));
        } catch (IOException e) {
            throw SetupException.usage("TLS on the metrics port: " + e.getMessage());
        }
    }

    private record Counting(SidecarMetrics metrics) implements LegObserver {
        @Override
        public void onPlanned(Plan plan) {
            metrics.onRequest(plan.api(), plan.earlierStages());
        }

        @Override
        public void onLeg(String stage, long nanos, boolean hasFailed) {
            metrics.onLeg(stage, nanos, hasFailed);
        }
    }

    /** Serves on while the picker learns that the pod is going, then returns once the open requests have ended. */
    public void drain(Duration timeout) throws InterruptedException {
        Thread.sleep(timeout.toMillis());
        proxy.refuseNewRequests();
        LOG.info("stopping once {} open requests have ended", proxy.openRequests());
        while (proxy.openRequests() > 0) {
            Thread.sleep(PickerServer.DRAIN_POLL_MILLIS);
        }
    }

    @Override
    public void close() {
        closer.close();
    }
}
