package io.epp.datastore.kubernetes;

import io.fabric8.kubernetes.api.model.authorization.v1.SelfSubjectAccessReviewBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * Something that RBAC must allow.
 *
 * @param namespace null for the whole cluster
 * @param name null for every object of the kind
 */
public record Permission(
        String verb,
        String group,
        String resource,
        @Nullable String namespace,
        @Nullable String name) {
    /** Asks the API server about the client's own identity. Blocks. */
    public boolean isGranted(KubernetesClient client) throws IOException {
        var review = new SelfSubjectAccessReviewBuilder()
                .withNewSpec()
                .withNewResourceAttributes()
                .withVerb(verb)
                .withGroup(group)
                .withResource(resource)
                .withNamespace(namespace)
                .withName(name)
                .endResourceAttributes()
                .endSpec()
                .build();
        try {
            return Boolean.TRUE.equals(client.authorization()
                    .v1()
                    .selfSubjectAccessReview()
                    .create(review)
                    .getStatus()
                    .getAllowed());
        } catch (KubernetesClientException e) {
            throw new IOException(ApiFailure.of(e).reason(), e);
        }
    }

    @Override
    public String toString() {
        return verb + " " + resource + (group.isEmpty() ? "" : "." + group)
                + (namespace == null ? "" : " in " + namespace);
    }
}
