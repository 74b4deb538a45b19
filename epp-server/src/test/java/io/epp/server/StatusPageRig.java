package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;

import io.epp.server.support.Closer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

/** What the tests of the status page share: a real browser, and ways to give the page something to show. */
abstract class StatusPageRig {
    static final String ALL_CLEAR = "No check is failing";

    static Browser browser;

    @TempDir
    Path folder;

    final Closer closer = new Closer();

    @BeforeAll
    static void startBrowser(@TempDir Path profile) throws Exception {
        browser = new Browser(profile);
    }

    @AfterAll
    static void stopBrowser() throws Exception {
        if (browser != null) {
            browser.close();
            browser = null;
        }
    }

    @AfterEach
    void leave() throws Exception {
        try (closer) {
            browser.leave();
        }
    }

    /** Starts a picker and opens its page. */
    TestPicker open(int ranks, String... flags) throws Exception {
        TestPicker picker = closer.own(new TestPicker(ranks, flags));
        picker.awaitScrapes();
        browser.open(picker.server.metricsPort());
        browser.awaitText("summary", "in flight");
        return picker;
    }

    /** Starts a picker of those pools, each with one rank, and opens its page. A request names a pool as its model. */
    TestPicker openFleet(Stream<String> pools, String... flags) throws Exception {
        MockEngine engine = closer.own(ModelEngines.serving("base"));
        Path file = Files.writeString(
                folder.resolve("pools.yaml"),
                pools.map(pool -> "- {name: %s, endpoints: [{name: %1$s-0, address: 127.0.0.1, port: %d}]}\n"
                                .formatted(pool, engine.address.port()))
                        .collect(Collectors.joining("", "pools:\n", "")));
        TestPicker picker = open(
                0,
                Stream.concat(Stream.of("--endpoints-file=" + file, "--shared-port=0"), Stream.of(flags))
                        .toArray(String[]::new));
        ModelEngines.awaitLists(picker);
        return picker;
    }

    /** Routes a request for a streamed answer, and leaves it in flight. */
    static GatewayStream begin(TestPicker picker, String requestId, String model, String... headers) throws Exception {
        String[] all = Stream.concat(Stream.of("x-request-id", requestId), Stream.of(headers))
                .toArray(String[]::new);
        String body = GatewayStream.chat("hello").replace("\"m\"", '"' + model + "\",\"stream\":true");
        GatewayStream stream = picker.open().headers(CHAT, all).body(body, true);
        stream.destination();
        stream.returnedBody();
        return stream;
    }

    /** Gives the first token after that time and ten more in 100 ms. The prompt had 100 tokens. */
    static void answer(TestPicker picker, GatewayStream stream, int ttftMillis, int cachedTokens) throws Exception {
        stream.responseHeaders(200, "text/event-stream").reply();
        picker.clock.advance(Duration.ofMillis(ttftMillis));
        stream.responseBody("data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n", false)
                .reply();
        picker.clock.advance(Duration.ofMillis(100));
        stream.responseBody("""
                data: {"choices":[{"delta":{"content":"b"}}]}

                data: {"usage":{"prompt_tokens":100,"completion_tokens":11,"prompt_tokens_details":{"cached_tokens":%d}}}

                data: [DONE]

                """.formatted(cachedTokens), true).finish();
    }

    /** The text of a table's cells in the column with that title, from top to bottom. */
    static List<String> column(String id, String title) throws Exception {
        return browser.evaluate("[...document.querySelectorAll('#%s [data-title=\"%s\"]')].map(cell => cell.innerText)"
                        .formatted(id, title))
                .valueStream()
                .map(text -> text.asString().replace('\u00a0', ' ').strip())
                .toList();
    }
}
