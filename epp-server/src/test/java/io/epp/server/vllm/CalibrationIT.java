package io.epp.server.vllm;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.HttpCaller;
import io.epp.server.Jar;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** Calibrates an engine, records a run on it, and replays that. The errors are reported, and only gross ones fail. */
@Order(7)
class CalibrationIT {
    private static final int REQUESTS = 150;
    private static final double PER_SECOND = 1;

    @Test
    void replayAndPredictorComeNearTheEngine() throws Exception {
        Engine engine = Setup.PLAIN.engines().get(0);
        List<String> constants;
        try (Jar calibrate = Jars.start(
                Map.of(), List.of("calibrate", "--port=" + engine.port, "--step-tokens=2048", "--max-sequences=8"))) {
            constants = List.of(calibrate.result().strip().split(" "));
            Results.summarize(
                    "Calibration: %s%n%s",
                    String.join(" ", constants),
                    calibrate.err().lines().filter(line -> line.contains("%")).collect(Collectors.joining("\n")));
        }

        Path trace = Results.folder().resolve("trace.jsonl");
        List<JsonNode> decisions;
        try (var picker = new Picker(
                PoolFile.of(List.of(engine)), Picker.Index.APPROXIMATE, Map.of(), "--record-trace=" + trace)) {
            sendConversations(new HttpCaller(picker.client(Picker.Way.FRONT).port()));
            eventually(() -> assertThat(Files.readAllLines(trace)).hasSize(REQUESTS));
            // The replay leaves out the first fifth too.
            decisions = picker.debug("decisions?limit=" + REQUESTS * 4 / 5)
                    .get("decisions")
                    .valueStream()
                    .toList();
        }

        JsonNode replayed = replay(trace, constants);
        for (String time : List.of("ttft", "tpot")) {
            ToDoubleFunction<JsonNode> actual = decision ->
                    decision.at("/outcome/actual/" + time + "Seconds").asDouble();
            double measured =
                    1000 * decisions.stream().mapToDouble(actual).average().orElseThrow();
            double simulated =
                    replayed.get(time.equals("ttft") ? "ttftMean" : "tpot").asDouble();
            double[] errors = decisions.stream()
                    .mapToDouble(decision -> Math.abs(
                            decision.at("/predicted/" + time + "Seconds").asDouble() / actual.applyAsDouble(decision)
                                    - 1))
                    .sorted()
                    .toArray();
            Results.summarize(
                    "Mean %s: measured %.1f ms, replayed %.1f ms; the predictor's error has mean %.0f%% and median %.0f%%",
                    time,
                    measured,
                    simulated,
                    100 * Arrays.stream(errors).average().orElseThrow(),
                    100 * errors[errors.length / 2]);
            assertThat(simulated / measured).isBetween(0.5, 2.0);
            assertThat(errors[errors.length / 2]).isLessThan(0.5);
        }
    }

    /** Poisson arrivals, spread over four conversations that grow by turns of varied length and start again when they are long. */
    private static void sendConversations(HttpCaller front) throws Exception {
        var random = new Random(1);
        List<List<String>> conversations =
                Stream.<List<String>>generate(ArrayList::new).limit(4).toList();
        List<CompletableFuture<HttpResponse<String>>> answers = new ArrayList<>();
        for (int i = 0; i < REQUESTS; i++) {
            List<String> texts = conversations.get(random.nextInt(conversations.size()));
            if (texts.size() == 3) {
                texts.clear();
            }
            texts.add(Words.next(50 + random.nextInt(550)));
            ObjectNode body =
                    Api.COMPLETIONS.request(texts, 16 + random.nextInt(32)).put("ignore_eos", true);
            answers.add(front.postLater(
                    Api.COMPLETIONS.path, Api.COMPLETIONS.streamed(body).toString(), BodyHandlers.ofString()));
            Thread.sleep(Math.round(-1000 * Math.log(1 - random.nextDouble()) / PER_SECOND));
        }
        assertThat(answers).allMatch(answer -> answer.join().statusCode() == 200);
    }

    private static JsonNode replay(Path trace, List<String> constants) throws Exception {
        DoubleSummaryStatistics times = Files.readAllLines(trace).stream()
                .mapToDouble(line -> Json.read(line).get("timestamp").asDouble())
                .summaryStatistics();
        List<String> arguments = new ArrayList<>(List.of(
                "replay",
                "--json",
                "--engines=1",
                "--policy=default",
                "--trace=" + trace,
                "--rate=" + 1000 * (REQUESTS - 1) / (times.getMax() - times.getMin())));
        arguments.addAll(constants);
        try (Jar replay = Jars.start(Map.of(), arguments)) {
            return Json.read(replay.result()).at("/comparisons/0/rows/0/atRate");
        }
    }
}
