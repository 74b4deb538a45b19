package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What the status page shows, and how it is laid out. */
class StatusPageTest extends StatusPageRig {
    private static final String MARKUP = "<img src=x onerror=document.title=1>";

    /** Finds what lies outside the window, is cut off by its box, or is too faint to read on the page's ground. */
    private static final String UNREADABLE = """
            (() => {
              const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
                .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
                .reduce((total, part, i) => total + part * [0.2126, 0.7152, 0.0722][i], 0.05);
              const ground = light(getComputedStyle(document.body).backgroundColor);
              return [...document.querySelectorAll('body *:not(option, svg *)')].filter(part => part.checkVisibility()).filter(part => {
                const ink = light(getComputedStyle(part).color);
                return part.getBoundingClientRect().right > document.documentElement.clientWidth
                  || (!part.matches('select') && part.scrollWidth > part.clientWidth + 1)
                  || Math.max(ink / ground, ground / ink) < 4.5;
              }).map(part => part.outerHTML.slice(0, 120));
            })()""";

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

            browser.type("x");
            assertThat(browser.textOf("endpoints")).contains("No rank has “rank-777x”", "all 1,000");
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
            for (String path : List.of(
                    "/", "/debug/checks", "/debug/decisions", "/debug/endpoints", "/debug/latency", "/debug/picker")) {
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
            assertThat(browser.hasFocusOn("#pause")).isTrue();
        }
    }

    @Test
    void nothingIsCutOffAtAnyWidthInEitherScheme() throws Exception {
        String model = "an-organisation/A_Model_With_A_Long_Name_That_Has_No_Place_To_Break_405B_Instruct";
        TestPicker picker = open(2, "--slo-tpot=5ms", "--preflight=warn", TestPicker.THREE_SCORERS);
        answer(picker, begin(picker, "i".repeat(200), model), 200, 64);
        browser.awaitText("decisions", "200 in 300 ms");
        browser.click("summary");

        assertReadableAtEachWidth("one-pool");
        assertThat(browser.textOf("decisions")).contains(model).containsPattern("\\d\\d:\\d\\d:\\d\\d");
        assertThat(column("endpoints", "Rank")).containsExactlyInAnyOrder(picker.address(0), picker.address(1));
        assertThat(column("endpoints", "Cache hits")).contains("64%");
        assertThat(browser.evaluate("getComputedStyle(document.querySelector('#endpoints td'), '::before').content")
                        .asString())
                .contains("State");
    }

    private static void assertReadableAtEachWidth(String name) throws Exception {
        for (int width : List.of(375, 768, 1024, 1440)) {
            for (String scheme : List.of("dark", "light")) {
                browser.emulate(width, scheme);
                assertThat(browser.evaluate(UNREADABLE))
                        .as("at %d px, %s", width, scheme)
                        .isEmpty();
            }
        }
        browser.emulate(375, "light");
        browser.screenshot(name);
    }

    @Test
    void latencyOfTheLastMinuteIsHeldAgainstEachRequestsTarget() throws Exception {
        TestPicker picker = open(1, "--slo-ttft=1s", "--slo-tpot=50ms");
        assertThat(column("latency", "Target")).containsExactly("1 s", "50 ms");

        answer(picker, begin(picker, "a", "m"), 200, 0);
        answer(picker, begin(picker, "b", "m"), 400, 0);
        answer(picker, begin(picker, "c", "m"), 1400, 0);
        answer(picker, begin(picker, "d", "m", "x-llm-d-slo-ttft-ms", "2000"), 1400, 0);
        begin(picker, "failed", "m")
                .responseHeaders(500, "application/json")
                .responseBody("{}", true)
                .finish();
        picker.open()
                .get("/v1/models", ":method", "GET")
                .responseHeaders(200, "application/json")
                .responseBody("{}", true)
                .finish();
        browser.awaitPoll();

        assertThat(column("latency", "Answers")).containsExactly("4", "4");
        assertThat(column("latency", "Median")).containsExactly("900 ms", "10 ms");
        assertThat(column("latency", "p95")).containsExactly("1.4 s", "10 ms");
        assertThat(column("latency", "Target")).containsExactly("1 s to 2 s", "50 ms");
        assertThat(column("latency", "Within target")).containsExactly("75%", "100%");
        assertThat(column("latency", "Missed")).containsExactly("1 of 4", "0 of 4");

        picker.clock.advance(Duration.ofSeconds(60));
        browser.awaitPoll();
        assertThat(column("latency", "Answers")).containsExactly("0", "0");
        assertThat(column("latency", "p95")).containsExactly("–", "–");
    }

    @Test
    void fleetListsItsSlowPoolsFirstAndShowsOnePoolOnRequest() throws Exception {
        TestPicker picker =
                openFleet(IntStream.rangeClosed(1, 12).mapToObj(i -> "p" + i), "--slo-ttft=1s", "--slo-tpot=50ms");
        answer(picker, begin(picker, "quick", "p1"), 200, 0);
        answer(picker, begin(picker, "slow", "p12"), 3000, 0);
        browser.awaitPoll();

        assertThat(column("pools", "Pool")).hasSize(10).startsWith("p12", "p1", "p2");
        assertThat(column("pools", "First token"))
                .startsWith(
                        "p95 3 s target 1 s, met by 0%", "p95 200 ms target 1 s, met by 100%", "no answers target 1 s");
        // Each rank's share is a share of its own pool's traffic.
        assertThat(column("endpoints", "Traffic share"))
                .startsWith("100%", "no traffic")
                .endsWith("100%");
        assertReadableAtEachWidth("fleet");
        browser.click("#all-pools");
        assertThat(column("pools", "State")).hasSize(12).containsOnly("serving");

        browser.click("option[value=p12]");
        browser.awaitPoll();
        assertThat(browser.hasFocusOn("#pool")).isTrue();
        assertThat(column("endpoints", "Rank")).singleElement().asString().startsWith("p12: p12-0");
        assertThat(column("latency", "Missed")).containsExactly("1 of 1", "0 of 1");
        assertThat(browser.textOf("decisions")).contains("slow").doesNotContain("quick");

        Path file = folder.resolve("pools.yaml");
        Files.move(
                Files.writeString(
                        folder.resolve("draft"), Files.readString(file).replace("p12", "p13")),
                file,
                StandardCopyOption.ATOMIC_MOVE);
        browser.awaitText("checks", "no longer serves the pool p12");
    }
}
