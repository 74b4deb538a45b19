package io.epp.server.cli;

import io.epp.server.checks.Check;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/** The doctor's report as text. */
final class DoctorTable {
    private DoctorTable() {}

    static String of(JsonNode report) {
        List<List<String>> endpoints = new ArrayList<>(
                List.of(List.of("ENDPOINT", "ADDRESS", "ENGINE", "ROLE", "WAITING", "RUNNING", "KV USAGE")));
        for (JsonNode endpoint : report.path("endpoints")) {
            endpoints.add(Stream.of(
                            "/name",
                            "/address",
                            "/engine",
                            "/role",
                            "/signals/waiting/value",
                            "/signals/running/value",
                            "/signals/kv_usage/value")
                    .map(path -> cell(endpoint.at(path)))
                    .toList());
        }
        List<List<String>> checks = new ArrayList<>(List.of(List.of("RESULT", "CHECK", "OF", "FOUND")));
        int failures = 0;
        for (JsonNode check : report.path("checks")) {
            JsonNode endpoint = check.path("endpoint");
            String status = cell(check.path("status"));
            failures += status.equals("fail") ? 1 : 0;
            checks.add(List.of(
                    status.toUpperCase(Locale.ROOT),
                    cell(check.path("check")),
                    endpoint.isNull()
                            ? "pool"
                            : cell(endpoint.path("name")) + " (" + cell(endpoint.path("address")) + ")",
                    cell(check.path("detail"))));
            if (!check.path("mend").asString().isEmpty()) {
                checks.add(List.of("", "", "", "Mend: " + cell(check.path("mend"))));
            }
        }
        return (endpoints.size() > 1 ? aligned(endpoints) + "\n" : "") + aligned(checks) + "\n" + skipped(report)
                + (failures == 0 ? "No check failed." : "Failures: " + failures);
    }

    /** Whoever left out a flag of the server's should notice. */
    private static String skipped(JsonNode report) {
        List<String> ran = report.path("checks").findValuesAsString("check");
        String others = EnumSet.range(Check.API, Check.ROLES).stream()
                .map(Check::label)
                .filter(check -> !ran.contains(check))
                .collect(Collectors.joining(", "));
        return others.isEmpty() ? "" : "Not called for by these flags and this pool: " + others + "\n";
    }

    /** An engine's or a label's own words must not steer the terminal. */
    private static String cell(JsonNode value) {
        if (value.isNumber()) {
            return BigDecimal.valueOf(Math.round(value.asDouble() * 100), 2)
                    .stripTrailingZeros()
                    .toPlainString();
        }
        return value.isNull() || value.asString().isEmpty()
                ? "-"
                : value.asString().replaceAll("\\p{Cc}", "?");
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
