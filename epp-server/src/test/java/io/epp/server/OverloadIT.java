package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.math.Quantiles;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** One round of every large input at once; or, with {@code -Depp.overloadMinutes=N}, rounds for that long. */
class OverloadIT {
    private static final int MINUTES = Integer.getInteger("epp.overloadMinutes", 0);
    private static final int LIMIT_MEBIBYTES = 512;

    private final ExecutorService clients = Executors.newCachedThreadPool();
    private final Queue<String> harmed = new ConcurrentLinkedQueue<>();
    private final List<Double> aloneMillis = new CopyOnWriteArrayList<>();
    private final List<Double> besideMillis = new CopyOnWriteArrayList<>();

    /** Where a small request's time goes; null while it may be queued on purpose, or the JIT is cold. */
    private volatile List<Double> times;

    private volatile boolean isOver;

    @Test
    @Timeout(value = 1, unit = TimeUnit.DAYS)
    void largeInputsEndNoProcessAndHarmNoBystander(@TempDir Path folder) throws Exception {
        try (var rig = new OverloadRig(folder, MINUTES > 0 ? 300 : 20)) {
            var hogs = new Hogs(rig, new Random(16));
            var gateway = new HttpCaller(rig.duplexPort);
            eventually(
                    () -> assertThat(gateway.chat(GatewayStream.chat("Hello")).statusCode())
                            .isEqualTo(200));
            List<Future<Void>> bystanders = new ArrayList<>(List.of(clients.submit(() -> askRepeatedly(gateway))));
            for (int port : List.of(rig.duplexPort, rig.bufferedPort, rig.frontPort)) {
                bystanders.add(clients.submit(() -> streamRepeatedly(new HttpCaller(port))));
            }

            long end = System.nanoTime() + Duration.ofMinutes(MINUTES).toNanos();
            int rounds = 0;
            do {
                overload(rig, hogs);
                rounds++;
            } while (System.nanoTime() - end < 0);
            times = aloneMillis;
            Thread.sleep(MINUTES > 0 ? 60_000 : 500);
            isOver = true;
            await(bystanders);

            report(rig, hogs, rounds);
            assertThat(harmed).as("bystanders that were refused or cut").isEmpty();
            hogs.statuses.forEach(
                    (kind, counts) -> assertThat(counts.keySet()).as(kind).isSubsetOf(0, 200, 408, 413, 429, 503));
            assertThat(hogs.statuses.get("million tokens")).containsKey(200);
            assertRecovered(rig.picker, rig.picker.port("metricsPort"));
            assertRecovered(rig.sidecar, rig.sidecarMetricsPort);
            eventually(() -> assertThat(TestPicker.metricsPage(rig.picker.port("metricsPort"))
                            .lines())
                    .filteredOn(line -> line.matches(
                            "llm_d_epp_(extproc_streams_inflight|request_running|flow_control_queue_size)\\b.*"))
                    .isNotEmpty()
                    .allMatch(line -> line.endsWith(" 0.0")));
        } finally {
            clients.shutdownNow();
        }
    }

    private void overload(OverloadRig rig, Hogs hogs) throws Exception {
        times = MINUTES > 0 && besideMillis.isEmpty() && hogs.statuses.isEmpty() ? null : besideMillis;
        List<Future<Void>> running =
                new ArrayList<>(hogs.round().stream().map(clients::submit).toList());
        rig.publish(5);
        Thread.sleep(6000);

        List<Double> measured = times;
        times = null;
        rig.setSaturated(true);
        Thread.sleep(1000);
        hogs.uploads().forEach(upload -> running.add(clients.submit(upload)));
        Thread.sleep(2000);
        rig.setSaturated(false);
        Thread.sleep(1000);
        times = measured;
        await(running);
    }

    private static void await(List<Future<Void>> calls) throws Exception {
        for (Future<Void> call : calls) {
            call.get();
        }
    }

    private Void askRepeatedly(HttpCaller gateway) throws Exception {
        while (!isOver) {
            List<Double> atStart = times;
            long start = System.nanoTime();
            HttpResponse<String> answer = gateway.chat(GatewayStream.chat("Hello"));
            if (answer.statusCode() != 200) {
                harmed.add(answer.statusCode() + " " + answer.body());
            } else if (atStart != null && atStart == times) {
                atStart.add((System.nanoTime() - start) / 1e6);
            }
            Thread.sleep(20);
        }
        return null;
    }

    private Void streamRepeatedly(HttpCaller caller) throws Exception {
        int events = MINUTES > 0 ? 200 : 30;
        while (!isOver) {
            String answer = caller.chat(GatewayStream.chat("Go on"), OverloadRig.EVENTS, "" + events)
                    .body();
            if (!answer.equals(OverloadRig.EVENT.repeat(events) + OverloadRig.DONE)) {
                harmed.add("a stream ended with " + answer.substring(Math.max(0, answer.length() - 200)));
            }
        }
        return null;
    }

    private void report(OverloadRig rig, Hogs hogs, int rounds) throws IOException {
        Files.writeString(
                Path.of("target", "overload.txt"),
                "%d rounds; statuses: %s%nsmall requests alone: %s%nbeside the large ones: %s%npeak RSS, MiB: picker %d, sidecar %d%n"
                        .formatted(
                                rounds,
                                hogs.statuses,
                                summaryOf(aloneMillis),
                                summaryOf(besideMillis),
                                rig.picker.mebibytes("VmHWM"),
                                rig.sidecar.mebibytes("VmHWM")));
    }

    private static String summaryOf(List<Double> millis) {
        return millis.isEmpty()
                ? "none"
                : "%d, median %.1f ms, p99 %.1f ms"
                        .formatted(
                                millis.size(),
                                Quantiles.median().compute(millis),
                                Quantiles.percentiles().index(99).compute(millis));
    }

    /** A client's idle connection counts under {@code streams}, so that part only comes near zero. */
    private static void assertRecovered(Jar process, int metricsPort) throws Exception {
        eventually(() -> assertThat(TestPicker.metricsPage(metricsPort).lines())
                .filteredOn(line -> line.matches("epp_memory_used_bytes.*(bodies|streams|arriving|unread).*"))
                .hasSize(4)
                .allMatch(line -> Double.parseDouble(line.split(" ")[1]) <= (line.contains("streams") ? 100_000 : 0)));
        assertThat(process.err()).doesNotContain("\"level\":\"error\"");
        assertThat(process.mebibytes("VmHWM")).isLessThan(LIMIT_MEBIBYTES);
    }
}
