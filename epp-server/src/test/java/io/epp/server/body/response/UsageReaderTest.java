package io.epp.server.body.response;

import static io.epp.server.body.request.Bodies.json;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import com.sun.management.ThreadMXBean;
import io.epp.scheduling.api.Usage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Random;
import java.util.zip.GZIPOutputStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class UsageReaderTest {
    private static final String JSON = "application/json";
    private static final String SSE = "Text/Event-Stream; charset=utf-8";
    private static final String USAGE = "{'usage':{'prompt_tokens':12,'completion_tokens':34}}";

    record Response(
            String name,
            String contentType,
            String body,
            @Nullable Usage usage) {
        @Override
        public String toString() {
            return name;
        }
    }

    static List<Response> responses() {
        return List.of(
                new Response("chat", JSON, """
                        {'choices':[{'message':{'content':'\\'usage\\':{\\'prompt_tokens\\':9} ]} \\\\'}}],
                         'usage' : {'prompt_tokens' : 120 , 'total_tokens':154, 'completion_tokens':34,
                           'prompt_tokens_details':{'cached_tokens':64},
                           'completion_tokens_details':{'cached_tokens':9,'prompt_tokens':9}},
                         'after':{'usage':{'prompt_tokens':9}}}""", new Usage(120, 34, 64)),
                new Response(
                        "embeddings",
                        JSON,
                        "{'data':[[0.1,-2]],'usage':{'prompt_tokens':8,'prompt_tokens_details':null}}",
                        new Usage(8, -1, -1)),
                new Response("nested usage only", JSON, "{'response':" + USAGE + ",'a':[" + USAGE + "]}", null),
                new Response("top-level array", JSON, "[" + USAGE + "]", null),
                new Response("values that are no counts", JSON, """
                        {'usage':{'prompt_tokens':-5,'input_tokens':1.5,'output_tokens':99999999999999999999,
                          'completion_tokens':'7','cache_read_input_tokens':0}}""", new Usage(-1, -1, 0)),
                new Response(
                        "cut off within the usage", JSON, "{'usage':{'prompt_tokens':12,'completion_tokens':3", null),
                new Response("streamed chat", SSE, """
                        : keep-alive

                        data: {'choices':[{'delta':{'content':'usage é'}}],'usage':null}

                        data: {'choices':[],'usage':{'prompt_tokens':120,'completion_tokens':34}}

                        data: [DONE]

                        """, new Usage(120, 34, -1)),
                new Response("continuous usage, cut off", SSE, """
                        data:{'usage':{'prompt_tokens':12,'completion_tokens':1}}

                        data:{'usage':{'prompt_tokens':12,'completion_tokens':2}}

                        data:{'usage':{'prompt_tokens':12,'completion_tokens':3""", new Usage(12, 2, -1)),
                new Response("responses API", SSE, """
                        event: response.created
                        data: {'response':{'usage':null}}

                        event: response.completed
                        data: {'response':{'output':[{'usage':{'input_tokens':9}}],'usage':{'input_tokens':120,
                        data: 'input_tokens_details':{'cached_tokens':64},'output_tokens':34}}}

                        """.replace("\n", "\r\n"), new Usage(120, 34, 64)),
                new Response("Anthropic", SSE, """
                        event: message_start
                        data: {'message':{'usage':{'input_tokens':20,'output_tokens':1,\
                        'cache_read_input_tokens':64,'cache_creation_input_tokens':36}}}

                        event: message_delta
                        data: {'usage':{'input_tokens':null,'output_tokens':34}}

                        """.replace("\n", "\r"), new Usage(120, 34, 64)),
                new Response("after a broken event", SSE, "data: {'a':['b\n\ndata: " + USAGE, new Usage(12, 34, -1)),
                new Response("outside data lines", SSE, ": " + USAGE + "\nid: " + USAGE + "\n\n", null));
    }

    /** Field failure F14. */
    @ParameterizedTest
    @MethodSource("responses")
    void splitAtEveryByteGivesTheSameUsage(Response response) throws IOException {
        for (String encoding : List.of("", "gzip")) {
            ByteString body = encode(response.body(), encoding);
            for (int split = 0; split <= body.size(); split++) {
                var reader = UsageReader.of(response.contentType(), encoding, false);
                reader.accept(body.substring(0, split));
                reader.accept(body.substring(split));

                assertThat(reader.finish())
                        .as("%s split at %d", encoding, split)
                        .isEqualTo(response.usage());
                assertThat(reader.failed()).isFalse();
            }
        }
    }

    @Property(seed = "5", tries = 500)
    void anyChunkingGivesTheSameUsage(@ForAll Random random, @ForAll boolean compressed) throws IOException {
        Response response = responses().get(random.nextInt(responses().size()));
        String encoding = compressed ? "gzip" : "identity";
        ByteString body = encode(response.body(), encoding);

        assertThat(readInPieces(UsageReader.of(response.contentType(), encoding, false), body, random))
                .isEqualTo(response.usage());
    }

    @Property(seed = "6", tries = 1000)
    void damagedResponseNeverThrows(@ForAll Random random, @ForAll boolean compressed) throws IOException {
        Response response = responses().get(random.nextInt(responses().size()));
        String encoding = compressed ? "gzip" : "";
        byte[] body = encode(response.body(), encoding).toByteArray();
        for (int edits = 0; edits < 3; edits++) {
            body[random.nextInt(body.length)] = body[random.nextInt(body.length)];
        }

        readInPieces(UsageReader.of(response.contentType(), encoding, false), ByteString.copyFrom(body), random);
    }

    @Test
    void contentTypeOutranksWhatWasRequested() {
        var expected = new Usage(12, 34, -1);

        assertThat(read(UsageReader.of(JSON, "", true), plain(USAGE))).isEqualTo(expected);
        assertThat(read(UsageReader.of("", "", false), plain(USAGE))).isEqualTo(expected);
        assertThat(read(UsageReader.of("", "", true), plain("data: " + USAGE))).isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "gzip"})
    void usageOfAnySizeIsReadAfterTextOfAnySize(String encoding) throws IOException {
        String filler = "'filler':'" + "x\\'".repeat(100_000) + "'";
        ByteString body = encode("{" + filler + ",'usage':{" + filler + ",'prompt_tokens':5}}", encoding);

        assertThat(read(UsageReader.of(JSON, encoding, false), body)).isEqualTo(new Usage(5, -1, -1));
    }

    @Test
    void streamedChunksAllocateNothing() {
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        var reader = UsageReader.of(SSE, "", true);
        ByteString chunk = plain("data: {'choices':[{'delta':{'content':'word'}}],'usage':null}\n\n");
        int chunks = 100_000;
        reader.accept(chunk);

        long before = threads.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < chunks; i++) {
            reader.accept(chunk);
        }

        assertThat((threads.getCurrentThreadAllocatedBytes() - before) / chunks).isZero();
    }

    @Test
    void gzipMayHaveOptionalHeadersAndSeveralMembers() throws IOException {
        String flagsThenExtraNameCommentAndCrc =
                "\37\213\10\36" + "\0\0\0\0\0\3" + "\2\0xy" + "name\0" + "note\0" + "\100\375";
        ByteString body = ByteString.copyFrom(flagsThenExtraNameCommentAndCrc, ISO_8859_1)
                .concat(encode("data: ", "gzip").substring(10))
                .concat(encode(USAGE, "gzip"));

        assertThat(readInPieces(UsageReader.of(SSE, " GZIP", true), body, new Random(1)))
                .isEqualTo(new Usage(12, 34, -1));
    }

    @Test
    void cutOffGzipKeepsWhatArrivedAndIgnoresLaterChunks() throws IOException {
        ByteString body = encode(USAGE, "gzip");
        var reader = UsageReader.of(JSON, "gzip", false);

        assertThat(read(reader, body.substring(0, body.size() - 3))).isEqualTo(new Usage(12, 34, -1));
        assertThat(read(reader, body)).isEqualTo(new Usage(12, 34, -1));
        assertThat(reader.failed()).isFalse();
    }

    @Test
    void givesUpOnWhatItCannotDecode() throws IOException {
        ByteString gzip = encode(USAGE, "gzip");

        assertFails("br", plain(USAGE));
        assertFails("gzip", plain(USAGE));
        assertFails("gzip", gzip.substring(0, 10).concat(ByteString.copyFrom("\377\377", ISO_8859_1)));
        assertFails("gzip", gzip.substring(0, gzip.size() - 8).concat(plain("checksum")));
    }

    @Test
    void givesUpOnAGzipBomb() throws IOException {
        assertFails("gzip", encode(" ".repeat(4 << 20) + USAGE, "gzip"));
    }

    private static void assertFails(String encoding, ByteString body) {
        var reader = UsageReader.of(JSON, encoding, false);

        assertThat(read(reader, body)).isNull();
        assertThat(reader.failed()).isTrue();
    }

    private static @Nullable Usage read(UsageReader reader, ByteString body) {
        reader.accept(body);
        return reader.finish();
    }

    private static @Nullable Usage readInPieces(UsageReader reader, ByteString body, Random random) {
        int longest = 1 + random.nextInt(20);
        int at = 0;
        while (at < body.size()) {
            int end = Math.min(body.size(), at + random.nextInt(longest + 1));
            reader.accept(body.substring(at, end));
            at = end;
        }
        return reader.finish();
    }

    private static ByteString plain(String body) {
        return ByteString.copyFrom(json(body));
    }

    private static ByteString encode(String body, String encoding) throws IOException {
        if (!encoding.equals("gzip")) {
            return plain(body);
        }
        var compressed = new ByteArrayOutputStream();
        try (var gzip = new GZIPOutputStream(compressed)) {
            gzip.write(json(body));
        }
        return ByteString.copyFrom(compressed.toByteArray());
    }
}
