package io.epp.datastore.kubernetes;

import java.util.List;

/** What says which pods of a namespace make up the pool. */
public sealed interface PoolSource {
    String namespace();

    /** An InferencePool. Its group decides the API version. */
    record Pool(String namespace, String group, String name) implements PoolSource {
        public Pool {
            if (!group.equals(Kind.STABLE_GROUP) && !group.equals(Kind.EXPERIMENTAL_GROUP)) {
                throw new IllegalArgumentException("the pool group must be %s or %s, got \"%s\""
                        .formatted(Kind.STABLE_GROUP, Kind.EXPERIMENTAL_GROUP, group));
            }
            if (name.isBlank()) {
                throw new IllegalArgumentException("the pool name must not be empty");
            }
        }
    }

    /** The pods that match a label selector, whose syntax the API server checks. Repeated ports are dropped. */
    record Selector(String namespace, String selector, List<Integer> ports) implements PoolSource {
        private static final int MAX_PORTS = 8;

        public Selector {
            if (selector.isBlank()) {
                throw new IllegalArgumentException("the endpoint selector must not be empty");
            }
            ports = ports.stream().distinct().toList();
            if (ports.isEmpty() || ports.size() > MAX_PORTS) {
                throw new IllegalArgumentException(
                        "there must be 1 to " + MAX_PORTS + " target ports, got " + ports.size());
            }
            ports.forEach(PoolSpec::checkPort);
        }
    }
}
