package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.EngineMetrics;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.LongConsumer;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class ScrapePaceTest {
    private static final long MILLI = 1_000_000;

    private final Datastore datastore = new Datastore();
    private final Endpoint endpoint = join();
    private final ScrapePace pace = new ScrapePace();
    private int othersRequests;
    private long now;

    private Endpoint join() {
        datastore.replace(List.of(new EndpointSpec("n", "pod", new Address("127.0.0.1", 1), Map.of())), "test");
        return datastore.snapshot().endpoints().get(0);
    }

    /** Gives the times of the scrapes, in milliseconds. The traffic acts before each turn. */
    private List<Long> scrapes(int seconds, long costMillis, LongConsumer traffic) {
        List<Long> times = new ArrayList<>();
        for (long end = now + seconds * 1000 * MILLI; now < end; now += 50 * MILLI) {
            traffic.accept(now);
            if (pace.isDue(List.of(endpoint), ScrapePace.LONGEST_PAUSE.toNanos(), now)) {
                pace.onPage(now, costMillis * MILLI);
                var page = new EngineMetrics(0, endpoint.inFlight() + othersRequests, 0.5, 16, 1000, null);
                datastore.report(endpoint, page, now, now + 2000 * MILLI);
                times.add(now / MILLI);
            }
        }
        return times;
    }

    @Test
    void pageThatRoutingDoesNotReadIsFetchedOnceASecond() {
        datastore.requestStarted(endpoint);

        assertThat(scrapes(4, 1, time -> endpoint.load(time))).containsExactly(0L, 1000L, 2000L, 3000L);
    }

    @Test
    void pageThatRoutingReadsIsFetchedAsOftenAsTheEngineCanAfford() {
        assertThat(scrapes(1, 12, endpoint::freshMetrics)).containsExactly(0L, 400L, 800L);
    }

    @Test
    void cheapPageThatRoutingReadsIsFetchedAtEveryTurn() {
        assertThat(scrapes(1, 1, endpoint::freshMetrics)).hasSize(20);
    }

    @Test
    void loadOfOtherSendersIsFollowedUnlessTheyReportIt() {
        othersRequests = 5;
        assertThat(scrapes(4, 12, time -> endpoint.load(time))).hasSize(10);

        datastore.reportPeerRequests(endpoint, 5);
        assertThat(scrapes(4, 12, time -> endpoint.load(time))).hasSize(4);
    }

    @Test
    void firstRequestToAnIdleEngineBringsTheNextPageForward() {
        assertThat(scrapes(1, 12, time -> {
                    if (time == 500 * MILLI) {
                        datastore.requestStarted(endpoint);
                    }
                }))
                .containsExactly(0L, 500L);
    }

    @Test
    void burstGetsPagesAtEveryTurnWhileTheSavedTimeLasts() {
        assertThat(scrapes(1, 12, this::burst)).hasSize(20);
        scrapes(1, 12, this::burst);
        assertThat(scrapes(3, 12, this::burst)).hasSize(10);
    }

    @Test
    void slowEngineStillSavesTimeForABurst() {
        assertThat(scrapes(60, 50, endpoint::freshMetrics)).hasSize(60);

        assertThat(scrapes(1, 50, this::burst)).hasSizeGreaterThan(5);
    }

    private void burst(long time) {
        endpoint.freshMetrics(time);
        for (int i = 0; i < 5; i++) {
            datastore.requestStarted(endpoint);
        }
    }

    @Property(seed = "20", tries = 30)
    void noTrafficTakesOverATwentiethOfTheEngineOrHidesAChangeForOverASecond(@ForAll long seed) {
        var random = new Random(seed);
        var fresh = new ScrapePaceTest();
        long cost = 1 + random.nextInt(35);

        List<Long> times = fresh.scrapes(60, cost, time -> {
            if (random.nextBoolean()) {
                fresh.endpoint.freshMetrics(time);
            }
            for (int i = random.nextInt(5); i > 0; i--) {
                fresh.datastore.requestStarted(fresh.endpoint);
            }
        });

        assertThat(times.size() * cost).isLessThan(60_000 / 20);
        for (int i = 1; i < times.size(); i++) {
            assertThat(times.get(i) - times.get(i - 1)).isLessThanOrEqualTo(1000);
        }
    }
}
