package io.epp.server.checks;

import static io.epp.server.checks.Finding.Status.FAIL;
import static io.epp.server.checks.Finding.Status.PASS;
import static io.epp.server.checks.Finding.Status.PENDING;
import static io.epp.server.checks.Finding.Status.WARN;

import io.epp.datastore.Clock;
import io.epp.datastore.kubernetes.KubernetesDiscovery;
import io.epp.datastore.kubernetes.Permission;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The checks of the API server and of this account's rights, which all pools share. Any thread may run them, and they may block it. */
public final class ClusterChecks {
    private static final long RECHECK_RIGHTS = Duration.ofMinutes(1).toNanos();

    private final KubernetesClient client;
    private final KubernetesDiscovery discovery;
    private final List<Permission> needed;
    private final List<Permission> anyOfForRules;
    private final Clock clock;
    private @Nullable List<Finding> rights;
    private long rightsCheckedAt;

    /**
     * Asks nothing yet.
     *
     * @param needed the permissions that the flags call for
     * @param anyOfForRules the permissions of which at least one is needed to read priorities
     */
    public ClusterChecks(
            KubernetesClient client,
            KubernetesDiscovery discovery,
            List<Permission> needed,
            List<Permission> anyOfForRules,
            Clock clock) {
        this.client = client;
        this.discovery = discovery;
        this.needed = needed;
        this.anyOfForRules = anyOfForRules;
        this.clock = clock;
    }

    public synchronized List<Finding> run() {
        return Stream.concat(Stream.of(api()), rights().stream()).toList();
    }

    public boolean hasProblem() {
        return discovery.problem() != null;
    }

    private Finding api() {
        String problem = discovery.problem();
        if (problem != null) {
            return Finding.of(
                    Check.API,
                    FAIL,
                    problem,
                    "check the kubeconfig or service account, the pool's CRD, and the network path to the API server");
        }
        return discovery.isConnected()
                ? Finding.of(Check.API, PASS, "the watches are running", "")
                : Finding.of(Check.API, PENDING, "the API server has not answered yet", "check the network path to it");
    }

    private List<Finding> rights() {
        long now = clock.nanos();
        if (rights != null && now - rightsCheckedAt < RECHECK_RIGHTS) {
            return rights;
        }
        rightsCheckedAt = now;
        try {
            List<Finding> missing = new ArrayList<>();
            for (Permission right : needed) {
                if (!right.isGranted(client)) {
                    String role = right.namespace() == null ? "ClusterRole" : "Role";
                    missing.add(Finding.of(
                            Check.RBAC,
                            FAIL,
                            "this account may not " + right,
                            "add that to a " + role + " that is bound to it"));
                }
            }
            boolean readsRules = anyOfForRules.isEmpty();
            for (Permission right : anyOfForRules) {
                readsRules = readsRules || right.isGranted(client);
            }
            if (!readsRules) {
                missing.add(Finding.of(
                        Check.RBAC,
                        WARN,
                        "this account may watch no kind of objective, so every request has priority 0",
                        "let it list and watch inferenceobjectives and inferencemodelrewrites"));
            }
            rights = Finding.orPass(
                    Check.RBAC, missing.stream(), "all " + needed.size() + " rights that the flags need are granted");
        } catch (IOException e) {
            rights = List.of(Finding.of(Check.RBAC, Finding.Status.UNKNOWN, "cannot ask: " + e.getMessage(), ""));
        }
        return rights;
    }
}
