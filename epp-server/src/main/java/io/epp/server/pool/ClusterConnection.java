package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.fleet.NamedPool;
import io.epp.datastore.kubernetes.KubernetesClients;
import io.epp.datastore.kubernetes.KubernetesDiscovery;
import io.epp.datastore.kubernetes.LeaderElection;
import io.epp.datastore.kubernetes.Permission;
import io.epp.datastore.kubernetes.PoolSource;
import io.epp.datastore.kubernetes.TokenAuth;
import io.epp.datastore.rules.ModelRules;
import io.epp.server.checks.ClusterChecks;
import io.epp.server.checks.PoolView;
import io.epp.server.metrics.MetricsPage;
import io.epp.server.support.SetupException;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The watches, the election and the token checks on Kubernetes, over one client. */
public final class ClusterConnection implements PoolConnection {
    private static final Logger LOG = LoggerFactory.getLogger(ClusterConnection.class);

    private final KubernetesClient client;
    private final KubernetesDiscovery discovery;
    private final @Nullable LeaderElection election;
    private final @Nullable TokenAuth auth;
    private final ClusterChecks checks;

    ClusterConnection(
            ClusterSettings settings,
            boolean onlyLooks,
            PoolSource source,
            Datastore datastore,
            MetricsPage metrics,
            Clock clock)
            throws SetupException {
        String pool = settings.name();
        if (settings.electsLeader() && pool == null && settings.leaseName() == null) {
            throw SetupException.usage(
                    "--ha-enable-leader-election needs --ha-lease-name, one --pool-name or $POD_NAME, to name the Lease");
        }
        client = connect(settings.kubeconfig());
        LOG.info("watching the namespace {} at {}", source.namespace(), client.getMasterUrl());
        discovery = KubernetesDiscovery.start(client, source, datastore);
        auth = Boolean.FALSE.equals(settings.metricsAuth()) ? null : new TokenAuth(client, clock);
        metrics.gauge(
                "epp_kubernetes_connected",
                "0 while the pool is the last one seen before an API outage",
                () -> discovery.isConnected() ? 1 : 0);
        String lease = Objects.requireNonNullElse(
                settings.leaseName(), "epp-" + source.namespace() + "-" + pool + ".llm-d.ai");
        checks = new ClusterChecks(
                client,
                discovery,
                rightsFor(source, settings.electsLeader() ? lease : null, auth != null),
                source instanceof PoolSource.Selector ? List.of() : ruleRightsIn(source.namespace()),
                clock);
        if (!settings.electsLeader() || onlyLooks) {
            election = null;
            return;
        }
        String identity = (settings.podName().isEmpty() ? "epp" : settings.podName()) + "_" + UUID.randomUUID();
        var started = new LeaderElection(
                client, source.namespace(), lease, identity, settings.revision(), settings.timing(), clock);
        started.start(discovery::isReady);
        metrics.gauge("epp_leader", "1 while this replica holds the Lease", () -> started.isLeader() ? 1 : 0);
        election = started;
    }

    private static List<Permission> rightsFor(PoolSource source, @Nullable String lease, boolean checksTokens) {
        List<Permission> rights = new ArrayList<>();
        for (String verb : List.of("list", "watch")) {
            rights.add(new Permission(verb, "", "pods", source.namespace(), null));
            if (source instanceof PoolSource.Pool pool) {
                rights.add(new Permission(verb, pool.group(), "inferencepools", pool.namespace(), pool.name()));
            } else if (source instanceof PoolSource.Fleet fleet) {
                rights.add(new Permission(verb, fleet.group(), "inferencepools", fleet.namespace(), null));
            }
        }
        if (lease != null) {
            for (String verb : List.of("get", "update", "create")) {
                rights.add(new Permission(
                        verb,
                        "coordination.k8s.io",
                        "leases",
                        source.namespace(),
                        verb.equals("create") ? null : lease));
            }
        }
        if (checksTokens) {
            rights.add(new Permission("create", "authentication.k8s.io", "tokenreviews", null, null));
            rights.add(new Permission("create", "authorization.k8s.io", "subjectaccessreviews", null, null));
        }
        return rights;
    }

    /** Each generation's chart grants only its own kind. */
    private static List<Permission> ruleRightsIn(String namespace) {
        String older = "inference.networking.x-k8s.io";
        return List.of(
                new Permission("watch", "llm-d.ai", "inferenceobjectives", namespace, null),
                new Permission("watch", older, "inferenceobjectives", namespace, null),
                new Permission("watch", older, "inferencemodels", namespace, null));
    }

    @Override
    public PoolView.Cluster cluster() {
        return new PoolView.Cluster(checks, discovery::selection);
    }

    public static KubernetesClient connect(@Nullable Path kubeconfig) throws SetupException {
        if (!KubernetesClients.isConfigured(kubeconfig)) {
            throw SetupException.usage(
                    "no Kubernetes cluster is configured: run in a pod or give --kubeconfig, or list "
                            + "the endpoints with --endpoints-file");
        }
        if (kubeconfig != null && !Files.isReadable(kubeconfig)) {
            throw SetupException.usage("--kubeconfig: cannot read " + kubeconfig);
        }
        try {
            return KubernetesClients.create(kubeconfig);
        } catch (RuntimeException e) {
            // The parser's further lines quote the file, which holds credentials.
            String cause = String.valueOf(e.getMessage()).lines().findFirst().orElse("");
            throw SetupException.usage("cannot use the kubeconfig: " + cause);
        }
    }

    @Override
    public boolean isReady() {
        return discovery.isReady() && (election == null || election.serves());
    }

    @Override
    public boolean isLoaded() {
        return discovery.isReady();
    }

    @Override
    public List<NamedPool> pools() {
        return discovery.pools();
    }

    @Override
    public boolean holdsElections() {
        return election != null;
    }

    @Override
    public void resign() {
        if (election != null) {
            election.close();
        }
    }

    @Override
    public ModelRules rules() {
        return discovery.rules();
    }

    @Override
    public @Nullable TokenAuth metricsAuth() {
        return auth;
    }

    @Override
    public void close() {
        resign();
        discovery.close();
        client.close();
    }
}
