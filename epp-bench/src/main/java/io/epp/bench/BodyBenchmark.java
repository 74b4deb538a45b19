package io.epp.bench;

import com.google.protobuf.ByteString;
import io.epp.bench.process.Messages;
import io.epp.bench.process.Script;
import io.epp.scheduling.api.Prompt;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.BadBodyException;
import io.epp.server.body.request.BodyParser;
import io.epp.server.body.request.ParsedBody;
import io.epp.server.body.response.UsageReader;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** What each byte of a request, and each chunk of a response, costs. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(1)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 3, time = 1)
public class BodyBenchmark {
    /** A conversation of forty messages. */
    @State(Scope.Benchmark)
    public static class Body {
        @Param({"40000", "400000", "4000000"})
        public int bytes;

        byte[] json = {};

        @Setup
        public void write() {
            json = Script.conversations(40, bytes, 1).apply(0).body();
        }
    }

    private final BodyParser parser = new BodyParser(1000);
    private final UsageReader usage = UsageReader.of("text/event-stream", "", true);
    private final ByteString token = Messages.TOKEN.getResponseBody().getBody();
    private final ByteString tokenWithNullUsage =
            ByteString.copyFromUtf8(token.toStringUtf8().replace("]}", "],\"usage\":null}"));

    @Benchmark
    public ParsedBody parseAndHash(Body body) throws BadBodyException {
        return parser.read(Api.CHAT_COMPLETIONS, body.json);
    }

    @Benchmark
    public Prompt hashAlone(Body body) {
        return new Prompt.Builder().text(body.json, 0, body.json.length).build();
    }

    @Benchmark
    public void responseChunk() {
        usage.accept(token);
    }

    /** As some engines write every chunk. */
    @Benchmark
    public void responseChunkWithNullUsage() {
        usage.accept(tokenWithNullUsage);
    }
}
