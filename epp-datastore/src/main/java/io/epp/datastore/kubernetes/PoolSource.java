package io.epp.datastore.kubernetes;

import java.util.List;

/** What says which pods of a namespace make up the pool. */
public sealed interface PoolSource {
    String namespace();

    /** An InferencePool. Its group decides the API version. */
    record Pool(String namespace, String group, String name) implements PoolSource {
        public Pool {
            Kind.requirePoolGroup(group);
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

    /**
     * Many InferencePools.
     *
     * @param names empty for every pool that the selector matches
     * @param selector of the InferencePools' own labels; empty for all
     */
    record Fleet(String namespace, String group, List<String> names, String selector) implements PoolSource {
        public Fleet {
            Kind.requirePoolGroup(group);
            names = List.copyOf(names);
        }
    }
}
