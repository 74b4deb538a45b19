package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Health;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The status page's list of decisions. */
class StatusPageDecisionsTest extends StatusPageRig {
    @Test
    void openedDecisionGetsItsOutcomeEvenAfterTheLogHasDroppedIt() throws Exception {
        TestPicker picker = openFleet(Stream.of("red", "blue"));
        GatewayStream followed = begin(picker, "followed", "red");
        browser.awaitText("decisions", "followed", "in flight");
        browser.click("summary");
        // The other pool's first decision has the same id, and a pool of a fleet keeps only 100.
        answer(picker, begin(picker, "namesake", "blue"), 100, 0);
        for (int i = 0; i < 100; i++) {
            begin(picker, "newer", "red").finish();
        }
        browser.awaitPoll();

        answer(picker, followed, 200, 64);

        assertThat(browser.awaitText("decisions", "200 in 500 ms", "actual 64%", "actual 400 ms"))
                .doesNotContain("in flight", "newer", "namesake");
        assertThat(browser.hasFocusOn("[open] > summary")).isTrue();
        browser.click("#newest");
        assertThat(browser.awaitText("decisions", "newer")).doesNotContain("followed");
    }

    @Test
    void decisionSaysWhatBrokeATieAndWhichFailingRankWasLeftOut() throws Exception {
        TestPicker picker = open(3);
        picker.server.datastore().noteOutcome(picker.endpoints().get(0), Health.Outcome.STALLED, picker.clock.nanos());
        begin(picker, "tied", "m");
        browser.awaitText("decisions", "tied");

        browser.click("summary");

        assertThat(browser.textOf("decisions"))
                .contains(
                        "scored 2 of 3 ranks",
                        "Left out " + picker.address(0) + " because it has requests and makes no progress.",
                        "2 ranks tied, and cost-scorer chose " + picker.address(1)
                                + " because it had gone longest without being picked.");
        browser.screenshot("tie");
    }

    @Test
    void retriedRequestNamesTheRankThatItTriedFirst() throws Exception {
        TestPicker picker = open(2, "--http-port=0");
        picker.engines.get(0).answer = exchange -> MockEngine.send(exchange, 503, "{}");
        new HttpCaller(picker.server.httpPort()).chat(GatewayStream.chat("hello"));
        browser.awaitText("decisions", "200 in");

        browser.click("summary");

        assertThat(browser.textOf("decisions"))
                .contains("An earlier attempt went to " + picker.address(0) + ", but the endpoint was busy");
    }

    @Test
    void searchKeepsTheFocusAndExplainsWhyItFoundNothing() throws Exception {
        TestPicker picker = open(1);
        assertThat(browser.textOf("decisions")).contains("no request yet");
        for (String id : List.of("Apple-1", "banana-2")) {
            begin(picker, id, "m");
        }
        browser.awaitText("decisions", "banana-2");

        browser.tabTo("#request-id");
        browser.type("apple" + Browser.TAB);
        eventually(() ->
                assertThat(browser.textOf("decisions")).contains("Apple-1").doesNotContain("banana"));
        browser.awaitPoll();
        assertThat(browser.hasFocusOn("summary")).isTrue();

        browser.click("#request-id");
        browser.type("s" + Browser.TAB);
        browser.awaitText("decisions", "No decision has “apples”", "last 1,000 decisions", "another replica");
        browser.awaitPoll();
        assertThat(browser.hasFocusOn("#clear-search")).isTrue();

        browser.type(Browser.ENTER);
        browser.awaitText("decisions", "Apple-1", "banana-2");
        assertThat(browser.hasFocusOn("#request-id")).isTrue();
    }
}
