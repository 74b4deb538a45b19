package io.epp.server.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.rules.ModelRules;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.request.Entrance;
import io.epp.server.request.Exchange;
import io.epp.server.request.GatewayReport;
import io.epp.server.request.Headers;
import io.epp.server.request.Rejection;
import io.epp.server.request.TestServices;
import io.epp.testing.ManualClock;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** A pool's request path and metrics without a socket, with flow control on and never saturated. */
final class LabelRig {
    private static final ByteString USAGE =
            ByteString.copyFromUtf8("data: {\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":9,"
                    + "\"prompt_tokens_details\":{\"cached_tokens\":1}}}\n\n");

    private static final String CONFIG =
            "{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, featureGates: [flowControl], "
                    + "plugins: [{type: concurrency-detector}], flowControl: {saturationDetector: {pluginRef: concurrency-detector}}}";

    private final Metrics metrics;
    private final Datastore datastore = new Datastore();
    private final ManualClock clock = new ManualClock();
    private final Entrance services;

    LabelRig(LabelLimits limits, ModelRules rules) throws InvalidDocumentException {
        metrics = new Metrics(datastore, clock, "pool", limits);
        var scheduler = new Scheduler(
                new ConfigLoader(1 << 20).load("c", CONFIG).policy(),
                datastore,
                clock,
                new SplittableRandom(1),
                metrics.plugins());
        services = TestServices.of(scheduler, datastore, () -> rules, metrics, clock);
        replacePod("pod");
    }

    void replacePod(String name) {
        datastore.replace(List.of(new EndpointSpec("default", name, new Address("127.0.0.1", 8000), Map.of())), "test");
    }

    /** A streamed request that has been routed. Further headers come as names and values in turn. */
    Exchange route(String model, String tenant, String... more) throws Rejection {
        var headers = new HashMap<>(Map.of(":path", "/v1/completions", "x-llm-d-inference-fairness-id", tenant));
        for (int i = 0; i < more.length; i += 2) {
            headers.put(more[i], more[i + 1]);
        }
        Exchange exchange = services.begin(new Headers(headers));
        exchange.body()
                .append(ByteString.copyFromUtf8("{\"model\":\"" + model + "\",\"stream\":true,\"prompt\":\"a\"}"));
        exchange.route(true, null, false, Runnable::run).join();
        return exchange;
    }

    /** Answers with all that the histograms measure. */
    void answer(Exchange exchange, int status) {
        exchange.onResponseHeaders(
                new Headers(Map.of(":status", Integer.toString(status), "content-type", "text/event-stream")),
                GatewayReport.NONE);
        exchange.onResponseChunk(ByteString.copyFromUtf8("data: {}\n\n"));
        exchange.onResponseChunk(USAGE);
        exchange.onResponseEnd(true);
    }

    void send(int status, String model, String tenant, String... more) throws Rejection {
        answer(route(model, tenant, more), status);
    }

    String page() throws IOException {
        var page = new ByteArrayOutputStream();
        metrics.writePage(page);
        return page.toString(UTF_8);
    }

    /** The values of the series of that name, after the current prefix, whose lines hold all of those parts. */
    List<Double> samples(String name, String... parts) throws IOException {
        return page().lines()
                .filter(line -> line.startsWith(Series.GO_PREFIX + name + "{"))
                .filter(line -> Stream.of(parts).allMatch(line::contains))
                .map(line -> Double.valueOf(line.substring(line.lastIndexOf(' '))))
                .toList();
    }
}
