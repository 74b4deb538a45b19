package io.epp.server.admin;

import io.epp.server.checks.Finding;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A finding, as {@code /debug/checks} and the doctor give it.
 *
 * @param endpoint null if it is about the whole pool
 * @param mend how to fix it; empty if there is nothing to do
 */
public record FindingJson(
        String check, String status, @Nullable EndpointName endpoint, String detail, String mend) {
    /** Lists the worst findings first. */
    public static List<FindingJson> listOf(List<Finding> findings) {
        return findings.stream()
                .sorted(Comparator.comparing(Finding::status).reversed())
                .map(finding -> new FindingJson(
                        finding.check().label(),
                        Json.lowerCase(finding.status()),
                        EndpointName.orNull(finding.endpoint()),
                        finding.detail(),
                        finding.fix()))
                .toList();
    }
}
