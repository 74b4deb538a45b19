package io.epp.scheduling;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.ProfileHandler;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.Stage;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

class StagesTest {
    private final List<String> heard = new ArrayList<>();

    /** A third party's handler with a stage that the picker does not know. */
    private final class ThreeStages implements ProfileHandler, LeaseObserver, RequestObserver {
        @Override
        public Placement handle(Cycle cycle, Function<String, List<Endpoint>> runProfile) {
            List<Endpoint> pool = cycle.pool().endpoints();
            return new Placement(
                    pool.subList(2, 3),
                    List.of(new Stage("encode", pool.get(0)), new Stage(Stage.PREFILL, pool.get(1))),
                    Placement.Split.PREFILL_DECODE,
                    0);
        }

        @Override
        public void onPick(Cycle cycle, Endpoint endpoint) {
            heard.add(cycle.stageOf(endpoint) + (cycle.prefillsOn(endpoint) ? " computes the prompt" : ""));
        }

        @Override
        public void onEnd(Cycle cycle, Endpoint endpoint) {
            heard.add("end of " + cycle.stageOf(endpoint));
        }

        @Override
        public void onFinished(RequestSummary summary, Cycle cycle) {
            heard.add(
                    "summary of " + summary.targets().stream().map(Stage::name).toList());
        }
    }

    @Test
    void everyStageCountsUntilTheFirstOutputAndIsNamedInTheSummary() throws Exception {
        var pool = new TestPool(3, "plugins: [{type: three}]", PluginType.withoutParameters("three", ThreeStages::new));
        var progress = new RequestProgress(pool.scheduler, "tenant", 0);

        Lease lease = pool.start(TestPool.request(1, 100));
        progress.onPicked(lease);
        assertThat(pool.inFlight()).containsExactly(1, 1, 1);
        assertThat(lease.placement().prefill()).isEqualTo(pool.rank(1));
        lease.onFirstChunk();
        assertThat(pool.inFlight()).containsExactly(0, 0, 1);
        progress.finish(RequestSummary.Ending.COMPLETED, null, null, 1);

        assertThat(pool.inFlight()).containsOnly(0);
        assertThat(heard)
                .containsExactly(
                        "decode",
                        "encode",
                        "prefill computes the prompt",
                        "end of encode",
                        "end of prefill",
                        "summary of [encode, prefill, decode]",
                        "end of decode");
    }
}
