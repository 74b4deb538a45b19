package io.epp.kvevents.precise;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.precise.PreciseIndex.Matches;
import io.epp.kvevents.precise.PreciseIndex.Skip;
import java.util.AbstractList;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class PreciseIndexLoadTest extends IndexFixture {
    private static Store unique(int number) {
        return Store.of(Store.prompt(100 + number, 32));
    }

    @Test
    void limitIsReadAtRunTime() {
        maxBytes.set(0);
        publish(prompt().stored());
        assertThat(run()).isZero();

        maxBytes.set(1 << 20);
        publish(prompt().stored());

        assertThat(run()).isEqualTo(8);
    }

    @Test
    void f28AMillionPromptsThatComeAndGoLeaveNothingBehind() {
        maxBytes.set(1 << 20);
        for (int i = 0; i < 1_000_000; i++) {
            publish(pool.get(i % 8), unique(i).stored(), unique(i - 800).removed());
        }

        assertThat(index.size()).isEqualTo(1600);
        assertThat(index.bytes()).isLessThan(1600 * 74);
    }

    @Test
    void countsLeakedByReannouncementsMakeWayForNewBlocks() {
        maxBytes.set(50_000);
        publish(prompt().stored(), prompt().stored(), prompt().removed(), prompt().stored());

        for (int i = 0; i < 5000; i++) {
            publish(unique(i).stored(), unique(i).stored(), unique(i).removed());
        }

        assertThat(index.size()).isLessThan(1000);
        assertThat(index.skipped(Skip.MEMORY)).isLessThan(50);
        assertThat(run()).isEqualTo(8);
    }

    @Test
    void lookupIsAnsweredInTheMiddleOfABatch() {
        publish(other, prompt().stored());
        int[] seen = new int[1];

        index.apply(rank, "", new AbstractList<>() {
            @Override
            public KvEvent get(int position) {
                seen[0] += CompletableFuture.supplyAsync(() -> lookup(PROMPT).run(other))
                        .orTimeout(1, TimeUnit.MINUTES)
                        .join();
                return unique(position).stored();
            }

            @Override
            public int size() {
                return 3;
            }
        });

        assertThat(seen[0]).isEqualTo(3 * 8);
    }

    @Test
    void lookupsStayRightWhileOtherRanksComeAndGo() {
        int[] tokens = Store.prompt(2, 32_000);
        KvEvent whole = Store.of(tokens).stored();
        KvEvent unrelated = Store.of(Store.prompt(3, 160_000)).stored();
        publish(whole);

        var ingest = CompletableFuture.runAsync(() -> {
            for (int round = 0; round < 30; round++) {
                publish(other, unrelated);
                index.forget(other);
                publish(pool.get(2), whole);
                index.forget(pool.get(2));
            }
        });

        do {
            Matches matches = lookup(tokens);
            assertThat(matches.run(rank)).isEqualTo(2000);
            assertThat(matches.run(other)).isZero();
        } while (!ingest.isDone());
        ingest.join();
    }
}
