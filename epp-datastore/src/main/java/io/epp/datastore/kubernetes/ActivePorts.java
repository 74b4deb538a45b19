package io.epp.datastore.kubernetes;

import static java.util.stream.Collectors.toUnmodifiableSet;

import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The ports on which a pod says that it serves.
 *
 * @param listed null if the pod does not say, which means all
 */
record ActivePorts(@Nullable Set<Integer> listed) {
    static final String ANNOTATION = "llm-d.ai/active-ports";
    static final String OLDER_ANNOTATION = "inference.networking.k8s.io/active-ports";

    private static final Pattern COMMA = Pattern.compile(",");
    private static final Pattern NUMBER = Pattern.compile("\\+?\\d{1,9}");

    static ActivePorts of(Map<String, String> annotations) {
        String text = annotations.getOrDefault(ANNOTATION, annotations.get(OLDER_ANNOTATION));
        if (text == null) {
            return new ActivePorts(null);
        }
        return new ActivePorts(COMMA.splitAsStream(text)
                .map(String::strip)
                .filter(NUMBER.asMatchPredicate())
                .map(Integer::valueOf)
                .collect(toUnmodifiableSet()));
    }

    boolean includes(int port) {
        return listed == null || listed.contains(port);
    }
}
