package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The page, in a real browser. */
class StatusPageTest {
    private static final String MARKUP = "<img src=x onerror=document.title=1>";

    @TempDir
    static Path folder;

    private static Browser browser;

    @BeforeAll
    static void startBrowser() throws Exception {
        browser = new Browser(folder.resolve("profile"));
    }

    @AfterAll
    static void stopBrowser() throws Exception {
        if (browser != null) {
            browser.close();
        }
    }

    @Test
    void showsFailuresRanksAndABreakdownByKeyboardWithNamesAsText() throws Exception {
        List<MockEngine> engines = TestPicker.engines(3);
        engines.get(2).metrics = MockEngine.page(4, "");
        try (var picker = new TestPicker(engines, "--preflight=warn", TestPicker.THREE_SCORERS)) {
            picker.awaitScrapes();
            picker.open()
                    .headers(CHAT, "x-request-id", "<b>id</b>")
                    .body(chat("secret words").replace("\"m\"", '"' + MARKUP + '"'), true)
                    .destination();
            browser.open(picker.server.metricsPort());

            eventually(() -> assertThat(browser.textOf("checks")).contains("FAIL gauges", picker.address(2), "Fix:"));
            assertThat(browser.textOf("endpoints")).contains(picker.address(0), "kv_usage absent", "100%");
            assertThat(browser.textOf("decisions"))
                    .contains(MARKUP, "<b>id</b>")
                    .doesNotContain("queue-scorer");

            browser.tabTo("summary");
            browser.type(Browser.ENTER);
            assertThat(browser.textOf("decisions"))
                    .contains("queue-scorer × 1", "waiting 4", "kv_usage unknown", "picked")
                    .doesNotContain("secret");
            eventually(() -> assertThat(browser.textOf("held")).isNotEmpty());
            assertThat(browser.evaluate("document.activeElement.parentElement.open")
                            .asBoolean())
                    .isTrue();
            assertThat(browser.evaluate("document.querySelectorAll('img, b').length")
                            .asInt())
                    .isZero();
            assertThat(browser.evaluate(
                                    "performance.getEntriesByType('resource').filter(r => !r.name.startsWith(location.origin)).length")
                            .asInt())
                    .isZero();
            browser.screenshot("failing");
        }
        eventually(() -> assertThat(browser.textOf("problem")).contains("not up to date"));
    }

    @Test
    void pagesAndSearchesAThousandEndpoints() throws Exception {
        int port = RealParts.freePort();
        String pool = IntStream.range(0, 1000)
                .mapToObj(i ->
                        "- {name: rank-%d, address: 127.1.%d.%d, port: %d}\n".formatted(i, i / 250, 1 + i % 250, port))
                .collect(Collectors.joining());
        try (var picker = new TestPicker(
                0,
                "--preflight=warn",
                "--endpoints-file=" + Files.writeString(folder.resolve("pool.yaml"), "endpoints:\n" + pool))) {
            browser.open(picker.server.metricsPort());
            eventually(() -> assertThat(browser.textOf("checks")).contains("and 999 more"));
            browser.screenshot("large");

            browser.tabTo("#next");
            browser.type(Browser.ENTER);
            assertThat(browser.textOf("range")).isEqualTo("51–100 of 1000");

            browser.tabTo("#find");
            browser.type("rank-777");
            assertThat(browser.textOf("endpoints").lines().filter(line -> line.contains("rank-")))
                    .singleElement()
                    .asString()
                    .contains("rank-777");
        }
    }

    @Test
    void asksForTheSameTokenAsTheMetrics() throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        api.apply(namespace, """
                apiVersion: rbac.authorization.k8s.io/v1
                kind: ClusterRoleBinding
                metadata: {name: %1$s-viewer}
                roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:monitoring"}
                subjects: [{kind: ServiceAccount, name: viewer, namespace: %1$s}]
                """.formatted(namespace));
        try (var picker = new TestPicker(
                0,
                "--kubeconfig=" + api.adminKubeconfig(),
                "--pool-namespace=" + namespace,
                "--endpoint-selector=app=a",
                "--endpoint-target-ports=1")) {
            var caller = new HttpCaller(picker.server.metricsPort());
            for (String path : List.of("/", "/debug/checks", "/debug/decisions", "/debug/endpoints")) {
                assertThat(caller.get(path).statusCode()).isEqualTo(401);
                assertThat(caller.get(path, "authorization", "Bearer " + api.tokenOf(namespace, "nobody"))
                                .statusCode())
                        .isEqualTo(403);
            }

            browser.open(picker.server.metricsPort());
            eventually(() -> assertThat(browser.textOf("sign-in")).contains("bearer token"));
            browser.evaluate("document.getElementById('token').value = '" + api.tokenOf(namespace, "viewer") + "'");
            browser.tabTo("#token");
            browser.type(Browser.ENTER);
            eventually(() -> assertThat(browser.textOf("summary")).startsWith("0 ranks"));
        }
    }

    @Test
    void listsThePoolsOfAFleetAndShowsOneOnRequest() throws Exception {
        try (var engine = new MockEngine("127.0.0.1")) {
            String endpoints = "endpoints: [{name: %s, address: 127.0.0.1, port: " + engine.address.port() + "}]";
            Path file = Files.writeString(
                    folder.resolve("pools.yaml"),
                    ("pools: [{name: red, " + endpoints + "}, {name: blue, " + endpoints + "}]")
                            .formatted("one", "two"));
            try (var picker = new TestPicker(0, "--endpoints-file=" + file)) {
                browser.open(picker.server.metricsPort());

                eventually(() -> assertThat(browser.textOf("pools")).contains("red", "blue", "serving"));
                assertThat(browser.textOf("endpoints")).contains("red: 127.0.0.1", "blue: 127.0.0.1");
                browser.evaluate("document.getElementById('pool').value = 'blue'");
                eventually(() ->
                        assertThat(browser.textOf("endpoints")).contains("two").doesNotContain("red"));
            }
        }
    }
}
