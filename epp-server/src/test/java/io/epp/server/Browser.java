package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import io.epp.testing.RealParts;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Headless Chromium, driven through chromedriver's WebDriver protocol. */
final class Browser implements AutoCloseable {
    static final String TAB = "\uE004";
    static final String ENTER = "\uE007";

    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    /** Makes every page's timers run ten times as fast, counts its polls and keeps its script errors. */
    private static final String INSTRUMENTS = """
            const realTimeout = setTimeout;
            window.timersSet = 0;
            window.setTimeout = (task, millis) => (timersSet++, realTimeout(task, millis / 10));
            window.scriptErrors = [];
            addEventListener('error', event => scriptErrors.push(event.message));
            addEventListener('unhandledrejection', event => scriptErrors.push(String(event.reason)));
            """;

    private final Process driver;
    private String base;

    Browser(Path profile) throws Exception {
        Path chromium = RealParts.program("chromium");
        int port = RealParts.freePort();
        driver = new ProcessBuilder(RealParts.program("chromedriver").toString(), "--port=" + port)
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .start();
        base = "http://127.0.0.1:" + port;
        List<String> flags = new ArrayList<>(List.of(
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--disable-dev-shm-usage",
                "--window-size=1280,900",
                "--user-data-dir=" + profile));
        if (System.getProperty("user.name").equals("root")) {
            flags.add("--no-sandbox");
        }
        try {
            eventually(() -> assertThatCode(() -> call("GET", "/status", null)).doesNotThrowAnyException());
            var options = Map.of("goog:chromeOptions", Map.of("binary", chromium.toString(), "args", flags));
            base += "/session/"
                    + call("POST", "/session", Map.of("capabilities", Map.of("alwaysMatch", options)))
                            .get("sessionId")
                            .asString();
            devTools("Page.addScriptToEvaluateOnNewDocument", Map.of("source", INSTRUMENTS));
        } catch (Exception | Error e) {
            stop();
            throw e;
        }
    }

    void open(int port) throws Exception {
        call("POST", "/url", Map.of("url", "http://127.0.0.1:" + port + "/"));
    }

    /** Leaves the page, so that it stops polling, and fails if its script has thrown. */
    void leave() throws Exception {
        JsonNode errors = evaluate("window.scriptErrors ?? []");
        call("POST", "/url", Map.of("url", "about:blank"));
        devTools("Emulation.clearDeviceMetricsOverride", Map.of());
        assertThat(errors).isEmpty();
    }

    /** The scheme is {@code light} or {@code dark}. */
    void emulate(int width, String scheme) throws Exception {
        devTools(
                "Emulation.setDeviceMetricsOverride",
                Map.of("width", width, "height", 1600, "deviceScaleFactor", 1, "mobile", false));
        devTools(
                "Emulation.setEmulatedMedia",
                Map.of("features", List.of(Map.of("name", "prefers-color-scheme", "value", scheme))));
    }

    /** Returns once a poll that began after this call has ended. The page sets one timer at the end of each. */
    void awaitPoll() throws Exception {
        int before = evaluate("timersSet").asInt();
        eventually(() -> assertThat(evaluate("timersSet").asInt()).isGreaterThan(before + 1));
    }

    JsonNode evaluate(String expression) throws Exception {
        return call("POST", "/execute/sync", Map.of("script", "return " + expression, "args", List.of()));
    }

    /** As it is rendered, so without what is hidden or folded. */
    String textOf(String id) throws Exception {
        return evaluate("(found => found.checkVisibility() ? found.innerText : '')(document.getElementById('" + id
                        + "'))")
                .asString()
                .replace('\u00a0', ' ');
    }

    /** Waits until that element shows all the parts, and returns its text. */
    String awaitText(String id, String... parts) throws Exception {
        eventually(() -> assertThat(textOf(id)).contains(parts));
        return textOf(id);
    }

    void click(String selector) throws Exception {
        JsonNode found = call("POST", "/element", Map.of("using", "css selector", "value", selector));
        call("POST", "/element/" + found.iterator().next().asString() + "/click", Map.of());
    }

    /** Selects the element's text, and returns it. */
    String select(String selector) throws Exception {
        evaluate("getSelection().selectAllChildren(document.querySelector('" + selector + "'))");
        return selection();
    }

    String selection() throws Exception {
        return evaluate("getSelection().toString()").asString();
    }

    boolean hasFocusOn(String selector) throws Exception {
        return evaluate("document.activeElement.matches('" + selector + "')").asBoolean();
    }

    void type(String keys) throws Exception {
        var presses = keys.chars()
                .mapToObj(Character::toString)
                .flatMap(key -> Stream.of("keyDown", "keyUp").map(type -> Map.of("type", type, "value", key)))
                .toList();
        call(
                "POST",
                "/actions",
                Map.of("actions", List.of(Map.of("type", "key", "id", "keyboard", "actions", presses))));
    }

    void tabTo(String selector) throws Exception {
        for (int presses = 0; !hasFocusOn(selector); presses++) {
            assertThat(presses).as("tabs to reach %s", selector).isLessThan(60);
            type(TAB);
        }
    }

    /** Into {@code target/screenshots}. */
    void screenshot(String name) throws Exception {
        Files.write(
                Files.createDirectories(Path.of("target", "screenshots")).resolve(name + ".png"),
                Base64.getDecoder().decode(call("GET", "/screenshot", null).asString()));
    }

    private void devTools(String command, Map<String, Object> parameters) throws Exception {
        call("POST", "/goog/cdp/execute", Map.of("cmd", command, "params", parameters));
    }

    private JsonNode call(String method, String path, Object body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(base + path))
                .method(
                        method,
                        body == null
                                ? BodyPublishers.noBody()
                                : BodyPublishers.ofString(JsonMapper.shared().writeValueAsString(body)));
        var answer = CLIENT.send(request.build(), BodyHandlers.ofString());
        assertThat(answer.statusCode()).as(answer.body()).isEqualTo(200);
        return JsonMapper.shared().readTree(answer.body()).get("value");
    }

    @Override
    public void close() throws Exception {
        try {
            call("DELETE", "", null);
        } finally {
            stop();
        }
    }

    private void stop() {
        driver.descendants().forEach(ProcessHandle::destroyForcibly);
        driver.destroyForcibly();
    }
}
