package io.epp.datastore.kubernetes;

import io.fabric8.kubernetes.client.dsl.base.ResourceDefinitionContext;
import java.util.Locale;

/** A custom resource. Its path is known, so reading it needs neither API discovery nor permission to read CRDs. */
record Kind(String group, String name, String version) {
    static final String STABLE_GROUP = "inference.networking.k8s.io";
    static final String EXPERIMENTAL_GROUP = "inference.networking.x-k8s.io";
    static final String LLM_D_GROUP = "llm-d.ai";

    Kind(String group, String name) {
        this(group, name, group.equals(STABLE_GROUP) ? "v1" : "v1alpha2");
    }

    static void requirePoolGroup(String group) {
        if (!group.equals(STABLE_GROUP) && !group.equals(EXPERIMENTAL_GROUP)) {
            throw new IllegalArgumentException(
                    "the pool group must be %s or %s, got \"%s\"".formatted(STABLE_GROUP, EXPERIMENTAL_GROUP, group));
        }
    }

    ResourceDefinitionContext definition() {
        return new ResourceDefinitionContext.Builder()
                .withGroup(group)
                .withVersion(version)
                .withKind(name)
                .withPlural(plural())
                .withNamespaced(true)
                .build();
    }

    private String plural() {
        return name.toLowerCase(Locale.ROOT) + "s";
    }

    /** As kubectl and RBAC spell it. */
    @Override
    public String toString() {
        return plural() + (equals(new Kind(group, name)) ? "." : "." + version + ".") + group;
    }
}
