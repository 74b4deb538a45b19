package io.epp.server.checks;

import static io.epp.server.checks.Finding.Status.FAIL;
import static io.epp.server.checks.Finding.Status.PASS;
import static io.epp.server.checks.Finding.Status.PENDING;
import static io.epp.server.checks.Finding.Status.WARN;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.plugins.profile.Roles;
import io.epp.server.state.SharedState;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The checks of the API server, the pool's members, their roles and the state store. Only one thread may run them, and
 * they may block it.
 */
final class PoolChecks {

    private final PoolView view;

    PoolChecks(PoolView view) {
        this.view = view;
    }

    List<Finding> run() {
        List<Finding> findings = new ArrayList<>();
        PoolView.Cluster cluster = view.cluster();
        if (cluster != null) {
            findings.addAll(cluster.checks().run());
        }
        findings.add(members(cluster));
        findings.addAll(roles());
        if (view.storeProblem() != null) {
            findings.add(store(view.storeProblem().get()));
        }
        return findings;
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

    private Finding members(PoolView.@Nullable Cluster cluster) {
        int count = view.endpoints().size();
        String selection =
                cluster == null ? "no endpoint is listed" : cluster.selection().get();
        if (count > 0) {
            return Finding.of(
                    Check.POOL, PASS, count + " ready endpoints" + (cluster == null ? "" : "; " + selection), "");
        }
        if (cluster != null && selection == null) {
            return Finding.of(
                    Check.POOL,
                    cluster.checks().hasProblem() ? Finding.Status.UNKNOWN : PENDING,
                    "the pool has not been read",
                    "");
        }
        return Finding.of(
                Check.POOL,
                FAIL,
                "there is no ready endpoint: " + selection,
                cluster == null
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
                .filter(endpoint -> !Roles.decodes(endpoint) && !Roles.prefills(endpoint) && !Roles.encodes(endpoint))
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
