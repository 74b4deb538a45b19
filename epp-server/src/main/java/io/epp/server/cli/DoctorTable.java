package io.epp.server.cli;

import io.epp.server.admin.EndpointJson;
import io.epp.server.admin.EndpointName;
import io.epp.server.admin.FindingJson;
import io.epp.server.admin.InPool;
import io.epp.server.checks.Check;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The doctor's report as text. */
final class DoctorTable {
    private DoctorTable() {}

    static String of(DoctorReport report) {
        long failures = report.checks().stream()
                .filter(finding -> finding.status().equals("fail"))
                .count();
        return tables(report) + skipped(report) + (failures == 0 ? "No check failed." : "Failures: " + failures);
    }

    static String ofFleet(DoctorReport common, List<InPool<DoctorReport>> pools) {
        var text = new StringBuilder(common.checks().isEmpty() ? "" : "All pools\n" + tables(common));
        pools.forEach(pool ->
                text.append("Pool ").append(cell(pool.pool())).append('\n').append(tables(pool.item())));
        String failed = pools.stream()
                .filter(pool -> !pool.item().passed())
                .map(pool -> cell(pool.pool()))
                .collect(Collectors.joining(", "));
        if (!failed.isEmpty()) {
            return text + "Pools with failures: " + failed;
        }
        return text + (common.passed() ? "No check failed." : "A check of all pools failed.");
    }

    private static String tables(DoctorReport report) {
        List<List<String>> endpoints = new ArrayList<>(
                List.of(List.of("ENDPOINT", "ADDRESS", "ENGINE", "ROLE", "WAITING", "RUNNING", "KV USAGE")));
        for (EndpointJson endpoint : report.endpoints()) {
            endpoints.add(List.of(
                    cell(endpoint.name()),
                    cell(endpoint.address()),
                    cell(endpoint.engine()),
                    cell(endpoint.role()),
                    signal(endpoint, "waiting"),
                    signal(endpoint, "running"),
                    signal(endpoint, "kv_usage")));
        }
        List<List<String>> checks = new ArrayList<>(List.of(List.of("RESULT", "CHECK", "OF", "FOUND")));

        for (FindingJson finding : report.checks()) {
            EndpointName endpoint = finding.endpoint();

            checks.add(List.of(
                    finding.status().toUpperCase(Locale.ROOT),
                    finding.check(),
                    endpoint == null ? "pool" : cell(endpoint.name()) + " (" + cell(endpoint.address()) + ")",
                    cell(finding.detail())));
            if (!finding.mend().isEmpty()) {
                checks.add(List.of("", "", "", "Fix: " + cell(finding.mend())));
            }
        }
        return (endpoints.size() > 1 ? aligned(endpoints) + "\n" : "") + aligned(checks) + "\n";
    }

    /** Names the checks that did not run, so that a user notices a flag that was left out. */
    private static String skipped(DoctorReport report) {
        List<String> ran = report.checks().stream().map(FindingJson::check).toList();
        String others = EnumSet.range(Check.API, Check.ROLES).stream()
                .map(Check::label)
                .filter(check -> !ran.contains(check))
                .collect(Collectors.joining(", "));
        return others.isEmpty() ? "" : "Not called for by these flags and this pool: " + others + "\n";
    }

    private static String signal(EndpointJson endpoint, String name) {
        Double value = Objects.requireNonNull(endpoint.signals().get(name)).value();
        return value == null
                ? "-"
                : BigDecimal.valueOf(Math.round(value * 100), 2)
                        .stripTrailingZeros()
                        .toPlainString();
    }

    /** Replaces control characters, so that text from an engine or a label cannot steer the terminal. */
    private static String cell(@Nullable String text) {
        return text == null || text.isEmpty() ? "-" : text.replaceAll("\\p{Cc}", "?");
    }

    private static String aligned(List<List<String>> rows) {
        int[] widths = IntStream.range(0, rows.get(0).size())
                .map(column -> rows.stream()
                        .mapToInt(row -> row.get(column).length())
                        .max()
                        .orElse(0))
                .toArray();
        var text = new StringBuilder();
        for (List<String> row : rows) {
            for (int column = 0; column < widths.length - 1; column++) {
                text.append(row.get(column))
                        .append(" ".repeat(widths[column] + 2 - row.get(column).length()));
            }
            text.append(row.get(widths.length - 1)).append('\n');
        }
        return text.toString();
    }
}
