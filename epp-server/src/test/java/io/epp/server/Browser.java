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
        } catch (Exception | Error e) {
            stop();
            throw e;
        }
    }

    void open(int port) throws Exception {
        call("POST", "/url", Map.of("url", "http://127.0.0.1:" + port + "/"));
    }

    JsonNode evaluate(String expression) throws Exception {
        return call("POST", "/execute/sync", Map.of("script", "return " + expression, "args", List.of()));
    }

    /** As it is rendered, so without what is hidden or folded. */
    String textOf(String id) throws Exception {
        return evaluate("(found => found.checkVisibility() ? found.innerText : '')(document.getElementById('" + id
                        + "'))")
                .asString();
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
        for (int presses = 0;
                !evaluate("document.activeElement.matches('" + selector + "')").asBoolean();
                presses++) {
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
