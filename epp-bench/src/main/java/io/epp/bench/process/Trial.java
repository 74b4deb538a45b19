package io.epp.bench.process;

import io.epp.sim.workload.WorkloadRequest;
import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.IntFunction;
import java.util.function.Supplier;

/** Takes one running picker through the workloads, and reports each figure by its name. */
final class Trial {
    private static final int PEAK_STREAMS = 64;

    /** Two cores cannot relay twice as much through Envoy and a Go picker. */
    private static final int ENVOY_RATE = 5;

    private static final int LONGEST_STALL_SECONDS = 60;
    private static final String REQUEST_PATH = "400 KB request path at 20/s";
    private static final String AGENTIC = "Agentic at 10/s";

    private record Window(Load.Reading reading, double seconds, double cpuSeconds) {}

    private final PickerProcess picker;
    private final Engines engines;
    private final Duration window;
    private final BiConsumer<String, Double> report;
    private final Map<String, Window> awaitingIdle = new LinkedHashMap<>();

    private int loads;

    Trial(PickerProcess picker, Engines engines, Duration window, BiConsumer<String, Double> report) {
        this.picker = picker;
        this.engines = engines;
        this.window = window;
        this.report = report;
    }

    void start() throws IOException, InterruptedException {
        report.accept("Start: seconds to ready", picker.secondsToReady);
        report.accept("Start: RSS, MiB", picker.residentMebibytes("VmRSS"));
        try (Load load = atRate(Script.agentic(100), 10)) {
            Thread.sleep(5_000);
            reportLatency("Start: first 5 s of 400 KB requests", load.read());
        }
    }

    void warmUp(Duration time) throws InterruptedException {
        List<IntFunction<Script>> mix = List.of(Script.chat(200), Script.agentic(1), Script.chat(1), Script.chat(1));
        try (Load load = flatOut(number -> mix.get(number % mix.size()).apply(number), 16)) {
            Thread.sleep(time.toMillis() * 2 / 3);
            var unused = load.read();
        }
        try (Load load = atRate(number -> mix.get(number % mix.size()).apply(number), 60)) {
            Thread.sleep(time.toMillis() / 3);
            var unused = load.read();
        }
    }

    /** Also reports the CPU of the workloads so far, net of this. It comes last, since compiling would pass for idle work. */
    void idle(String name) throws IOException, InterruptedException {
        Thread.sleep(window.toMillis() / 2);
        long scrapes = engines.scrapes();
        double cpu = picker.cpuSeconds();
        Thread.sleep(window.toMillis());
        cpu = picker.cpuSeconds() - cpu;
        scrapes = engines.scrapes() - scrapes;
        double idleCores = cpu * 1000 / (double) window.toMillis();
        report.accept(name + ": cores", idleCores);
        report.accept(name + ": RSS, MiB", picker.residentMebibytes("VmRSS"));
        report.accept(name + ": scrapes a second", (double) scrapes * 1000 / (double) window.toMillis());
        report.accept(name + ": CPU per scrape, µs", scrapes == 0 ? Double.NaN : 1e6 * cpu / (double) scrapes);
        Map<String, Double> millis = new LinkedHashMap<>();
        awaitingIdle.forEach((workload, measured) -> millis.put(
                workload,
                1e3
                        * (measured.cpuSeconds() - idleCores * measured.seconds())
                        / (double) measured.reading().started()));
        millis.forEach((workload, each) -> report.accept(workload + ": CPU per request, ms", each));
        report.accept(
                AGENTIC + ": CPU per chunk, µs",
                millis.getOrDefault(AGENTIC, Double.NaN) - millis.getOrDefault(REQUEST_PATH, Double.NaN));
    }

    void chat() throws InterruptedException {
        report("Chat at 50/s", steady(Script.chat(200), 50, 200));
    }

    void agentic() throws InterruptedException {
        report(REQUEST_PATH, steady(Script.agentic(1), 20, 1));
        report(AGENTIC, steady(Script.agentic(1000), 10, 1000));
    }

