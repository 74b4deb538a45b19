package io.epp.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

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
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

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

    /** The baseline for {@link #parseAndHash}: Jackson builds a tree, and the messages' texts are hashed from it. */
    @Benchmark
    public Prompt parseAndHashWithJackson(Body body) {
        var prompt = new Prompt.Builder();
        for (JsonNode message : JsonMapper.shared().readTree(body.json).path("messages")) {
            byte[] text = message.path("content").asString().getBytes(UTF_8);
            prompt.text(text, 0, text.length);
        }
        return prompt.build();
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

    @Benchmark
    public boolean responseChunkWithJackson() {
        return hasUsage(token);
    }

    @Benchmark
    public boolean responseChunkWithNullUsageWithJackson() {
        return hasUsage(tokenWithNullUsage);
    }

    /** The baseline for the usage reader: Jackson's streaming parser, which is spared events that span chunks. */
    private static boolean hasUsage(ByteString event) {
        byte[] json = event.substring("data: ".length()).toByteArray();
        try (JsonParser tokens =
                JsonMapper.shared().tokenStreamFactory().createParser(ObjectReadContext.empty(), json)) {
            tokens.nextToken();
            for (String name = tokens.nextName(); name != null; name = tokens.nextName()) {
                if (tokens.nextToken() == JsonToken.START_OBJECT && name.equals("usage")) {
                    return true;
                }
                tokens.skipChildren();
            }
            return false;
        }
    }
}
