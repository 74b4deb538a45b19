package io.epp.server.checks;

import static io.epp.server.checks.Finding.Status.FAIL;
import static io.epp.server.checks.Finding.Status.PASS;
import static io.epp.server.checks.Finding.Status.PENDING;
import static io.epp.server.checks.Finding.Status.WARN;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.kubernetes.KubernetesDiscovery;
import io.epp.datastore.kubernetes.Permission;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.plugins.profile.Roles;
import io.epp.server.state.SharedState;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The checks of the API server, the pool's members, their roles and the state store. Only one thread may run them, and
 * they may block it.
 */
final class PoolChecks {
    private static final long RECHECK_RIGHTS = Duration.ofMinutes(1).toNanos();

    private final PoolView view;
    private @Nullable List<Finding> rights;
    private long rightsCheckedAt;

    PoolChecks(PoolView view) {
        this.view = view;
    }

    List<Finding> run() {
        List<Finding> findings = new ArrayList<>();
        PoolView.Cluster cluster = view.cluster();
        if (cluster != null) {
            findings.add(api(cluster.discovery()));
            findings.addAll(rights(cluster));
        }
        findings.add(members(cluster == null ? null : cluster.discovery()));
        findings.addAll(roles());
        if (view.storeProblem() != null) {
            findings.add(store(view.storeProblem().get()));
        }
        return findings;
    }

    private static Finding api(KubernetesDiscovery discovery) {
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

    private static Finding store(@Nullable String problem) {
        return problem == null
                ? Finding.of(Check.STATE_STORE, PASS, "it answers", "")
                : Finding.of(
                        Check.STATE_STORE,
                        problem.equals(SharedState.STARTING) ? PENDING : FAIL,
                        problem,
                        "check --state-url, its password and CA, and the store's rights and memory; until then each replica goes on alone");
    }

    private List<Finding> rights(PoolView.Cluster cluster) {
        long now = view.clock().nanos();
        if (rights != null && now - rightsCheckedAt < RECHECK_RIGHTS) {
            return rights;
        }
        rightsCheckedAt = now;
        try {
            List<Finding> missing = new ArrayList<>();
            for (Permission right : cluster.rights()) {
                if (!right.isGranted(cluster.client())) {
                    String role = right.namespace() == null ? "ClusterRole" : "Role";
                    missing.add(Finding.of(
                            Check.RBAC,
                            FAIL,
                            "this account may not " + right,
                            "add that to a " + role + " that is bound to it"));
                }
            }
            boolean readsRules = cluster.anyOfForRules().isEmpty();
            for (Permission right : cluster.anyOfForRules()) {
                readsRules = readsRules || right.isGranted(cluster.client());
            }
            if (!readsRules) {
                missing.add(Finding.of(
                        Check.RBAC,
                        WARN,
                        "this account may watch no kind of objective, so every request has priority 0",
                        "let it list and watch inferenceobjectives and inferencemodelrewrites"));
            }
            rights = Finding.orPass(
                    Check.RBAC,
                    missing.stream(),
                    "all " + cluster.rights().size() + " rights that the flags need are granted");
        } catch (IOException e) {
            rights = List.of(Finding.of(Check.RBAC, Finding.Status.UNKNOWN, "cannot ask: " + e.getMessage(), ""));
        }
        return rights;
    }

    private Finding members(@Nullable KubernetesDiscovery discovery) {
        int count = view.endpoints().size();
        String selection = discovery == null ? "no endpoint is listed" : discovery.selection();
        if (count > 0) {
            return Finding.of(
                    Check.POOL, PASS, count + " ready endpoints" + (discovery == null ? "" : "; " + selection), "");
        }
        if (discovery != null && selection == null) {
            return Finding.of(
                    Check.POOL,
                    discovery.problem() == null ? PENDING : Finding.Status.UNKNOWN,
                    "the pool has not been read",
                    "");
        }
        return Finding.of(
                Check.POOL,
                FAIL,
                "there is no ready endpoint: " + selection,
                discovery == null
                        ? "list the engines in the endpoints file"
                        : "check the pool's name, group and selector, and why the pods are not Ready");
    }

    private List<Finding> roles() {
        List<Endpoint> pool = view.endpoints();
        if (!view.datastore().snapshot().hasRoles()) {
            return List.of();
        }
        List<Finding> findings = new ArrayList<>();
        pool.stream()
                .filter(endpoint -> !Roles.decodes(endpoint) && !Roles.prefills(endpoint))
                .forEach(endpoint -> findings.add(Finding.of(
                        Check.ROLES,
                        WARN,
                        endpoint,
                        "the role \"" + endpoint.spec().labels().get(EndpointSpec.ROLE_LABEL)
                                + "\" neither prefills nor decodes",
                        "set " + EndpointSpec.ROLE_LABEL + " to prefill, decode or prefill-decode")));
        long decoders = pool.stream().filter(Roles::decodes).count();
        long prefillers = pool.stream().filter(Roles::prefills).count();
        if (decoders == 0) {
            findings.add(
                    Finding.of(Check.ROLES, FAIL, "no ready endpoint decodes", "start a pod with the role decode"));
        } else if (prefillers == 0 && view.uses(Trait.SPLITS_REQUESTS)) {
            findings.add(Finding.of(
                    Check.ROLES,
                    WARN,
                    "no ready endpoint prefills, so nothing is split",
                    "start a pod with the role prefill"));
        } else if (decoders < pool.size() && !view.uses(Trait.FILTERS_BY_ROLE)) {
            findings.add(Finding.of(
                    Check.ROLES,
                    FAIL,
                    "the config has no filter by role, so whole requests go to prefill pods",
                    "add decode-filter"));
        }
        return Finding.orPass(
                Check.ROLES, findings.stream(), prefillers + " endpoints prefill and " + decoders + " decode");
    }
}
