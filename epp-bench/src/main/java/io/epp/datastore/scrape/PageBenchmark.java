package io.epp.datastore.scrape;

import io.epp.bench.process.Engines;
import io.epp.datastore.EngineMetrics;
import io.epp.server.log.Logging;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** Reads a 49 KB vLLM page. It is in the scraper's package so that the reader need not be public. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(1)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 3, time = 1)
public class PageBenchmark {
    static {
        Logging.configure(Logging.WARNINGS_ONLY);
    }

    private final Catalog catalog = new Catalog(Map.of(), Map.of());
    private final ByteBuf page = Unpooled.directBuffer().writeBytes(Engines.page());

    @Benchmark
    public EngineMetrics read() {
        var reader = new PageReader(catalog);
        reader.feed(page);
        return Objects.requireNonNull(reader.finish()).combined();
    }
}
