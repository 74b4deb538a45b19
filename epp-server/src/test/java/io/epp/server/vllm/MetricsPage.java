package io.epp.server.vllm;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.HttpCaller;
import java.net.http.HttpResponse;

/** One reading of the Prometheus page of an engine, a picker or a sidecar. */
record MetricsPage(String text) {
    static MetricsPage of(int port) throws Exception {
        HttpResponse<String> response = new HttpCaller(port).get("/metrics");
        assertThat(response.statusCode()).as("/metrics on port %d", port).isEqualTo(200);
        return new MetricsPage(response.body());
    }

    /** Adds up the counts of exactly that name whose lines contain the label. */
    long sum(String name, String label) {
        return text.lines()
                .filter(line -> (line.startsWith(name + "{") || line.startsWith(name + " ")) && line.contains(label))
                .mapToLong(line -> (long) Double.parseDouble(line.substring(line.lastIndexOf(' '))))
                .sum();
    }

    long sum(String name) {
        return sum(name, "");
    }
}