    /** The agentic workload through real Envoy, after a warm-up with short answers for the code that only this config runs. */
    void behind(EnvoyProcess envoy, String config, Duration warmUp) throws InterruptedException {
        try (var load = new HttpLoad(numbered(Script.chat(5)), 200)) {
            Thread.sleep(warmUp.toMillis());
            var unused = load.takeEnded();
        }
        try (var load = new HttpLoad(numbered(Script.agentic(1000)), ENVOY_RATE)) {
            Thread.sleep(Load.TOKEN_GAP.multipliedBy(1000).plusSeconds(3).toMillis());
            var unused = load.takeEnded();
            double envoyCpu = envoy.cpuSeconds();
            double cpu = picker.cpuSeconds();
            Thread.sleep(window.toMillis());
            long ended = load.takeEnded();
            if ((double) ended < 0.8 * ENVOY_RATE * (double) window.toSeconds()) {
                throw new IllegalStateException("it fell behind with " + config);
            }
            String name = "Agentic at " + ENVOY_RATE + "/s behind " + config;
            awaitingIdle.put(
                    name,
                    new Window(
                            new Load.Reading(ended, ended, 0, new long[0]),
                            (double) window.toSeconds(),
                            picker.cpuSeconds() - cpu));
            report.accept(
                    name + ": Envoy's CPU per request, ms", 1e3 * (envoy.cpuSeconds() - envoyCpu) / (double) ended);
        }
    }

    void trace(List<WorkloadRequest> trace) throws InterruptedException {
        report("Trace at 20/s", steady(Script.trace(trace), 20, 500));
    }

    /** Gives the peak, in requests a second. */
    double peak() throws InterruptedException {
        try (Load load = flatOut(Script.agentic(1000), PEAK_STREAMS)) {
            Window measured = measure(load, Duration.ofSeconds(2));
            // The streams end together, so their chunks are the finer count.
            double rate = (double) measured.reading().relayed() / 1000 / measured.seconds();
            report.accept("Agentic: peak requests a second", rate);
            return rate;
        }
    }

    void latencyAt(double rate) throws InterruptedException {
        report.accept("Agentic at half the first's peak: requests a second", rate);
        reportLatency(
                "Agentic at half the first's peak",
                steady(Script.agentic(1000), rate, 1000).reading());
    }

    void openStreams(int streams) throws IOException, InterruptedException {
        try (Load load = flatOut(Script.chat(Integer.MAX_VALUE), streams)) {
            long relayed = 0;
            long lastSecond = 0;
            int stalled = 0;
            for (int each : new int[] {50, 500}) {
                while (relayed < (long) each * streams) {
                    Thread.sleep(1000);
                    lastSecond = load.read().relayed();
                    relayed += lastSecond;
                    stalled = lastSecond == 0 ? stalled + 1 : 0;
                    if (stalled > LONGEST_STALL_SECONDS) {
                        throw new IllegalStateException("it stopped relaying with " + streams + " streams open");
                    }
                }
                report.accept(
                        streams + " streams: RSS after " + each + " chunks each, MiB",
                        picker.residentMebibytes("VmRSS"));
            }
            report.accept(streams + " streams: chunks in the last second", (double) lastSecond);
        }
    }

    void highestMemory() throws IOException {
        report.accept("Highest RSS under these workloads, MiB", picker.residentMebibytes("VmHWM"));
    }

    /** Measures once as many streams end as begin. */
    private Window steady(IntFunction<Script> scripts, double rate, int chunks) throws InterruptedException {
        try (Load load = atRate(scripts, rate)) {
            Window measured = measure(load, Load.TOKEN_GAP.multipliedBy(chunks).plusSeconds(3));
            if (measured.reading().ended() < 0.8 * (double) measured.reading().started()) {
                throw new IllegalStateException("it fell behind at " + rate + " requests a second");
            }
            return measured;
        }
    }

    private Window measure(Load load, Duration settling) throws InterruptedException {
        Thread.sleep(settling.toMillis());
        var unused = load.read();
        long start = System.nanoTime();
        double cpu = picker.cpuSeconds();
        Thread.sleep(window.toMillis());
        Load.Reading reading = load.read();
        double seconds = (double) (System.nanoTime() - start) / 1e9;
        return new Window(reading, seconds, picker.cpuSeconds() - cpu);
    }

    private void report(String name, Window measured) {
        awaitingIdle.put(name, measured);
        reportLatency(name, measured.reading());
    }

    private void reportLatency(String name, Load.Reading reading) {
        report.accept(name + ": added p50, ms", reading.latencyMillis(0.5));
        report.accept(name + ": added p99, ms", reading.latencyMillis(0.99));
    }

    private Load atRate(IntFunction<Script> scripts, double rate) {
        return Load.atRate(picker.channel, picker.loop, numbered(scripts), rate);
    }

    private Load flatOut(IntFunction<Script> scripts, int streams) {
        return Load.flatOut(picker.channel, picker.loop, numbered(scripts), streams);
    }

    private Supplier<Script> numbered(IntFunction<Script> scripts) {
        var next = new AtomicInteger(++loads * Script.NUMBERS_OF_A_LOAD);
        return () -> scripts.apply(next.getAndIncrement());
    }
}
