package io.epp.server.request;

import com.google.common.primitives.Ints;
import io.epp.datastore.Health.Outcome;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a gateway says with the response headers.
 *
 * @param served the endpoint that answered, which may be a fallback; null if the gateway does not say
 * @param attempts {@code address=status} for each attempt, with commas between. The status is empty if none came
 * @param details Envoy's {@code response.code_details}, or empty
 */
public record GatewayReport(@Nullable SubsetHint served, String attempts, String details) {
    public static final GatewayReport NONE = new GatewayReport(null, "", "");

    /** An attempt that the gateway gave up for another. */
    record Failed(SubsetHint endpoint, @Nullable Outcome outcome) {}

    /** Every attempt but the last, in order. */
    List<Failed> failedAttempts() {
        List<String> all = List.of(attempts.split(",", -1));
        return all.subList(0, all.size() - 1).stream()
                .map(GatewayReport::failed)
                .toList();
    }

    private static Failed failed(String attempt) {
        int equals = attempt.lastIndexOf('=');
        Integer status = Ints.tryParse(attempt.substring(equals + 1));
        return new Failed(
                new SubsetHint(List.of(attempt.substring(0, Math.max(0, equals)))),
                status == null ? Outcome.BROKEN_OFF : Blame.ofStatus(status));
    }
}
