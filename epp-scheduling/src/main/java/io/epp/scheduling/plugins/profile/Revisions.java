package io.epp.scheduling.plugins.profile;

import io.epp.datastore.Endpoint;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The revisions of a DisaggregatedSet that is being rolled out. KV cannot be handed from one to another. */
public final class Revisions {
    public static final String LABEL = "disaggregatedset.x-k8s.io/revision";

    private Revisions() {}

    public static @Nullable String of(Endpoint endpoint) {
        return endpoint.spec().labels().get(LABEL);
    }

    /** A pod without the label pairs with any. */
    public static boolean canPair(Endpoint one, Endpoint other) {
        String revision = of(one);
        return revision == null || of(other) == null || revision.equals(of(other));
    }

    /** The revisions that have both a prefill and a decode endpoint which are not failing. */
    public static Set<String> ableToSplit(List<Endpoint> endpoints) {
        Set<String> prefill = new HashSet<>();
        Set<String> decode = new HashSet<>();
        for (Endpoint endpoint : endpoints) {
            String revision = of(endpoint);
            if (revision != null && !endpoint.health().isFailing()) {
                if (Roles.prefills(endpoint)) {
                    prefill.add(revision);
                }
                if (Roles.decodes(endpoint)) {
                    decode.add(revision);
                }
            }
        }
        prefill.retainAll(decode);
        return prefill;
    }
}
