package io.epp.server.metrics;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.rules.InferenceModel;
import io.epp.datastore.rules.ModelRules;
import io.epp.datastore.rules.Target;
import io.epp.server.request.Exchange;
import io.epp.testing.CapturedLog;
import io.epp.testing.ManualClock;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class LabelFloodTest {
    private static final String OBJECTIVE = "x-gateway-inference-objective";
    private static final String REWRITE = "x-gateway-model-name-rewrite";
    private static final ModelRules RULES = new ModelRules(
            IntStream.range(0, 40).boxed().collect(toMap(i -> "objective-" + i, i -> i)),
            List.of(),
            List.of(new InferenceModel("object", Instant.EPOCH, "configured", 0, List.of(new Target("v2", 1)))));

    @Test
    void f29EngineThatAnswersToAnyNameCannotPassTheCapsAndDepartedPodsGo() throws Exception {
        try (var log = new CapturedLog()) {
            var rig = new LabelRig(new LabelLimits(50, 10), RULES);
            for (int i = 0; i <= 5000; i++) {
                if (i % 100 == 0) {
                    rig.replacePod("pod-" + i);
                }
                rig.send(200, "model-" + i, "tenant-" + i);
            }
            rig.send(404, "configured", "tenant-0");

            assertThat(rig.samples("request_total")).hasSize(50 + 2);
            assertThat(rig.page())
                    .contains("model_name=\"configured\"", "model-49\"", "tenant-9\"", "pod-5000")
                    .doesNotContain("pod-4900", "model-50\"", "tenant-10\"");
            assertThat(log.warnings())
                    .filteredOn(line -> line.contains("labelled"))
                    .satisfiesExactly(
                            line -> assertThat(line).contains("10 tenants", "--max-tenant-labels"),
                            line -> assertThat(line).contains("50 models", "--max-label-values"));
        }
    }

    @Test
    void madeUpNamesAddUnderAMegabyteToFiftyModelsAndAHundredTenants() throws Exception {
        var rig = new LabelRig(LabelLimits.DEFAULT, RULES);
        for (int i = 0; i < 100; i++) {
            rig.send(200, "model-" + i % 50, "tenant-" + i);
        }
        int before = rig.page().length();

        for (int i = 0; i < 1000; i++) {
            rig.send(404, "made-up-" + i, "made-up-" + i, OBJECTIVE, "objective-" + i % 40);
            rig.send(404, "made-up-" + i, "tenant-" + i % 100);
            rig.send(404, "model-" + i % 50, "tenant-" + i % 100, REWRITE, "made-up-" + i);
            rig.send(200, "made-up-" + i, "made-up-" + i, REWRITE, "model-0");
            rig.send(200, "model-0", "made-up-" + i);
        }

        assertThat(rig.page()).doesNotContain("made-up").hasSizeLessThan(before + 1_000_000);
    }

    @Test
    void firstRequestOfAModelRunsAsOtherButIsCountedUnderItsName() throws Exception {
        var rig = new LabelRig(LabelLimits.DEFAULT, ModelRules.EMPTY);

        Exchange first = rig.route("real", "t");
        assertThat(rig.samples("request_running", "other")).containsExactly(1.0);
        assertThat(rig.page()).doesNotContain("\"real\"");
        rig.answer(first, 200);

        for (String name : List.of(
                "request_total",
                "request_size_bytes_count",
                "scheduler_attempts_total",
                "flow_control_request_queue_duration_seconds_count")) {
            assertThat(rig.samples(name, "\"real\"")).as(name).containsExactly(1.0);
            assertThat(rig.samples(name, "other")).as(name).isEmpty();
        }
        assertThat(rig.samples("request_running")).containsOnly(0.0);
    }

    @Test
    void everyRequestIsCountedOnceAndGaugesReturnToZeroInAnyOrderOfEndings() throws Exception {
        var rig = new LabelRig(new LabelLimits(6, 3), RULES);
        var random = new Random(1);
        List<Exchange> open = new ArrayList<>();
        for (int i = 0; i < 300; i++) {
            open.add(rig.route("model-" + random.nextInt(10), "tenant-" + random.nextInt(5)));
            if (open.size() > 8) {
                Exchange ending = open.remove(random.nextInt(open.size()));
                if (random.nextBoolean()) {
                    rig.answer(ending, random.nextBoolean() ? 200 : 404);
                }
                ending.close();
            }
        }
        List<Double> running = rig.samples("request_running");
        assertThat(running).allMatch(count -> count >= 0);
        assertThat(running.stream().reduce(0.0, Double::sum)).isEqualTo(8);

        open.forEach(Exchange::close);

        assertThat(rig.samples("request_running")).containsOnly(0.0);
        assertThat(rig.samples("flow_control_queue_size")).containsOnly(0.0);
        assertThat(rig.samples("request_total").stream().reduce(0.0, Double::sum))
                .isEqualTo(300);
    }

    @Test
    void pairsOfEndpointAndModelAreCappedAndADepartedEndpointGivesItsRoomBack() {
        var datastore = new Datastore();
        var attempts = new Attempts(new ManualClock());
        datastore.subscribe(attempts);
        for (String pod : List.of("first", "second")) {
            datastore.replace(List.of(new EndpointSpec("n", pod, new Address("127.0.0.1", 1), Map.of())), "test");
            for (int i = 0; i < Attempts.MAX_PAIRS + 5; i++) {
                attempts.succeeded(
                        "model-" + i, datastore.snapshot().endpoints().get(0));
            }
            assertThat(attempts.collect().getDataPoints()).hasSize(Attempts.MAX_PAIRS + 1);
        }
    }

    @Test
    void requestsWithoutAModelThatNoEngineServesTakeNoTenantsPlace() throws Exception {
        var rig = new LabelRig(LabelLimits.DEFAULT, RULES);
        for (int i = 0; i < 200; i++) {
            rig.send(400, "", "made-up-" + i);
        }

        rig.send(200, "", "real");

        assertThat(rig.page()).doesNotContain("made-up").contains("fairness_id=\"real\"");
    }
}
