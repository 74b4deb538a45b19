package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.ApiServer;
import io.epp.testing.Eventually;
import io.epp.testing.RealParts;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The status page stays true, and keeps the user's place, while it polls and while the picker changes its state. */
class StatusPageOverTimeTest extends StatusPageRig {
    @Test
    void lastMinuteLeavesOutOlderTrafficAfterAPause() throws Exception {
        TestPicker picker = open(1);
        browser.click("#pause");
        answer(picker, begin(picker, "old", "m"), 100, 90);
        picker.clock.advance(Duration.ofSeconds(60));
        answer(picker, begin(picker, "new", "m"), 100, 10);
        browser.awaitPoll();
        assertThat(browser.textOf("paused")).contains("The figures are from");
        assertThat(browser.textOf("latency-title")).contains("the minute before");
        assertThat(column("endpoints", "Traffic share")).containsExactly("no traffic");

        browser.click("#pause");
        browser.awaitText("window", "cover the last minute");
        assertThat(column("endpoints", "Cache hits")).containsExactly("10%");
        // The line of load has nothing from before the minute either.
        assertThat(loadLine()).containsOnlyOnce("M").doesNotContain("L");

        picker.clock.advance(Duration.ofSeconds(60));
        browser.awaitText("window", "No request came in the last minute");
        assertThat(column("endpoints", "Cache hits")).containsExactly("50%");
    }

    private static String loadLine() throws Exception {
        return browser.evaluate("document.querySelector('#endpoints path').getAttribute('d')")
                .asString();
    }

    @Test
    void restartDuringAPauseMixesNothingOfTheTwoProcesses() throws Exception {
        MockEngine engine = closer.own(new MockEngine("127.0.0.1"));
        String[] flags = {"--endpoints=" + engine.address, "--metrics-port=" + RealParts.freePort()};
        try (var first = new TestPicker(0, flags)) {
            answer(first, begin(first, "cached", "m"), 100, 90);
            begin(first, "unfinished", "m");
            browser.open(first.server.metricsPort());
            browser.awaitText("decisions", "unfinished");
            browser.click("summary");
            browser.click("#pause");
            assertThat(browser.textOf("decisions")).contains("was in flight at");
        }
        TestPicker second = closer.own(new TestPicker(0, flags));
        for (int i = 0; i < 3; i++) {
            answer(second, begin(second, "restarted", "m"), 100, 20);
        }

        browser.click("#pause");

        assertThat(browser.awaitText("decisions", "outcome unknown")).doesNotContain("in flight", "restarted");
        assertThat(column("endpoints", "Cache hits")).containsExactly("20%");
        assertThat(loadLine()).doesNotContain("L");
    }

    @Test
    void saysThatNoCheckIsFailingOnlyWhileItIsLiveAndThePickerServes() throws Exception {
        try (var picker = new TestPicker(1, "--preflight=warn")) {
            browser.open(picker.server.metricsPort());
            browser.awaitText("checks", ALL_CLEAR);

            browser.click("#pause");
            assertThat(browser.textOf("checks")).startsWith("No check was failing at");
            browser.click("#pause");
            browser.awaitText("checks", ALL_CLEAR);

            whileDraining(
                    picker,
                    () -> assertThat(browser.awaitText("checks", "Draining")).doesNotContain(ALL_CLEAR));
        }
        assertThat(browser.awaitText("checks", "cannot be read now")).doesNotContain(ALL_CLEAR, "Draining");
        assertThat(browser.textOf("problem")).contains("not up to date", "does not answer");
        browser.screenshot("stopped");
    }

    private static void whileDraining(TestPicker picker, Eventually.Check check) throws Exception {
        var drain = new FutureTask<>(() -> {
            picker.server.drain();
            return true;
        });
        new Thread(drain).start();
        try {
            check.run();
        } finally {
            picker.clock.advance(Duration.ofHours(1));
        }
        drain.get();
    }

    @Test
    void poolsOfAFleetAreNotServingWhileThePickerDrainsOrIsGone() throws Exception {
        TestPicker picker = openFleet(Stream.of("red", "blue"));
        assertThat(browser.textOf("checks")).contains("--preflight off").doesNotContain(ALL_CLEAR);

        whileDraining(
                picker,
                () -> eventually(() -> assertThat(column("pools", "State")).containsExactly("draining", "draining")));
        closer.close();

        eventually(() -> assertThat(column("pools", "State")).containsExactly("unknown", "unknown"));
    }

    @Test
    void saysThatStrictChecksKeepThePickerFromBeingReady() throws Exception {
        List<MockEngine> engines = TestPicker.engines(1);
        engines.get(0).metrics = "";
        browser.open(
                closer.own(new TestPicker(engines, "--preflight=strict")).server.metricsPort());

        assertThat(browser.awaitText("checks", "Not ready", "FAIL")).doesNotContain(ALL_CLEAR);
    }

    @Test
    void standbySaysThatItGetsNoTraffic() throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        api.apply(namespace, """
                apiVersion: coordination.k8s.io/v1
                kind: Lease
                metadata: {name: held}
                spec: {holderIdentity: another, leaseDurationSeconds: 3600, renewTime: "2100-01-01T00:00:00.000000Z"}
                """);
        open(
                0,
                "--kubeconfig=" + api.adminKubeconfig(),
                "--pool-namespace=" + namespace,
                "--endpoint-selector=app=a",
                "--endpoint-target-ports=1",
                "--metrics-endpoint-auth=false",
                "--ha-enable-leader-election",
                "--ha-lease-name=held");

        browser.awaitText("checks", "Standby", "not the leader");
    }

    @Test
    void selectionInEachPartSurvivesPollsThatChangeIt() throws Exception {
        TestPicker picker = openFleet(Stream.of("red"));
        answer(picker, begin(picker, "first", "red"), 100, 0);
        browser.click("option[value=red]");
        browser.awaitText("latency", "100 ms");

        for (String part :
                List.of("#summary", "#checks", "#pools", "#latency", "#endpoints", "#window", "#decisions")) {
            String selected = browser.select(part);
            answer(picker, begin(picker, "during " + part, "red"), 1000, 50);
            browser.awaitPoll();
            assertThat(browser.selection()).as(part).isNotBlank().isEqualTo(selected);
        }
    }

    @Test
    void selectedRowKeepsItsPlaceAndItsOldFigureIsMarked() throws Exception {
        TestPicker picker = open(2);
        browser.click("option[value=load]");
        List<String> order = column("endpoints", "Rank");
        String selected = browser.select("#endpoints tbody tr:last-child");
        picker.server.datastore().requestStarted(picker.endpoints().get(picker.rankOf(order.get(1))));

        browser.awaitText("outdated", "out of date");
        browser.awaitText("summary", "1 request in flight");
        assertThat(browser.selection()).isEqualTo(selected);

        browser.click("h1");
        eventually(() -> assertThat(column("endpoints", "In flight")).containsExactly("1", "0"));
        assertThat(column("endpoints", "Rank")).containsExactly(order.get(1), order.get(0));
        assertThat(browser.textOf("outdated")).isEmpty();
    }
}
