package io.epp.sim.load;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class LoadReportTest {
    @Test
    void showsEachRankInSimulatedTimeAndFailuresByCause() {
        var busy = Address.parse("127.0.0.1:8000");
        var names = new LinkedHashMap<Address, String>();
        names.put(busy, "pod-a/0");
        names.put(Address.parse("127.0.0.1:8001"), "pod-a/1");
        var results = new ArrayList<RequestResult>();
        for (int millis = 1; millis <= 10; millis++) {
            results.add(new RequestResult(busy, 200, null, Duration.ofMillis(millis), 100, 60));
        }
        results.add(new RequestResult(Address.parse("127.0.0.1:9"), 200, null, null, 1000, 0));
        results.add(RequestResult.failed(busy, 400, "HTTP 400: too long"));
        results.add(RequestResult.failed(null, 503, "HTTP 503: no endpoint"));
        results.add(RequestResult.failed(null, 503, "HTTP 503: no endpoint"));

        assertThat(LoadReport.format(results, names, 10)).isEqualTo("""
                rank           requests  cache hits   TTFT mean    TTFT p90
                pod-a/0              10         60%       55 ms       90 ms
                pod-a/1               0           -           -           -
                127.0.0.1:9           1          0%           -           -
                total                11         30%       55 ms       90 ms

                Cache hits: share of prompt tokens. TTFT: simulated time to first token, when streamed.
                Failed: 3 of 14
                      2  HTTP 503: no endpoint
                      1  HTTP 400: too long
                """);
    }

    @Test
    void listOfCausesIsBounded() {
        var results = IntStream.range(0, 25)
                .mapToObj(i -> RequestResult.failed(null, 0, "cause " + i))
                .toList();

        assertThat(LoadReport.format(results, Map.of(), 1)).endsWith("and 15 more causes\n");
    }
}
