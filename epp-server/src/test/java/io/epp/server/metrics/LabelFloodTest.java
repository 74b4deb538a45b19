package io.epp.server.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.rules.InferenceModel;
import io.epp.datastore.rules.ModelRules;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.body.request.BodyParser;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.models.ModelCatalog;
import io.epp.server.request.BodyLimits;
import io.epp.server.request.Exchange;
import io.epp.server.request.Headers;
import io.epp.server.request.Interpreter;
import io.epp.server.request.PoolServices;
import io.epp.testing.ManualClock;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class LabelFloodTest {
    @Test
    void f29SeriesStayCappedConfiguredNamesKeepTheirLabelsAndDepartedPodsGo() throws Exception {
        var datastore = new Datastore();
        var clock = new ManualClock();
        var metrics = new Metrics(datastore, clock, "pool", 50, "test");
        var rules = new ModelRules(
                Map.of(), List.of(), List.of(new InferenceModel("object", Instant.EPOCH, "configured", 0, List.of())));
        var scheduler = new Scheduler(
                new ConfigLoader(1 << 20)
                        .load("c", ConfigLoader.defaultText() + "featureGates: [flowControl]")
                        .policy(),
                datastore,
                clock,
                new SplittableRandom(1),
                metrics.plugins());
        var services = new PoolServices(
                scheduler,
                new Interpreter(
                        new Interpreter.Settings(new BodyParser(10), false, false),
                        datastore,
                        scheduler::policy,
                        () -> rules,
                        () -> ModelCatalog.EMPTY,
                        new Random(1)),
                new Admission(scheduler, datastore, clock, delay -> {}, 1),
                () -> null,
                new BodyLimits(1000, 1000),
                metrics.requests(),
                new DecisionLog(datastore, clock, null),
                clock);
        long linesEarly = 0;

        for (int i = 0; i <= 100_000; i++) {
            if (i % 100 == 0) {
                datastore.replace(
                        List.of(new EndpointSpec("default", "pod-" + i, new Address("127.0.0.1", 8000), Map.of())),
                        "test");
            }
            try (Exchange exchange = services.begin(
                    new Headers(Map.of(":path", "/v1/completions", "x-llm-d-inference-fairness-id", "tenant-" + i)))) {
                exchange.appendBody(ByteString.copyFromUtf8(
                        "{\"model\":\"" + (i == 100_000 ? "configured" : "model-" + i) + "\",\"prompt\":\"a\"}"));
                exchange.route(true, null, false, Runnable::run).join();
            }
            linesEarly = i == 1000 ? pageOf(metrics).lines().count() : linesEarly;
        }

        String page = pageOf(metrics);
        assertThat(page.lines().count()).isLessThan(linesEarly * 11 / 10);
        assertThat(page)
                .contains("model_name=\"configured\"", "model_name=\"other\"", "pod-100000")
                .doesNotContain("pod-99900", "model-99", "tenant-99");
    }

    private static String pageOf(Metrics metrics) throws IOException {
        var page = new ByteArrayOutputStream();
        metrics.writePage(page);
        return page.toString(UTF_8);
    }
}
